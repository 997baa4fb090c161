import { expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import type { Run } from '../../core/run/run.ts';
import {
  extend,
  observedState,
  failed,
  launched,
  planStep,
  replayEvents,
  settle,
  started,
  step,
  succeeded,
} from '../../tests/support/run.ts';
import type { WorkerStatus } from '../launcher.ts';
import type { ObservedWorker } from './context.ts';
import { decide } from './decide.ts';

const MINUTE = 60_000;
const cause = (reason: string) => ({ reason, message: `because of ${reason}` });
const assigned: RunEvent = { kind: 'Assigned', step: 'a', attempt: 1, instance: 'pod' };

/** Decides once and applies the events. `worker` is the observed state of every worker. */
function decideOnce(run: Run, now: number, worker: ObservedWorker = {}) {
  const workers = new Map([...run.workers.keys()].map((number) => [number, worker]));
  const decision = decide(run, observedState({ workers }), now);
  replay([{ at: now, events: decision.events }], run);
  return decision;
}

/** Ends each attempt of step "a" with this worker status, and returns the Failed events. */
function failuresUntilEnd(run: Run, status: WorkerStatus) {
  const failures = [];
  for (let now = 0; !run.finished;) {
    const { events, wakeAt = now } = decideOnce(run, now, { status });
    for (const event of events) if (event.kind === 'Failed') failures.push(event);
    now = wakeAt;
  }
  return failures;
}

it('launches in listed order up to the parallelism, and returns actions only once there are no more events', () => {
  const run = replayEvents(started([step('a'), step('b'), step('c')], 2));
  expect(decideOnce(run, 0)).toEqual({ events: [launched('a', 1), launched('b', 2)], actions: [] });
  const observed = observedState({ workers: new Map([1, 9].map((worker) => [worker, {}])) });
  expect(decide(run, observed, 0).actions).toEqual([
    { kind: 'launch', worker: 2 },
    { kind: 'stop', worker: 9 },
  ]);
});

it('lets running steps finish and retry after a failure, and starts no other', () => {
  const graph = started([step('a'), step('b'), step('c')], 2);
  const run = replayEvents(graph, launched('a', 1), launched('b', 2), failed('a'), failed('b', { retryAt: 0 }));
  expect(decideOnce(run, 0).events).toEqual([launched('b', 3, 2)]);
  replay([{ at: 0, events: [succeeded('b')] }], run);
  expect(decideOnce(run, 0).events).toEqual([
    { kind: 'Finished', phase: 'Failed', cause: { reason: 'Broken', message: 'step "a" failed: it broke' } },
  ]);
});

it('uses a retry for each crash, with backoff, and resets the retries when the run is retried', () => {
  const run = replayEvents(started([step('a', { retries: 3 })]));
  const crash: WorkerStatus = { state: 'crashed', cause: cause('OOMKilled'), retryable: true };
  expect(failuresUntilEnd(run, crash).map(({ retryAt }) => retryAt)).toEqual([500, 1500, 3500, undefined]);
  replay([{ at: 0, events: [{ kind: 'CommandReceived', id: '1', action: 'Retry' }] }], run);
  expect(failuresUntilEnd(run, crash).map(({ attempt }) => attempt)).toEqual([5, 6, 7, 8]);
});

it('uses no retry for the first ten lost workers, and one for each after that', () => {
  const run = replayEvents(started([step('a', { retries: 1 })]));
  const failures = failuresUntilEnd(run, { state: 'lost', cause: cause('Evicted') });
  expect(failures.map(({ lost }) => lost)).toEqual([...Array.from({ length: 10 }, () => true), false, false]);
  expect(run.finished?.cause.reason).toBe('Evicted');
});

it('counts a timeout from the assignment, not from the launch', () => {
  const run = replayEvents(started([step('a', { timeoutMs: MINUTE })]), launched('a', 1));
  replay([{ at: 5 * MINUTE, events: [assigned] }], run);
  expect(settle(run, 6 * MINUTE - 1)).toMatchObject({ events: [{ kind: 'AttemptUpdated' }], wakeAt: 6 * MINUTE });
  const failure = { reason: 'Timeout', message: expect.stringContaining('timeout of 1m') };
  expect(decideOnce(run, 6 * MINUTE).events).toMatchObject([{ failure, lost: false, retryAt: 6 * MINUTE + 500 }]);
});

it('does not count a storage outage toward a timeout', () => {
  const run = replayEvents(started([step('a', { timeoutMs: MINUTE })]), launched('a', 1), assigned);
  const hold = cause('StorageUnavailable');
  settle(run, 1000, { schedulingPause: hold });
  expect(settle(run, 9 * MINUTE, { schedulingPause: hold }).events).toEqual([]);
  expect(settle(run, 9 * MINUTE + 1000).events).toMatchObject([{ kind: 'SchedulingPaused' }]);
  expect(settle(run, 10 * MINUTE - 1)).toMatchObject({ events: [{ kind: 'AttemptUpdated' }], wakeAt: 10 * MINUTE });
});

it('treats a worker that is disconnected for 90 s as lost, and uses no retry', () => {
  const run = replayEvents(started([step('a', { retries: 0 })]), launched('a', 1), assigned);
  expect(decideOnce(run, 1000, { disconnectedAt: 1000 }).wakeAt).toBe(91_000);
  const { events } = decideOnce(run, 91_000, { disconnectedAt: 1000 });
  expect(events).toMatchObject([{ failure: { reason: 'WorkerLost' }, lost: true, retryAt: 91_000 }]);
});

it.each<[WorkerStatus, string]>([
  [{ state: 'blocked', cause: cause('ImagePullBackOff') }, 'because of ImagePullBackOff'],
  [{ state: 'running' }, 'NetworkPolicy'],
  [{ state: 'starting' }, 'raise "startTimeout"'],
])('fails an attempt whose worker is %o at the start deadline, with the cause', (status, why) => {
  const run = replayEvents(started([step('a')]));
  const failure = { reason: 'StartTimeout', message: expect.stringContaining(why) };
  expect(failuresUntilEnd(run, status)).toMatchObject([{ failure }]);
  expect(run.finished?.at).toBe(10 * MINUTE);
});

it('waits for quota indefinitely, and restarts the start deadline once quota is available', () => {
  const run = replayEvents(started([step('a')]), launched('a', 1));
  const full: ObservedWorker = { status: { state: 'blocked', cause: cause('QuotaExceeded') } };
  const free: ObservedWorker = { status: { state: 'starting' } };
  expect(decideOnce(run, 0, full).events).toMatchObject([{ kind: 'StartBlocked', cause: { reason: 'QuotaExceeded' } }]);
  expect(decideOnce(run, 500 * MINUTE, full)).toEqual({ events: [], actions: [] });
  expect(decideOnce(run, 500 * MINUTE, free).events).toEqual([{ kind: 'StartBlocked', step: 'a', attempt: 1 }]);
  expect(decideOnce(run, 500 * MINUTE, free).wakeAt).toBe(510 * MINUTE);
});

it('requests an expansion once, and commits its result', () => {
  const run = replayEvents(started([planStep()]), launched('_plan', 1), succeeded('_plan'));
  const given = (events?: RunEvent[]) =>
    decide(run, observedState({ derived: new Map([['expand _plan', events]]) }), 0);
  const refused: RunEvent = { kind: 'Finished', phase: 'Failed', cause: cause('InvalidPlan') };
  expect(decideOnce(run, 0)).toEqual({ events: [], actions: [{ kind: 'derive', task: 'expand', step: '_plan' }] });
  expect(given()).toEqual({ events: [], actions: [] });
  expect(given([refused]).events).toEqual([refused]);
});

it("does not count a suspension toward the run's timeout, and restarts the timeout on a retry", () => {
  const run = replayEvents(started([step('a', { approval: 'Go?' })], 20, { timeoutMs: 10 * MINUTE }));
  expect(settle(run).wakeAt).toBe(10 * MINUTE);
  extend(run, MINUTE, { kind: 'CommandReceived', id: '1', action: 'Suspend' });
  expect(settle(run, 60 * MINUTE)).toEqual({ events: [], actions: [] });
  extend(run, 61 * MINUTE, { kind: 'CommandReceived', id: '2', action: 'Resume' });
  expect(settle(run, 70 * MINUTE - 1).events).toEqual([]);
  expect(settle(run, 70 * MINUTE).events).toMatchObject([{ phase: 'Failed', cause: { reason: 'DeadlineExceeded' } }]);
  extend(run, 80 * MINUTE, { kind: 'CommandReceived', id: '3', action: 'Retry' });
  expect(settle(run, 80 * MINUTE)).toMatchObject({ events: [{ reason: 'AwaitingApproval' }], wakeAt: 90 * MINUTE });
});

it('refuses a fan that would take the run past the limit on steps', () => {
  const run = replayEvents(started([step('a', { forEach: { source: 'list', reads: [] } })]));
  const fanned: RunEvent = { kind: 'FannedOut', step: 'a', items: Array.from({ length: 5000 }, String) };
  const [event] = settle(run, 0, { derived: new Map([['forEach a', [fanned]]]) }).events;
  expect(event).toMatchObject({ failure: { reason: 'TooManySteps', message: expect.stringContaining('5,000 steps') } });
});
