import { expect, it } from 'vitest';
import type { RunEvent } from '../../core/run/events.ts';
import { extend, failed, launched, replayEvents, settle, started, step, succeeded } from '../../tests/support/run.ts';
import type { ObservedWorker } from './context.ts';
import { SHARED_WORKER_CAPACITY } from './launch.ts';
import { SLOW_STEP_MS } from './prewarm.ts';

const after = (id: string, ...dependsOn: string[]) => step(id, { dependsOn });
const many = (length: number, ...dependsOn: string[]) => Array.from({ length }, (_, n) => after(`s${n}`, ...dependsOn));
const connected = (number: number): ObservedWorker => ({ instance: `pod-${number}` });
const only = (kind: RunEvent['kind'], events: RunEvent[]) => events.filter((event) => event.kind === kind);
const cause = { reason: 'QuotaExceeded', message: 'no room' };

it('prewarms a worker once every dependency is running, but not for a step that may never run', () => {
  const gated = step('gated', { dependsOn: ['a'], approval: 'Go?' });
  const run = replayEvents(started([step('a'), after('b', 'a'), after('c', 'a', 'b'), gated]));
  expect(settle(run).events).toEqual([launched('a', 1), { kind: 'WorkerRequested', worker: 2, step: 'b' }]);
  expect(settle(extend(run, 0, succeeded('a'))).events).toMatchObject([
    { kind: 'StepSuspended', step: 'gated' },
    launched('b', 2),
    { kind: 'WorkerRequested', worker: 3, step: 'c' },
  ]);
});

it('prewarms at most four workers', () => {
  expect(only('WorkerRequested', settle(replayEvents(started([step('a'), ...many(50, 'a')]))).events)).toHaveLength(4);
});

it.each<[string, RunEvent]>([
  ['an attempt lacks a pod', { kind: 'StartBlocked', step: 'a', attempt: 1, cause }],
  [
    'its dependency waits for a person',
    { kind: 'StepSuspended', step: 'a', attempt: 1, reason: 'AwaitingAnswer', message: '', warnings: [] },
  ],
  ['another step has failed', failed('other')],
  ['the run is suspended', { kind: 'CommandReceived', id: '1', action: 'Suspend' }],
])('releases a prewarmed worker when %s', (_, event) => {
  const run = replayEvents(started([step('a'), step('other'), after('b', 'a')]));
  settle(run);
  expect(settle(extend(run, 0, event)).events).toContainEqual({ kind: 'WorkerReleased', worker: 3 });
});

it('uses no retry for a lost prewarmed worker, and does not prewarm a second one', () => {
  const run = replayEvents(started([step('a'), after('b', 'a')]));
  settle(run);
  const lost = (number: number): ObservedWorker => (number === 2 ? { status: { state: 'lost', cause } } : {});
  expect(settle(run, 0, {}, lost).events).toEqual([{ kind: 'WorkerReleased', worker: 2, lost: true }]);
  expect(settle(extend(run, 0, succeeded('a'))).events).toEqual([launched('b', 3)]);
});

it('scales shared workers to the waiting work, and assigns work only to connected ones', () => {
  const steps = many(3 * SHARED_WORKER_CAPACITY);
  const run = replayEvents(started(steps, 5000, { pods: 'Shared' }));
  const { events } = settle(run);
  expect([only('WorkerRequested', events).length, only('Launched', events).length]).toEqual([
    1,
    SHARED_WORKER_CAPACITY,
  ]);
  const connectedOnly = (numbers: number[]) => (number: number) => (numbers.includes(number) ? connected(number) : {});
  const assigned = settle(run, 0, {}, connectedOnly([1]));
  expect([only('WorkerRequested', assigned.events), assigned.wakeAt]).toEqual([[], SLOW_STEP_MS]);
  expect(settle(run, SLOW_STEP_MS, {}, connectedOnly([1])).events).toEqual(
    [2, 3].map((worker) => ({ kind: 'WorkerRequested', worker })),
  );
  const third = settle(run, SLOW_STEP_MS, {}, connectedOnly([1, 3])).events;
  expect(only('Launched', third)).toMatchObject(Array.from({ length: SHARED_WORKER_CAPACITY }, () => ({ worker: 3 })));
  extend(run, 0, ...steps.slice(0, 2 * SHARED_WORKER_CAPACITY).map(({ spec }) => succeeded(spec.id)));
  expect(only('WorkerReleased', settle(run, 0, {}, connected).events)).toMatchObject([{ worker: 3 }, { worker: 2 }]);
});

it('adds no shared worker while steps end quickly, however many wait', () => {
  const steps = many(5 * SHARED_WORKER_CAPACITY);
  const run = replayEvents(started(steps, 5000, { pods: 'Shared' }));
  for (let batch = 0; batch < 5; batch++) {
    const now = batch * (SLOW_STEP_MS - 1);
    extend(run, now, ...[...run.running].map(({ step: { spec } }) => succeeded(spec.id)));
    expect(only('Launched', settle(run, now, {}, connected).events)).toHaveLength(SHARED_WORKER_CAPACITY);
  }
  expect(run.workersLaunched).toBe(1);
});

it('uses no retry for the steps that shared a worker which crashed', () => {
  const run = replayEvents(started(many(2), 20, { pods: 'Shared' }));
  settle(run, 0, {}, connected);
  const crashed: ObservedWorker = { status: { state: 'crashed', cause, retryable: true } };
  const { events } = settle(run, 0, {}, (number) => (number === 1 ? crashed : {}));
  expect(only('Failed', events)).toMatchObject([{ lost: true }, { lost: true }]);
  expect(only('Launched', events)).toEqual([launched('s0', 2, 2), launched('s1', 2, 2)]);
});
