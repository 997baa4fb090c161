import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { whyNot } from '../../../controller/engine/commands.ts';
import { systemClock } from '../../../core/clock.ts';
import { messageOf } from '../../../core/input/problem.ts';
import type { CommandAction } from '../../../core/run/entry.ts';
import { isOverdue } from '../../../core/run/run.ts';
import { hasEnded } from '../../../core/run/summary.ts';
import { debtOf } from '../../runs/debt.ts';
import { History } from '../../runs/history.ts';
import { LocalRun } from '../../runs/local.ts';
import type { StoredRun } from '../../runs/runs.ts';
import { RunView } from '../../runs/view.ts';
import { commandLine } from '../../text.ts';
import type { RunAction, RunDecision, RunHead, RunUpdate, StepNode } from '../api.ts';
import { nodeOf, touchedBy } from './nodes.ts';

interface Held {
  /** Absent for a step that is not shown. */
  node?: StepNode;
  json?: string;
  changedIn: number;
}

/** A run that is read on at each look. Only the steps that new commits touch are worked out, and sent, again. */
export class LiveRun {
  readonly view: RunView;
  readonly history: History;
  /** Whether anyone has asked for its steps. */
  isRead = false;
  /** Tells its revisions from those of an earlier server, or of an earlier run of this name. */
  readonly #epoch = randomUUID().slice(0, 8);
  readonly #steps = new Map<string, Held>();
  readonly #inTurn = pLimit(1);
  #revision = 0;
  #stoppedAt?: number;

  constructor(stored: StoredRun, signal: AbortSignal) {
    this.view = new RunView(stored, signal);
    this.history = new History(stored instanceof LocalRun);
  }

  catchUp(): Promise<void> {
    return this.#inTurn(async () => {
      const commits = await this.view.readOn();
      const { run, stoppedAt } = this.view;
      // A kill writes no commit.
      const changesAll = stoppedAt !== this.#stoppedAt;
      if (commits.length === 0 && !changesAll) return;
      this.#stoppedAt = stoppedAt;
      this.#revision++;
      for (const commit of commits) this.history.add(commit);
      for (const state of changesAll ? run.steps.values() : touchedBy(commits, run)) {
        const node = nodeOf(state, this.view, this.history);
        const json = node && JSON.stringify(node);
        const { id } = state.step.spec;
        if (this.#steps.get(id)?.json !== json) this.#steps.set(id, { node, json, changedIn: this.#revision });
      }
    });
  }

  head(): RunHead {
    const { view } = this;
    const { steps: _steps, waves: _waves, ...shown } = view.summary();
    const actions = view.status ? actionsByPhase(shown) : this.#actions(view.stoppedAt !== undefined);
    const rerunOf = view.run.started?.rerun?.of;
    const counts = { debt: debtOf(view), decisionCount: view.decisions.length };
    const overdue = isOverdue(view.run, systemClock.now());
    const { name, flags } = view.stored;
    const commands = {
      rerun: commandLine('rerun', [name], flags),
      retro: commandLine('retro', [], ['--patch', '--catalog', 'DIR', ...flags]),
    };
    return { name, ...shown, rerunOf, commands, ...counts, actions, overdue, forbidden: whyForbidden(view) };
  }

  /** Oldest first. Feedback has a route of its own. */
  decisions(): RunDecision[] {
    return this.view.decisions
      .filter(({ action }) => action !== 'Feedback')
      .map(({ id, at, action, step, wait, by, note, budget, reason }) => ({
        id,
        at,
        action,
        step,
        wait,
        by,
        note,
        budget,
        reason,
      }));
  }

  /** What has changed since that revision or, where it is none of this run's, everything. */
  update(since = ''): RunUpdate {
    this.isRead = true;
    const told = { ...this.head(), revision: `${this.#epoch}.${this.#revision}` };
    const [epoch, seen] = since.split('.');
    if (this.view.status || epoch !== this.#epoch || !(Number(seen) <= this.#revision))
      return { ...told, whole: true, steps: this.#nodes(), gone: [], waves: this.view.summary().waves };
    const changed = [...this.#steps].filter(([, { changedIn }]) => changedIn > Number(seen));
    const steps = changed.flatMap(([, { node }]) => node ?? []);
    return { ...told, whole: false, steps, gone: changed.flatMap(([id, { node }]) => (node ? [] : id)) };
  }

  #nodes(): StepNode[] {
    if (this.view.status) return this.view.summary().steps;
    return [...this.#steps.values()].flatMap(({ node }) => node ?? []);
  }

  #actions(interrupted: boolean): RunAction[] {
    const { run } = this.view;
    const now = systemClock.now();
    const takes = (action: CommandAction): boolean => !whyNot(run, { action }, { now, interrupted });
    const accepts = {
      resume: takes('Resume') || (!run.finished && run.unfunded.size > 0 && !isOverdue(run, now)),
      retry: takes('Retry'),
      suspend: takes('Suspend') && !interrupted,
      cancel: takes('Cancel'),
    };
    return (['resume', 'retry', 'suspend', 'cancel'] as const).filter((action) => accepts[action]);
  }
}

function actionsByPhase({ phase, reason }: Pick<RunHead, 'phase' | 'reason'>): RunAction[] {
  if (hasEnded(phase)) return phase === 'Succeeded' ? [] : ['retry'];
  if (phase === 'Suspended' || reason === 'BudgetSpent') return ['resume', 'cancel'];
  return phase === 'Pending' ? ['cancel'] : ['suspend', 'cancel'];
}

function whyForbidden(view: RunView): string | undefined {
  try {
    view.needLog();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
