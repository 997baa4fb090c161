import { expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import {
  extend,
  factsOf,
  failed,
  launched,
  planStep,
  runOf,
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

/** Decides once and applies the entries. `worker` is what is known of every live worker. */
function turn(run: Run, now: number, worker: ObservedWorker = {}) {
  const workers = new Map([...run.workers.keys()].map((number) => [number, worker]));
  const decision = decide(run, factsOf({ workers }), now);
  replay([{ at: now, entries: decision.entries }], run);
  return decision;
}

/** Ends each attempt of the step "a" with this sighting, and gives the entries of its failures. */
function failuresUntilEnd(run: Run, sighting: WorkerStatus) {
  const failures = [];
  for (let now = 0; !run.finished;) {
    const { entries, wakeAt = now } = turn(run, now, { status: sighting });
    for (const entry of entries) if (entry.kind === 'Failed') failures.push(entry);
    now = wakeAt;
  }
  return failures;
}

it('launches in listed order up to the parallelism, and acts only once there are no more entries', () => {
  const run = runOf(started([step('a'), step('b'), step('c')], 2));
  expect(turn(run, 0)).toEqual({ entries: [launched('a', 1), launched('b', 2)], actions: [] });
  const facts = factsOf({ workers: new Map([1, 9].map((worker) => [worker, {}])) });
  expect(decide(run, facts, 0).actions).toEqual([
    { kind: 'launch', worker: 2 },
    { kind: 'stop', worker: 9 },
  ]);
});

it('lets running steps finish and retry after a failure, and starts no other', () => {
  const graph = started([step('a'), step('b'), step('c')], 2);
  const run = runOf(graph, launched('a', 1), launched('b', 2), failed('a'), failed('b', { retryAt: 0 }));
  expect(turn(run, 0).entries).toEqual([launched('b', 3, 2)]);
  replay([{ at: 0, entries: [succeeded('b')] }], run);
  expect(turn(run, 0).entries).toEqual([
    { kind: 'Finished', phase: 'Failed', cause: { reason: 'Broken', message: 'step "a" failed: it broke' } },
  ]);
});

it('spends a retry on each crash, with growing pauses, and gives them back on a retry of the run', () => {
  const run = runOf(started([step('a', { retries: 3 })]));
  const crash: WorkerStatus = { state: 'crashed', cause: cause('OOMKilled'), retryable: true };
  expect(failuresUntilEnd(run, crash).map(({ retryAt }) => retryAt)).toEqual([500, 1500, 3500, undefined]);
  replay([{ at: 0, entries: [{ kind: 'Commanded', id: '1', action: 'Retry' }] }], run);
  expect(failuresUntilEnd(run, crash).map(({ attempt }) => attempt)).toEqual([5, 6, 7, 8]);
});

it('spends no retry on ten lost workers, and one on each after that', () => {
  const run = runOf(started([step('a', { retries: 1 })]));
  const failures = failuresUntilEnd(run, { state: 'lost', cause: cause('Evicted') });
  expect(failures.map(({ lost }) => lost)).toEqual([...Array.from({ length: 10 }, () => true), false, false]);
  expect(run.finished?.cause.reason).toBe('Evicted');
});

it('counts a timeout from the assignment, not from the launch', () => {
  const run = runOf(started([step('a', { timeoutMs: MINUTE })]), launched('a', 1));
  replay([{ at: 5 * MINUTE, entries: [assigned] }], run);
  expect(settle(run, 6 * MINUTE - 1)).toMatchObject({ entries: [{ kind: 'Noted' }], wakeAt: 6 * MINUTE });
  const failure = { reason: 'Timeout', message: expect.stringContaining('timeout of 1m') };
  expect(turn(run, 6 * MINUTE).entries).toMatchObject([{ failure, lost: false, retryAt: 6 * MINUTE + 500 }]);
});

it('counts no outage of the store against a timeout', () => {
  const run = runOf(started([step('a', { timeoutMs: MINUTE })]), launched('a', 1), assigned);
  const hold = cause('StorageUnavailable');
  settle(run, 1000, { schedulingPause: hold });
  expect(settle(run, 9 * MINUTE, { schedulingPause: hold }).entries).toEqual([]);
  expect(settle(run, 9 * MINUTE + 1000).entries).toMatchObject([{ kind: 'Held' }]);
  expect(settle(run, 10 * MINUTE - 1)).toMatchObject({ entries: [{ kind: 'Noted' }], wakeAt: 10 * MINUTE });
});

it('gives up a worker that has had no stream for 90 s, and spends no retry', () => {
  const run = runOf(started([step('a', { retries: 0 })]), launched('a', 1), assigned);
  expect(turn(run, 1000, { disconnectedAt: 1000 }).wakeAt).toBe(91_000);
  const { entries } = turn(run, 91_000, { disconnectedAt: 1000 });
  expect(entries).toMatchObject([{ failure: { reason: 'WorkerLost' }, lost: true, retryAt: 91_000 }]);
});

it.each<[WorkerStatus, string]>([
  [{ state: 'heldUp', cause: cause('ImagePullBackOff') }, 'because of ImagePullBackOff'],
  [{ state: 'running' }, 'NetworkPolicy'],
  [{ state: 'starting' }, 'raise "startTimeout"'],
])('ends the wait for a worker that is %o at the start deadline, with the cause', (sighting, why) => {
  const run = runOf(started([step('a')]));
  const failure = { reason: 'StartTimeout', message: expect.stringContaining(why) };
  expect(failuresUntilEnd(run, sighting)).toMatchObject([{ failure }]);
  expect(run.finished?.at).toBe(10 * MINUTE);
});

it('waits for a quota without end, and starts the deadline anew once there is room', () => {
  const run = runOf(started([step('a')]), launched('a', 1));
  const full: ObservedWorker = { status: { state: 'heldUp', cause: cause(QUOTA) } };
  const free: ObservedWorker = { status: { state: 'starting' } };
  expect(turn(run, 0, full).entries).toMatchObject([{ kind: 'HeldUp', cause: { reason: QUOTA } }]);
  expect(turn(run, 500 * MINUTE, full)).toEqual({ entries: [], actions: [] });
  expect(turn(run, 500 * MINUTE, free).entries).toEqual([{ kind: 'HeldUp', step: 'a', attempt: 1 }]);
  expect(turn(run, 500 * MINUTE, free).wakeAt).toBe(510 * MINUTE);
});

it('asks for an expansion once, and commits what comes of it', () => {
  const run = runOf(started([planStep()]), launched('_plan', 1), succeeded('_plan'));
  const given = (entries?: RunEvent[]) => decide(run, factsOf({ derived: new Map([['expand _plan', entries]]) }), 0);
  const refused: RunEvent = { kind: 'Finished', phase: 'Failed', cause: cause('InvalidPlan') };
  expect(turn(run, 0)).toEqual({ entries: [], actions: [{ kind: 'derive', task: 'expand', step: '_plan' }] });
  expect(given()).toEqual({ entries: [], actions: [] });
  expect(given([refused]).entries).toEqual([refused]);
});

it("leaves a suspension out of the run's timeout, and gives a retry the whole of it again", () => {
  const run = runOf(started([step('a', { approval: 'Go?' })], 20, { timeoutMs: 10 * MINUTE }));
  expect(settle(run).wakeAt).toBe(10 * MINUTE);
  extend(run, MINUTE, { kind: 'Commanded', id: '1', action: 'Suspend' });
  expect(settle(run, 60 * MINUTE)).toEqual({ entries: [], actions: [] });
  extend(run, 61 * MINUTE, { kind: 'Commanded', id: '2', action: 'Resume' });
  expect(settle(run, 70 * MINUTE - 1).entries).toEqual([]);
  expect(settle(run, 70 * MINUTE).entries).toMatchObject([{ phase: 'Failed', cause: { reason: 'DeadlineExceeded' } }]);
  extend(run, 80 * MINUTE, { kind: 'Commanded', id: '3', action: 'Retry' });
  expect(settle(run, 80 * MINUTE)).toMatchObject({ entries: [{ reason: 'AwaitingApproval' }], wakeAt: 90 * MINUTE });
});

it('refuses a fan that would take the run past the limit on steps', () => {
  const run = runOf(started([step('a', { forEach: { source: 'list', reads: [] } })]));
  const fanned: RunEvent = { kind: 'FannedOut', step: 'a', items: Array.from({ length: 5000 }, String) };
  const [entry] = settle(run, 0, { derived: new Map([['forEach a', [fanned]]]) }).entries;
  expect(entry).toMatchObject({ failure: { reason: 'TooManySteps', message: expect.stringContaining('5,000 steps') } });
});
