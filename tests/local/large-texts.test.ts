// Tests long texts between real workers and a real driver: memory limits, and a full store.
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, it, onTestFinished } from 'vitest';
import { KiB, MiB } from '../../core/limits.ts';
import { computeBlobName } from '../../core/run/payload.ts';
import { replay } from '../../core/run/replay.ts';
import { ControllerMemory } from '../../engine/driver/memory.ts';
import { LogReader } from '../../engine/log/log.ts';
import { StorageFullError, type Store } from '../../engine/store.ts';
import type { ControllerMessage, Report, SentBlob } from '../../proto/generated/skillwave/v1/worker.ts';
import { PROTOCOL_VERSION } from '../../proto/transport.ts';
import type { Attempt } from '../../worker/attempt/attempt.ts';
import { connectToController } from '../../worker/session/connection.ts';
import { memoryStore } from '../support/memory-store.ts';
import { noise } from '../support/noise.ts';
import { setUpProtocol } from '../support/protocol.ts';
import { started, step } from '../support/run.ts';

const { signal } = new AbortController();
const ids = (prefix: string, length: number) => Array.from({ length }, (_, at) => `${prefix}${at}`);
const atOnce = (steps: Parameters<typeof started>[0]) => ({ ...started(steps), parallelism: 100 });
const runIn = async (store: Store) => replay(await new LogReader(store, signal).readNew());
const usage = { model: 'm', inputTokens: 10, outputTokens: 1, usd: 1 };
const noRoom = { reason: 'RunStorageExceeded', message: 'there is no room' };

/** A store with slow blob operations, which records the most that were in flight at once. */
function slowStore(room = Infinity) {
  const store = memoryStore();
  const seen = { under: 0, most: 0 };
  async function slowly<T>(work: () => Promise<T>) {
    seen.most = Math.max(seen.most, ++seen.under);
    await sleep(20);
    return work().finally(() => seen.under--);
  }
  const blobs: Store['blobs'] = {
    get: (...request) => slowly(() => store.blobs.get(...request)),
    put: (...request) =>
      slowly(async () => {
        if (request[3] === 'payload' && store.held.size >= room) throw new StorageFullError(noRoom);
        await store.blobs.put(...request);
      }),
  };
  return { store: { ...store, blobs }, seen };
}

/** Runs a worker for each number, from 1, until all are dismissed. */
async function withWorkers(
  { serve, settingsOf, work }: Awaited<ReturnType<typeof setUpProtocol>>,
  numbers: number[],
  perform: Parameters<typeof work>[1],
) {
  const { address } = await serve();
  await Promise.all(numbers.map((worker) => work(settingsOf(address, worker, `pod${worker}`), perform)));
}
const upTo = (last: number, first = 1) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

it('transfers twelve long outputs intact, with no more in flight than its memory budget allows', async () => {
  const { store, seen } = slowStore();
  const memory = new ControllerMemory({ inFlight: 4 * MiB, open: 96 * MiB }).open('team', signal);
  const writers = ids('w', 12);
  const steps = [...writers.map((id) => step(id)), step('join', { dependsOn: writers })];
  const under = await setUpProtocol(atOnce(steps), { store, memory });
  const outputOf = (id: string) => `語${noise(id, 500 * KiB)}`;
  let given: string[] = [];
  await withWorkers(under, upTo(13), async ({ assignment: { step: own, dependencies } }) => {
    if (dependencies.length > 0) given = dependencies.map(({ output }) => output);
    return { output: outputOf(own.spec.id) };
  });

  expect(given.map((output, at) => output === outputOf(writers[at]!))).toEqual(writers.map(() => true));
  expect([(await runIn(store)).finished?.phase, seen.most <= 2]).toEqual(['Succeeded', true]);
});

/** Replies once every one of twenty steps has its call in flight. */
function twentyReplies(textOf: (id: string) => string) {
  let calls = 0;
  let release!: () => void;
  const all = new Promise<void>((resolve) => (release = resolve));
  return async (attempt: Attempt) => {
    if (++calls === 20) release();
    await all;
    const output = textOf(attempt.assignment.step.spec.id);
    void attempt.checkpoint({ messages: [{ role: 'log', text: output }] }, usage).catch(() => {});
    return { output };
  };
}

it('counts all twenty replies of a run that exceeds its storage budget, keeps what fits, and retries only the rest', async () => {
  const { store } = slowStore(30);
  const under = await setUpProtocol(atOnce(ids('s', 20).map((id) => step(id))), { store });
  await withWorkers(
    under,
    upTo(20),
    twentyReplies((id) => noise(id, 20 * KiB)),
  );

  const run = await runIn(store);
  const kept = [...run.steps.values()].filter(({ phase }) => phase === 'Succeeded');
  expect(run.finished).toMatchObject({ phase: 'Failed', cause: noRoom });
  expect(run.usage).toEqual({ inputTokens: 200, outputTokens: 20, usd: 20 });
  expect(kept.length).toBeGreaterThan(0);
  expect(kept.length).toBeLessThan(20);

  await under.driver.command({ id: 'again', action: 'Retry' });
  expect((await runIn(store)).running.size).toBe(20 - kept.length);
});

it('waits for the calls in flight, and counts them, when the run is failed from outside', async () => {
  const under = await setUpProtocol(atOnce(ids('s', 20).map((id) => step(id))));
  await withWorkers(
    under,
    upTo(20),
    twentyReplies((id) => (void under.driver.fail(noRoom), id)),
  );
  expect(await runIn(under.store)).toMatchObject({ finished: { cause: noRoom }, usage: { usd: 20 } });
});

it('never acknowledges a reply that could not be stored, so that its tool calls are not made', async () => {
  const { store } = slowStore(0);
  const under = await setUpProtocol(started([step('a')]), { store });
  let acted = false;
  await withWorkers(under, [1], async (attempt) => {
    await attempt.checkpoint({ messages: [{ role: 'log', text: noise('reply', 20 * KiB) }] }, usage);
    acted = true;
    return { output: '' };
  });
  const run = await runIn(store);
  expect([acted, run.usage.usd, run.steps.get('a')?.checkpoints]).toEqual([false, 1, []]);
});

it('ends a failing run whose step never stops reporting', async () => {
  const under = await setUpProtocol(started([step('a')]));
  await withWorkers(under, [1], async (attempt) => {
    void under.driver.fail(noRoom);
    for (;;) await attempt.checkpoint({ messages: [{ role: 'log', text: 'more' }] });
  });
  expect((await runIn(under.store)).finished?.cause).toEqual(noRoom);
});

it('fails only the step whose input is damaged, and says so', async () => {
  const under = await setUpProtocol();
  await withWorkers(under, [1], async () => ({ output: noise('a', 20 * KiB) }));
  for (const name of under.store.held.keys()) under.store.held.set(name, gzipSync('other'));
  await withWorkers(under, [2], async () => ({ output: 'unreached' }));
  expect((await runIn(under.store)).steps.get('b')?.cause).toMatchObject({ reason: 'LogDamaged' });
});

/** A worker's stream, driven by hand. */
async function byHand({ serve, settingsOf }: Awaited<ReturnType<typeof setUpProtocol>>, worker: number) {
  const { address } = await serve();
  const stream = await connectToController(settingsOf(address, worker), address);
  onTestFinished(() => stream.close());
  const hello = {
    namespace: 'team',
    workflow: 'run',
    runUid: 'uid',
    worker,
    held: [],
    protocolVersion: PROTOCOL_VERSION,
  };
  stream.send({ $case: 'hello', value: hello });
  const messages = stream.messages[Symbol.asyncIterator]();
  const next = async () =>
    ((await messages.next()).value as ControllerMessage).message as { $case: string; value: never };
  expect((await next()).$case).toBe('assignment');
  return { send: stream.send.bind(stream), next };
}

const result = (outputBlob: SentBlob): Report => ({
  step: 'a',
  attempt: 1,
  sequence: 1,
  warnings: [],
  calls: [],
  body: { $case: 'result', value: { output: '', outputBlob, services: {}, skills: undefined, concern: undefined } },
});

it("stores no blob that doesn't match its name, and sends a worker only the blobs of its assignment", async () => {
  const under = await setUpProtocol();
  const { send, next } = await byHand(under, 1);
  send({ $case: 'blobRequest', value: { name: 'other' } });
  expect(await next()).toMatchObject({
    $case: 'blobChunk',
    value: { error: expect.stringContaining('no assignment') },
  });

  const [name, data] = [computeBlobName(Buffer.from('claimed')), gzipSync('another')];
  send({ $case: 'report', value: result({ name, bytes: 7, packedBytes: data.length }) });
  expect(await next()).toEqual({ $case: 'blobRequest', value: { name } });
  send({ $case: 'blobChunk', value: { name, packedBytes: data.length, data } });
  await next();
  expect([under.store.held.size, (await runIn(under.store)).steps.get('a')?.phase]).toEqual([0, 'Failed']);
});
