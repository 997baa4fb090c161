import type { Commit, RunEvent } from '../../core/run/events.ts';
import type { Cause, TimedCall } from '../../core/run/report.ts';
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

interface TimelineEvent {
  at: number;
  event: RunEvent;
}

/** Keeps what `replay` discards: each step's events, and when it started waiting or working. */
export class RunTimeline {
  readonly #events = new Map<string, TimelineEvent[]>();
  readonly #marks = new Map<string, TimelineMark[]>();
  readonly #isLocal: boolean;
  #executedAt = 0;

  /** In a local run, a leader change means an interruption. In a cluster, workers outlive the controller. */
  constructor(isLocal = false) {
    this.#isLocal = isLocal;
  }

  add(commit: Commit): void {
    const { at, events } = commit;
    for (const event of events) {
      if (event.kind === 'LeaderChanged' && this.#isLocal) this.#markInterruption(at);
      if (event.kind === 'Finished') for (const id of this.#marks.keys()) this.#endStep(id, { at, event });
      const id = getEventStep(event);
      if (id === undefined) continue;
      append(this.#events, id, { at, event });
      const before = this.getMarks(id).at(-1)?.[1];
      const state = getStateAfter(event, before);
      if (state && state !== before) append(this.#marks, id, [at, state]);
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
    for (const { at, event } of this.getEvents(id)) {
      if (event.kind === 'Launched') {
        const outcome = event.attempt === live ? 'Running' : 'Cancelled';
        attempts.push({ number: event.attempt, launchedAt: at, outcome, calls: [] });
      }
      const attempt = attempts.at(-1);
      if (!attempt || attempt.endedAt !== undefined) continue;
      if ('calls' in event) attempt.calls.push(...(event.calls ?? []));
      Object.assign(attempt, getAttemptUpdate({ at, event }));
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
    if (!running.some(({ id }) => this.getEvents(id).some(({ event }) => event.kind === 'Launched'))) return;
    for (const { marks, since, state } of running)
      marks.push([Math.max(since, this.#executedAt), 'interrupted'], [until, state]);
  }

  #endStep(id: string, end: TimelineEvent): void {
    if (this.getMarks(id).at(-1)?.[1] === 'ended') return;
    append(this.#marks, id, [end.at, 'ended']);
    append(this.#events, id, end);
  }
}

/** The timeline's marks, plus the waits that have no event: for a slot, and for a decision after the last failure. */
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

function findReadyTime(stepState: StepState, run: Run, timeline: RunTimeline): number | undefined {
  const { item, unmetDependencies, step } = stepState;
  if (item) return timeline.getMarks(item.of.step.spec.id).find(([, state]) => state === 'working')?.[0];
  if (unmetDependencies > 0) return undefined;
  return step.dependsOn.reduce((at, id) => Math.max(at, run.steps.get(id)?.finishedAt ?? 0), run.started?.at ?? 0);
}

/** Whether the commit proves that the run was executing. A user's command or a leader change does not. */
export function showsExecution({ events }: Commit): boolean {
  const isRejection = (event: RunEvent): boolean => event.kind === 'Failed' && event.failure.reason === 'Rejected';
  return events.some((event) => !isRejection(event) && !['CommandReceived', 'LeaderChanged'].includes(event.kind));
}

export const getEventStep = (event: RunEvent): string | undefined => ('step' in event ? event.step : undefined);

function getStateAfter(event: RunEvent, before: TimelineState | undefined): TimelineState | undefined {
  switch (event.kind) {
    case 'Launched':
      return 'starting';
    case 'StartBlocked':
      return event.cause ? 'blocked' : 'starting';
    case 'Assigned':
    case 'FannedOut':
      return 'working';
    case 'ModelCallReserved':
      // A permit ends the wait for a model call, but a stall ends only with progress.
      return before === 'queued' ? 'working' : undefined;
    case 'AttemptUpdated':
      if (event.problem !== undefined) return event.problem?.health === 'Stalled' ? 'stalled' : 'working';
      // An activity that the controller recorded itself (no sequence number) is a wait for a model call permit.
      return event.activity !== undefined && event.sequence === undefined ? 'queued' : undefined;
    case 'StepSuspended':
      return 'blocked';
    case 'CommandReceived':
      return event.refusal === undefined && event.action !== 'Feedback' ? 'queued' : undefined;
    case 'Failed':
      return event.retryAt === undefined ? 'ended' : 'queued';
    case 'Succeeded':
    case 'Skipped':
      return 'ended';
    default:
      return undefined;
  }
}

function getAttemptUpdate({ at, event }: TimelineEvent): Partial<AttemptView> {
  switch (event.kind) {
    case 'Assigned':
      return { assignedAt: at, instance: event.instance };
    case 'Succeeded':
      return { endedAt: at, outcome: 'Succeeded', ...event.concern };
    case 'Failed': {
      const { reason, message } = event.failure;
      return { endedAt: at, outcome: event.lost ? 'Lost' : 'Failed', reason, message };
    }
    case 'StepSuspended':
      return { endedAt: at, outcome: 'Parked', reason: event.reason, message: event.message };
    case 'Finished':
      return { endedAt: at, ...event.cause };
    default:
      return {};
  }
}

function append<T>(lists: Map<string, T[]>, id: string, item: T): void {
  if (lists.has(id)) lists.get(id)?.push(item);
  else lists.set(id, [item]);
}
