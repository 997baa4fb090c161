import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { whyNot } from '../../../controller/engine/commands.ts';
import { messageOf } from '../../../core/input/problem.ts';
import { hasEnded, standingOf, waitsForPerson } from '../../../core/run/summary.ts';
import type { StoredRun } from '../../runs/runs.ts';
import type { ShownWave } from '../../runs/shown.ts';
import { RunView } from '../../runs/view.ts';
import type { RunAction, RunHead, RunUpdate, StepNode } from '../api.ts';
import { isDone, wavesOf } from '../waves.ts';
import { History } from './history.ts';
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
  readonly history = new History();
  /** Whether anyone has asked for its steps. */
  isRead = false;
  /** Tells its revisions from those of an earlier server, or of an earlier run of this name. */
  readonly #epoch = randomUUID().slice(0, 8);
  readonly #steps = new Map<string, Held>();
  readonly #inTurn = pLimit(1);
  #revision = 0;
  #standstill: Awaited<ReturnType<StoredRun['standstill']>>;

  constructor(stored: StoredRun, signal: AbortSignal) {
    const noting: StoredRun = {
      name: stored.name,
      store: stored.store,
      flags: stored.flags,
      status: () => stored.status?.(),
      send: (order, until) => stored.send(order, until),
      standstill: async () => (this.#standstill = await stored.standstill()),
    };
    this.view = new RunView(noting, signal);
  }

  get isDeleted(): boolean {
    return this.#standstill?.reason === 'Deleted';
  }

  catchUp(): Promise<void> {
    return this.#inTurn(async () => {
      const commits = await this.view.readOn();
      if (commits.length === 0) return;
      const { run } = this.view;
      this.#revision++;
      for (const commit of commits) this.history.add(commit);
      for (const state of touchedBy(commits, run)) {
        const node = nodeOf(state, run, this.history);
        const json = node && JSON.stringify(node);
        const { id } = state.step.spec;
        if (this.#steps.get(id)?.json !== json) this.#steps.set(id, { node, json, changedIn: this.#revision });
      }
    });
  }

  head(): RunHead {
    const { view } = this;
    const { run, stored } = view;
    if (view.status) {
      const { steps: _steps, waves: _waves, ...shown } = view.summary();
      return { name: stored.name, ...shown, actions: actionsByPhase(shown), forbidden: whyForbidden(view) };
    }
    const nodes = this.nodes();
    const waits = waitsForPerson(run);
    const halt = run.finished || (run.started && !this.#standstill?.final) ? undefined : this.#standstill;
    // A local run that waits has no process, and lacks none.
    const stands = halt && !(waits && halt.reason === 'Interrupted');
    return {
      name: stored.name,
      ...standingOf(run),
      ...(stands && { reason: halt.reason, message: halt.message }),
      waits: waits && !stands,
      done: nodes.filter(isDone).length,
      total: nodes.length,
      usage: run.usage,
      budget: run.budget && { limit: run.budget, charged: run.ledger.charged },
      warnings: [...run.warnings],
      startedAt: run.started?.at,
      finishedAt: run.finished?.at,
      partial: false,
      actions: this.#actions(Boolean(stands && run.started)),
    };
  }

  waves(): ShownWave[] {
    return this.view.status ? this.view.summary().waves : wavesOf(this.nodes());
  }

  /** What has changed since that revision or, where it is none of this run's, everything. */
  update(since = ''): RunUpdate {
    this.isRead = true;
    const told = { ...this.head(), revision: `${this.#epoch}.${this.#revision}` };
    const [epoch, seen] = since.split('.');
    if (this.view.status || epoch !== this.#epoch || !(Number(seen) <= this.#revision))
      return { ...told, whole: true, steps: this.nodes(), gone: [], waves: this.waves() };
    const changed = [...this.#steps].filter(([, { changedIn }]) => changedIn > Number(seen));
    const steps = changed.flatMap(([, { node }]) => node ?? []);
    return { ...told, whole: false, steps, gone: changed.flatMap(([id, { node }]) => (node ? [] : id)) };
  }

  nodes(): StepNode[] {
    if (this.view.status) return this.view.summary().steps;
    return [...this.#steps.values()].flatMap(({ node }) => node ?? []);
  }

  #actions(interrupted: boolean): RunAction[] {
    const { run } = this.view;
    const accepts = {
      resume: !whyNot(run, { action: 'Resume' }) || (!run.finished && run.unfunded.size > 0),
      retry: !whyNot(run, { action: 'Retry' }) || interrupted,
      suspend: !whyNot(run, { action: 'Suspend' }) && !interrupted,
      cancel: !whyNot(run, { action: 'Cancel' }),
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
