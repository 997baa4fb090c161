import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import type { Commit } from '../../core/run/events.ts';
import { createEmptyLedger, RATE_WINDOW_MS } from '../../core/run/spending.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { started, step } from '../../tests/support/run.ts';
import type { WorkerReport } from '../decide/reports.ts';
import { FencedError } from '../log/log.ts';
import { openRun } from './driver.ts';
import { RateLimiter } from './rate-limiter.ts';

const report = (sequence: number, kind: 'checkpoint' | 'result'): WorkerReport<string> => ({
  step: 'a',
  attempt: 1,
  sequence,
  warnings: [],
  content: { kind, text: '{}' },
});

/** Starts a chain of three steps, with the first one running. */
async function startChain() {
  const clock = new VirtualClock();
  const store = memoryStore();
  const settled = async <T>(work: Promise<T>) => (await Promise.all([work, clock.advance(0)]))[0];

  async function controller() {
    const closing = new AbortController();
    const limiter = new RateLimiter();
    const driver = await settled(
      openRun({
        name: 'run',
        store,
        launcher: { launch() {}, markNeeded() {}, stop() {} },
        clock,
        closing,
        rates: { limiter, run: 'run' },
        observer: { committed() {} },
        expand: () => Promise.reject(new Error('there is no plan')),
        onRetry() {},
      }),
    );
    /** Connects a worker, sends its reports, and returns the messages that it received. */
    async function connect(worker: number, ...reports: WorkerReport<string>[]) {
      const received: string[] = [];
      const stream = {
        worker,
        instance: `pod-${worker}`,
        assign: async () => void received.push('assignment'),
        sendChunk: async () => {},
        requestBlob() {},
        acknowledge: ({ sequence }: { sequence: number }) => void received.push(`acknowledged ${sequence}`),
        revoke: () => void received.push('revoked'),
        suspend() {},
        dismiss: (reason: string) => void received.push(`dismissed: ${reason}`),
        disconnect: () => void received.push('disconnected'),
      };
      const handler = driver.connect(stream, reports.slice(0, 1));
      for (const each of reports) handler.report(each);
      await clock.advance(0);
      return received;
    }
    const callsAreKnown = () => limiter.getOtherRunsCalls(createEmptyLedger(), 'model', clock.now()) !== undefined;
    return { driver, closing, connect, callsAreKnown };
  }

  const first = await controller();
  await settled(
    first.driver.begin(
      started([step('a', { timeoutMs: 60_000 }), step('b', { dependsOn: ['a'] }), step('c', { dependsOn: ['b'] })]),
    ),
  );
  await first.connect(1);
  const kinds = () => store.records.map((record) => (JSON.parse(record) as Commit).events.map(({ kind }) => kind));
  return { clock, first, controller, kinds };
}

it("commits a last turn, its result and the next step's assignment in one write", async () => {
  const { first, kinds } = await startChain();
  const prewarmed = await first.connect(2);
  expect(prewarmed).toEqual([]);
  const received = await first.connect(1, report(1, 'checkpoint'), report(2, 'result'));
  expect(received).toEqual(['acknowledged 2', 'dismissed: Ended']);
  expect(prewarmed).toEqual(['assignment']);
  expect(kinds()).toEqual([
    ['Started', 'Launched', 'WorkerRequested'],
    ['Assigned'],
    ['Checkpointed', 'Succeeded', 'Launched', 'Assigned', 'WorkerRequested'],
  ]);
});

it('acknowledges only the highest sequence number among the reports in a write', async () => {
  const { first } = await startChain();
  const checkpoints = [1, 2, 1].map((sequence) => report(sequence, 'checkpoint'));
  expect(await first.connect(1, ...checkpoints)).toEqual(['acknowledged 2']);
});

it('accepts a result whose timeout passed during a controller outage', async () => {
  const { clock, first, controller, kinds } = await startChain();
  first.closing.abort();
  await clock.advance(120_000);
  const second = await controller();
  await clock.advance(1000);
  expect(await second.connect(1, report(1, 'result'))).toContain('acknowledged 1');
  expect(kinds().flat()).not.toContain('Failed');
});

it('still times out a worker that reconnects without a result', async () => {
  const { clock, first, controller, kinds } = await startChain();
  first.closing.abort();
  await clock.advance(120_000);
  const received = await (await controller()).connect(1, report(1, 'checkpoint'));
  await clock.advance(60_000);
  expect(received.at(-1)).toBe('dismissed: Ended');
  expect(kinds().at(-1)).toEqual(['Failed']);
});

it('stops at its first write once deposed, and acknowledges nothing', async () => {
  const { first, controller, kinds } = await startChain();
  await controller();
  expect(await first.connect(1, report(1, 'result'))).toEqual(['disconnected']);
  expect(first.closing.signal.reason).toBeInstanceOf(FencedError);
  expect(kinds().at(-1)).toEqual(['LeaderChanged']);
});

it("keeps other runs' rate-limited calls waiting for a window once it is fenced", async () => {
  const { clock, first, controller } = await startChain();
  const second = await controller();
  await first.connect(1, report(1, 'result'));
  expect([first.callsAreKnown(), second.callsAreKnown()]).toEqual([false, true]);
  await clock.advance(RATE_WINDOW_MS);
  expect(first.callsAreKnown()).toBe(true);
});

it('keeps those calls waiting while it retries a finished run, which a deposed leader may have retried first', async () => {
  const { clock, first, controller } = await startChain();
  await Promise.all([first.driver.command({ id: 'cancel', action: 'Cancel' }), clock.advance(0)]);
  const second = await controller();
  const retry = { id: 'retry', action: 'Retry' } as const;
  const both = Promise.allSettled([first.driver.command(retry), second.driver.command(retry)]);
  expect([first.callsAreKnown(), second.callsAreKnown()]).toEqual([false, false]);
  await clock.advance(0);
  expect((await both).map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  expect([first.callsAreKnown(), second.callsAreKnown()]).toEqual([true, false]);
});

it('does not dismiss a worker that its successor launched', async () => {
  const { first, controller } = await startChain();
  const second = await controller();
  await second.connect(1, report(1, 'result'));
  expect(new Set(await first.connect(3))).toEqual(new Set(['disconnected']));
  expect(await second.connect(3)).toEqual([]);
});

it('detects a newer leader from a report that is ahead of its log, even with nothing to write', async () => {
  const { first, controller } = await startChain();
  await (await controller()).connect(1, report(1, 'checkpoint'));
  expect(await first.connect(1, report(2, 'result'))).toContain('disconnected');
  expect(first.closing.signal.reason).toBeInstanceOf(FencedError);
});

it('keeps the run open if a report is out of order and there is no newer leader', async () => {
  const { first } = await startChain();
  expect(await first.connect(1, report(2, 'result'))).toEqual(['disconnected']);
  expect(first.closing.signal.aborted).toBe(false);
});

it('times out a worker that keeps reconnecting', async () => {
  const { clock, first, kinds } = await startChain();
  for (let second = 0; second < 65; second += 5) {
    await first.connect(1, report(1, 'checkpoint'));
    await clock.advance(5000);
  }
  expect(kinds().flat()).toContain('Failed');
});

it('yields the event loop between slow expressions', async () => {
  let time = 0;
  const conditionsMet: number[] = [];
  const closing = new AbortController();
  const driver = await openRun({
    name: 'run',
    store: memoryStore(),
    launcher: { launch() {}, markNeeded() {}, stop() {} },
    clock: { ...systemClock, now: () => (time += 100) },
    closing,
    observer: {
      committed: (_, { events }) => conditionsMet.push(events.filter(({ kind }) => kind === 'ConditionMet').length),
    },
    expand: () => Promise.reject(new Error('there is no plan')),
    onRetry() {},
  });
  await driver.begin(
    started(Array.from({ length: 20 }, (_, at) => step(`s${at}`, { when: { source: 'true', reads: [] } }))),
  );
  await expect.poll(() => conditionsMet.reduce((sum, each) => sum + each), { timeout: 30_000 }).toBe(20);
  closing.abort();
  expect(Math.max(...conditionsMet)).toBeLessThan(20);
});
