import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { LocalRun } from '../../client/local/runs.ts';
import type { RunAction } from '../../client/runs/advice.ts';
import { getRunDebt } from '../../client/runs/feedback.ts';
import { markInterrupted, RunReader } from '../../client/runs/reader.ts';
import type { StoredRun } from '../../client/runs/stored-run.ts';
import { buildStepMarks, getEventStep, RunTimeline } from '../../client/runs/timeline.ts';
import { formatCommandLine } from '../../client/text.ts';
import { systemClock } from '../../core/clock.ts';
import type { CommandAction, Commit, RunEvent } from '../../core/run/events.ts';
import { isOverdue, type Run, type StepState } from '../../core/run/run.ts';
import { isFinalPhase, isStepVisible, summarizeStep } from '../../core/run/summary.ts';
import { checkCommand } from '../../engine/decide/commands.ts';
import type { RunHeader, RunUpdate, StepNode } from '../api/responses.ts';

interface CachedStep {
  /** Absent for a step that is not shown. */
  node?: StepNode;
  json?: string;
  changedIn: number;
}

/** A run that is refreshed on each request. Only the steps that new commits affect are rebuilt and sent again. */
export class LiveRun {
  readonly reader: RunReader;
  readonly timeline: RunTimeline;
  /** Whether a client has requested its steps. */
  isRead = false;
  /** Distinguishes these revisions from those of an earlier server, or of an earlier run with this name. */
  readonly #epoch = randomUUID().slice(0, 8);
  readonly #steps = new Map<string, CachedStep>();
  readonly #mutex = pLimit(1);
  #revision = 0;
  #stoppedAt?: number;

  constructor(stored: StoredRun, signal: AbortSignal) {
    this.reader = new RunReader(stored, signal);
    this.timeline = new RunTimeline(stored instanceof LocalRun);
  }

  refresh(): Promise<void> {
    return this.#mutex(async () => {
      const commits = await this.reader.refresh();
      const { run, stoppedAt } = this.reader;
      // A killed process writes no commit, but changes how every running step is shown.
      const changesAll = stoppedAt !== this.#stoppedAt;
      if (commits.length === 0 && !changesAll) return;
      this.#stoppedAt = stoppedAt;
      this.#revision++;
      for (const commit of commits) this.timeline.add(commit);
      for (const state of changesAll ? run.steps.values() : findAffectedSteps(commits, run)) {
        const node = buildStepNode(state, this.reader, this.timeline);
        const json = node && JSON.stringify(node);
        const { id } = state.step.spec;
        if (this.#steps.get(id)?.json !== json) this.#steps.set(id, { node, json, changedIn: this.#revision });
      }
    });
  }

  header(): RunHeader {
    const { reader } = this;
    const { steps: _steps, waves: _waves, ...view } = reader.view();
    const actions = reader.status ? getActionsByPhase(view) : listAcceptedActions(reader);
    const rerunOf = reader.run.started?.rerun?.of;
    const counts = { debt: getRunDebt(reader), decisionCount: reader.decisions.length };
    const overdue = isOverdue(reader.run, systemClock.now());
    const { name, flags } = reader.stored;
    const commands = {
      rerun: formatCommandLine('rerun', [name], flags),
      retro: formatCommandLine('retro', [], ['--patch', '--catalog', 'DIR', ...flags]),
    };
    return { name, ...view, rerunOf, commands, ...counts, actions, overdue, forbidden: reader.forbidden?.message };
  }

  /** Returns the changes since that revision, or everything if the revision is not one of this run's. */
  update(since = ''): RunUpdate {
    this.isRead = true;
    const header = { ...this.header(), revision: `${this.#epoch}.${this.#revision}` };
    const [epoch, seen] = since.split('.');
    if (this.reader.status || epoch !== this.#epoch || !(Number(seen) <= this.#revision)) {
      const view = this.reader.view();
      const steps = view.partial ? view.steps : [...this.#steps.values()].flatMap(({ node }) => node ?? []);
      return { ...header, whole: true, steps, gone: [], waves: view.waves };
    }
    const changed = [...this.#steps].filter(([, { changedIn }]) => changedIn > Number(seen));
    const steps = changed.flatMap(([, { node }]) => node ?? []);
    return { ...header, whole: false, steps, gone: changed.flatMap(([id, { node }]) => (node ? [] : id)) };
  }
}

function listAcceptedActions({ run, stoppedAt }: RunReader): RunAction[] {
  const interrupted = stoppedAt !== undefined;
  const now = systemClock.now();
  const allows = (action: CommandAction): boolean => !checkCommand(run, { action }, { now, interrupted });
  const accepts = {
    resume: allows('Resume') || (!run.finished && run.awaitingBudget.size > 0 && !isOverdue(run, now)),
    retry: allows('Retry'),
    suspend: allows('Suspend') && !interrupted,
    cancel: allows('Cancel'),
  };
  return (['resume', 'retry', 'suspend', 'cancel'] as const).filter((action) => accepts[action]);
}

function getActionsByPhase({ phase, reason }: Pick<RunHeader, 'phase' | 'reason'>): RunAction[] {
  if (isFinalPhase(phase)) return phase === 'Succeeded' ? [] : ['retry'];
  if (phase === 'Suspended' || reason === 'BudgetSpent') return ['resume', 'cancel'];
  return phase === 'Pending' ? ['cancel'] : ['suspend', 'cancel'];
}

/** Whether the event can change any step. Other events affect one step, its fan and their dependants. */
function affectsAllSteps(event: RunEvent): boolean {
  if (event.kind === 'Failed') return event.retryAt === undefined;
  if (event.kind === 'StepSuspended') return event.reason === 'BudgetSpent';
  const changesGraph = ['Started', 'Expanded', 'FannedOut', 'Finished'].includes(event.kind);
  return changesGraph || ['SchedulingPaused', 'CommandReceived', 'LeaderChanged'].includes(event.kind);
}

/** The steps that these commits may have changed. They must already be applied to `run`. */
function findAffectedSteps(commits: readonly Commit[], run: Run): Iterable<StepState> {
  const events = commits.flatMap((commit) => commit.events);
  if (events.some(affectsAllSteps)) return run.steps.values();
  const named = new Set(events.flatMap((event) => run.steps.get(getEventStep(event) ?? '') ?? []));
  for (const { item } of named) if (item) named.add(item.of);
  return new Set([...named].flatMap((step) => (step.finishedAt === undefined ? step : [step, ...step.dependants])));
}

/** Returns undefined for the checkout and patch steps, unless they are running or have failed. */
function buildStepNode(state: StepState, { run, stoppedAt }: RunReader, timeline: RunTimeline): StepNode | undefined {
  if (!isStepVisible(state)) return undefined;
  const dependsOn = state.item ? [] : state.step.dependsOn;
  const step = markInterrupted(summarizeStep(state, run), stoppedAt);
  return { ...step, kind: state.step.work.kind, dependsOn, marks: buildStepMarks(state, run, timeline) };
}
