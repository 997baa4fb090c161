import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { KiB } from '../../core/limits.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { started, step, succeeded } from '../../tests/support/run.ts';
import { PermanentStoreError, type Store } from '../store.ts';
import { FencedError, LogReader, RunLog } from './log.ts';
import { NewerFormatError } from './record.ts';

const { signal } = new AbortController();
const commit = (text: string) => ({ at: 1, events: [succeeded('a', text)] });
const openLog = (store: Store, writer = 'me') =>
  new RunLog({ store, length: 0, writer, clock: systemClock, signal, onRetry() {} });
const readAll = (store: Store) => new LogReader(store, signal).readNew();

/** Returns a store whose first `create` runs `meanwhile` and then times out. */
function timingOut(store: Store, meanwhile: (create: () => Promise<unknown>) => Promise<unknown>): Store {
  let calls = 0;
  return {
    ...store,
    async create(...request) {
      if (calls++ > 0) return store.create(...request);
      await meanwhile(() => store.create(...request));
      throw new Error('timed out');
    },
  };
}

it('writes one record when a write succeeds but its caller sees a timeout', async () => {
  const store = memoryStore();
  const log = openLog(timingOut(store, (create) => create()));
  await log.append(commit('first'));
  await log.append(commit('second'));
  expect(await readAll(store)).toEqual([commit('first'), commit('second')]);
});

it("does not mistake another writer's record for its own after a timeout, even with the same events", async () => {
  const store = memoryStore();
  const log = openLog(timingOut(store, () => openLog(store, 'other').append(commit('same'))));
  await expect(log.append(commit('same'))).rejects.toThrow(FencedError);
  expect([log.length, store.records.length]).toEqual([0, 1]);
});

it('does not retry a permanent error', async () => {
  const full = { ...memoryStore(), create: () => Promise.reject(new PermanentStoreError('the disk is full')) };
  await expect(openLog(full).append(commit(''))).rejects.toThrow('the disk is full');
});

it('keeps the record of a large graph small, and reads the log incrementally', async () => {
  const store = memoryStore();
  const [log, reader] = [openLog(store), new LogReader(store, signal)];
  const large = { at: 1, events: [started(Array.from({ length: 5000 }, (_, index) => step(`s${index}`)))] };
  await log.append(large);
  expect(store.records[0]!.length).toBeLessThan(2 * KiB);
  expect(await reader.readNew()).toEqual([large]);
  await log.append(commit('next'));
  expect(await reader.readNew()).toEqual([commit('next')]);
  expect(await reader.readNew()).toEqual([]);
});

it('leaves a log of a newer format alone, and names a damaged or missing record', async () => {
  const store = memoryStore();
  const log = openLog(store);
  for (const text of ['1', '2', '3']) await log.append(commit(text));
  store.records[1] = '{"version": 4, "shape": "unknown"}';
  await expect(readAll(store)).rejects.toThrow(NewerFormatError);
  store.records[1] = '{"version": 1, "seque';
  await expect(readAll(store)).rejects.toThrow("record 2 of the run's log is damaged");
  store.records.splice(1, 1);
  await expect(readAll(store)).rejects.toThrow("record 2 of the run's log is missing");
});

it('stores a payload over 16 KiB as one blob, with a start that splits no character', async () => {
  const store = memoryStore();
  const log = openLog(store);
  const text = `\uFEFF${'語'.repeat(6000)}\0`;
  expect(await log.storeText('x'.repeat(16 * KiB))).toHaveProperty('text');
  const payload = await log.storeText(text);
  expect(payload).toEqual({ blob: expect.any(String), bytes: 18_004, start: text.slice(0, 341) });
  expect(await log.storeText(text)).toEqual(payload);
  expect([store.held.size, await log.readPayload(payload)]).toEqual([1, text]);
});

it('never gives the text of a blob that is damaged or missing', async () => {
  const store = memoryStore();
  const log = openLog(store);
  const payload = await log.storeText('a'.repeat(20_000));
  await log.storeText('b'.repeat(20_000));
  const [own, other] = store.held.keys();
  store.held.set(own!, store.held.get(other!)!);
  await expect(log.readPayload(payload)).rejects.toThrow(`blob ${own} is damaged`);
  store.held.clear();
  await expect(log.readPayload(payload)).rejects.toThrow(`blob ${own} is missing`);
});

it('yields the event loop while it decodes a long log', async () => {
  const store = memoryStore();
  const log = openLog(store);
  for (let count = 0; count < 100; count++) await log.append(commit('x'.repeat(40 * KiB)));
  let hadTurn = false;
  setImmediate(() => (hadTurn = true));
  expect([(await readAll(store)).length, hadTurn]).toEqual([100, true]);
});
