import type { Commit, RunEvent } from '../../core/run/events.ts';
import { REJECTED, type Cause, type TimedCall } from '../../core/run/report.ts';
import type { Run, StepState } from '../../core/run/run.ts';

/** A step's state from one mark until the next. */
export type TimelineState = 'queued' | 'starting' | 'working' | 'stalled' | 'blocked' | 'interrupted' | 'ended';
export type TimelineMark = [at: number, state: TimelineState];

export interface AttemptView extends Partial<Cause> {
  number: number;
  launchedAt: number;
  assignedAt?: number;
  endedAt?: number;
  /** The pod or process that ran it. */
  instance?: string;
  outcome: 'Running' | 'Interrupted' | 'Succeeded' | 'Failed' | 'Lost' | 'Parked' | 'Cancelled';
  calls: TimedCall[];
}

export interface TimelineEvent {
  at: number;
  entry: RunEvent;
}

/** Whether the commit proves that the run was executing. A user's command or a leader change does not. */
export function showsExecution({ events: entries }: Commit): boolean {
  return entries.some((entry) =>
    entry.kind === 'Failed'
      ? entry.failure.reason !== REJECTED
      : entry.kind !== 'CommandReceived' && entry.kind !== 'LeaderChanged',
  );
}

/** Keeps what `replay` discards: each step's events, and when it started waiting or working. */
export class RunTimeline {
  readonly #events = new Map<string, TimelineEvent[]>();
  readonly #marks = new Map<string, TimelineMark[]>();
  readonly #isLocal: boolean;
  #executedAt = 0;

  /**
   * A local run's workers stop with its process, so a leader change means an interruption. In a cluster they outlive
   * the controller.
   */
  constructor(isLocal = false) {
    this.#isLocal = isLocal;
  }

  add(commit: Commit): void {
    const { at, events: entries } = commit;
    for (const entry of entries) {
      if (entry.kind === 'LeaderChanged' && this.#isLocal) this.#markInterruption(at);
      if (entry.kind === 'Finished') for (const id of this.#marks.keys()) this.#endStep(id, { at, entry });
      const id = getEventStep(entry);
      if (id === undefined) continue;
      getOrCreateList(this.#events, id).push({ at, entry });
      const before = this.getMarks(id).at(-1)?.[1];
      const state = getStateAfter(entry, before);
      if (state && state !== before) getOrCreateList(this.#marks, id).push([at, state]);
    }
    if (showsExecution(commit)) this.#executedAt = at;
  }

  /** The list is append-only, so an index into it is a stable cursor. */
  getEvents(id: string): readonly TimelineEvent[] {
    return this.#events.get(id) ?? [];
  }

  getMarks(id: string): readonly TimelineMark[] {
    return this.#marks.get(id) ?? [];
  }

  /** `live` is the number of the running attempt. Any other attempt without an end event was cancelled. */
  getAttempts(id: string, live: number | undefined, stoppedAt?: number): AttemptView[] {
    const attempts: AttemptView[] = [];
    for (const { at, entry } of this.getEvents(id)) {
      if (entry.kind === 'Launched') {
        const outcome = entry.attempt === live ? 'Running' : 'Cancelled';
        attempts.push({ number: entry.attempt, launchedAt: at, outcome, calls: [] });
      }
      const attempt = attempts.at(-1);
      if (!attempt || attempt.endedAt !== undefined) continue;
      if ('calls' in entry) attempt.calls.push(...(entry.calls ?? []));
      Object.assign(attempt, getAttemptUpdate({ at, entry }));
    }
    const stops = this.getMarks(id).flatMap(([at, state]) => (state === 'interrupted' ? at : []));
    return attempts.map((each) => {
      const { launchedAt, endedAt = Infinity, outcome } = each;
      const stop = stops.find((at) => launchedAt <= at && at < endedAt) ?? (outcome === 'Running' && stoppedAt);
      return stop ? { ...each, outcome: 'Interrupted', endedAt: stop } : each;
    });
  }

  /** Marks the running steps as interrupted, from the run's last execution until the leader change. */
  #markInterruption(until: number): void {
    const running = [...this.#marks].flatMap(([id, marks]) => {
      const [since = 0, state] = marks.at(-1) ?? [];
      return state === 'starting' || state === 'working' || state === 'stalled' ? { id, marks, since, state } : [];
    });
    // A fan also counts as working while its items wait for a user, which needs no process.
    if (!running.some(({ id }) => this.getEvents(id).some(({ entry }) => entry.kind === 'Launched'))) return;
    for (const { marks, since, state } of running)
      marks.push([Math.max(since, this.#executedAt), 'interrupted'], [until, state]);
  }

  #endStep(id: string, end: TimelineEvent): void {
    if (this.getMarks(id).at(-1)?.[1] === 'ended') return;
    getOrCreateList(this.#marks, id).push([end.at, 'ended']);
    getOrCreateList(this.#events, id).push(end);
  }
}

export const getEventStep = (entry: RunEvent): string | undefined => ('step' in entry ? entry.step : undefined);

function getOrCreateList<T>(lists: Map<string, T[]>, id: string): T[] {
  const list = lists.get(id) ?? [];
  lists.set(id, list);
  return list;
}

function getStateAfter(entry: RunEvent, before: TimelineState | undefined): TimelineState | undefined {
  switch (entry.kind) {
    case 'Launched':
      return 'starting';
    case 'StartBlocked':
      return entry.cause ? 'blocked' : 'starting';
    case 'Assigned':
    case 'FannedOut':
      return 'working';
    case 'ModelCallReserved':
      // A permit ends the wait for a model call, but a stall ends only with progress.
      return before === 'queued' ? 'working' : undefined;
    case 'AttemptUpdated':
      if (entry.problem !== undefined) return entry.problem?.health === 'Stalled' ? 'stalled' : 'working';
      // An activity that the controller recorded itself (no sequence number) is a wait for a model call permit.
      return entry.activity !== undefined && entry.sequence === undefined ? 'queued' : undefined;
    case 'StepSuspended':
      return 'blocked';
    case 'CommandReceived':
      return entry.refusal === undefined && entry.action !== 'Feedback' ? 'queued' : undefined;
    case 'Failed':
      return entry.retryAt === undefined ? 'ended' : 'queued';
    case 'Succeeded':
    case 'Skipped':
      return 'ended';
    default:
      return undefined;
  }
}

function getAttemptUpdate({ at, entry }: TimelineEvent): Partial<AttemptView> {
  switch (entry.kind) {
    case 'Assigned':
      return { assignedAt: at, instance: entry.instance };
    case 'Succeeded':
      return { endedAt: at, outcome: 'Succeeded', ...entry.concern };
    case 'Failed': {
      const { reason, message } = entry.failure;
      return { endedAt: at, outcome: entry.lost ? 'Lost' : 'Failed', reason, message };
    }
    case 'StepSuspended':
      return { endedAt: at, outcome: 'Parked', reason: entry.reason, message: entry.message };
    case 'Finished':
      return { endedAt: at, ...entry.cause };
    default:
      return {};
  }
}

/**
 * The timeline's marks, plus the waits that have no event: for a free slot, and for a decision after the last failure.
 */
export function buildStepMarks(state: StepState, run: Run, timeline: RunTimeline): TimelineMark[] {
  const marks = [...timeline.getMarks(state.step.spec.id)];
  const readyAt = findReadyTime(state, run, timeline);
  const first = marks[0]?.[0] ?? (run.finished ? 0 : Infinity);
  if (readyAt !== undefined && readyAt < first) marks.unshift([readyAt, 'queued']);
  const [at, last] = marks.at(-1) ?? [];
  if (at === undefined) return marks;
  if (state.wait && last === 'ended') marks.push([at, 'blocked']);
  if (state.finishedAt !== undefined && last !== 'ended') marks.push([state.finishedAt, 'ended']);
  return marks;
}

function findReadyTime(
  { item, unmetDependencies: unmet, step }: StepState,
  run: Run,
  timeline: RunTimeline,
): number | undefined {
  if (item) return timeline.getMarks(item.of.step.spec.id).find(([, last]) => last === 'working')?.[0];
  if (unmet > 0) return undefined;
  return step.dependsOn.reduce((at, id) => Math.max(at, run.steps.get(id)?.finishedAt ?? 0), run.started?.at ?? 0);
}
