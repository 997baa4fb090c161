import { pino } from 'pino';
import { expect, it } from 'vitest';
import { VirtualClock } from '../tests/support/clock.ts';
import { RECONCILE_DONE, requeueAfter, WorkQueue, type ReconcileResult } from './work-queue.ts';

/** A started queue with a concurrency of two. It records each reconcile's key and time. */
function startQueue(work: (key: string, clock: VirtualClock) => Promise<ReconcileResult>, ...keys: string[]) {
  const clock = new VirtualClock();
  const stopping = new AbortController();
  const reconciles: string[] = [];
  const reconcile = (key: string) => {
    reconciles.push(`${key} at ${clock.now()}`);
    return work(key, clock);
  };
  const queue = new WorkQueue(
    { clock, signal: stopping.signal, logger: pino({ enabled: false }) },
    'failed',
    2,
    reconcile,
  );
  for (const key of keys) queue.add(key);
  queue.start();
  return { queue, clock, reconciles, stopping };
}

it('reconciles a key again that is added while it is processed, and respects its concurrency', async () => {
  const { queue, clock, reconciles } = startQueue(
    (_, time) => time.wait(100).then(() => RECONCILE_DONE),
    'a',
    'b',
    'c',
  );
  await clock.advance(10);
  queue.add('a');
  queue.add('a');
  await clock.advance(1000);
  expect(reconciles).toEqual(['a at 0', 'b at 0', 'c at 100', 'a at 100']);
});

it("processes another namespace's key ahead of one namespace's backlog", async () => {
  const slow = ['a/1', 'a/2', 'a/3', 'a/4', 'a/5'];
  const work = (key: string, time: VirtualClock) => time.wait(key === 'a/2' ? 1000 : 100).then(() => RECONCILE_DONE);
  const { queue, clock, reconciles } = startQueue(work, ...slow);
  await clock.advance(10);
  for (const key of ['b/1', 'b/2', 'c/1']) queue.add(key);
  expect(queue.depth).toBe(6);
  await clock.advance(400);
  expect(reconciles).toEqual(['a/1 at 0', 'a/2 at 0', 'b/1 at 100', 'c/1 at 200', 'b/2 at 300', 'a/3 at 400']);
});

it('never processes one key concurrently', async () => {
  const { queue, clock, reconciles } = startQueue((_, time) => time.wait(100).then(() => RECONCILE_DONE), 'a');
  queue.add('a');
  await clock.advance(1000);
  expect(reconciles).toEqual(['a at 0', 'a at 100']);
});

it('backs off from a key that fails, without blocking others', async () => {
  const { clock, reconciles } = startQueue(
    async (key) => (key === 'bad' ? Promise.reject(new Error()) : RECONCILE_DONE),
    'bad',
    'good',
  );
  await clock.advance(1500);
  expect(reconciles).toEqual(['bad at 0', 'good at 0', 'bad at 200', 'bad at 600', 'bad at 1400']);
});

it('requeues after the requested delay, until it is stopped', async () => {
  const { clock, reconciles, stopping } = startQueue(async () => requeueAfter(500), 'a');
  await clock.advance(700);
  stopping.abort();
  expect([await clock.step(), reconciles]).toEqual([false, ['a at 0', 'a at 500']]);
});

it("never postpones a timer, so that repeated requests can't starve a key", async () => {
  const { queue, clock, reconciles } = startQueue(async () => RECONCILE_DONE);
  for (let wish = 0; wish < 4; wish++) {
    queue.addAfter('a', 500);
    await clock.advance(300);
  }
  queue.addAfter('b', 500);
  queue.addAfter('b', 100);
  await clock.advance(1000);
  expect(reconciles).toEqual(['a at 500', 'a at 1100', 'b at 1300']);
});

it.each([
  ['retry', ['a at 0', 'a at 200', 'a at 600']],
  ['terminal', ['a at 0']],
] as const)('after a %s result, reconciles at %j', async (kind, expected) => {
  const { clock, reconciles } = startQueue(async () => ({ kind, error: new Error('failed') }), 'a');
  await clock.advance(1000);
  expect(reconciles).toEqual(expected);
});
