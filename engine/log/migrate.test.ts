import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { systemClock } from '../../core/clock.ts';
import { replay } from '../../core/run/replay.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { noise } from '../../tests/support/noise.ts';
import type { Store } from '../store.ts';
import { archiveLog, pruneLog } from './expire.ts';
import { LogReader, RunLog } from './log.ts';
import { packPayload } from './payloads.ts';

const { signal } = new AbortController();
const readAll = (store: Store) => new LogReader(store, signal).readNew();
const folder = join(import.meta.dirname, '../../tests/fixtures/stored/0.1.0/runs/finished-000000');

/** Loads a run that release 0.1 stored. tests/local/stored-formats.test.ts checks what such runs read as. */
function loadReleasedRun() {
  const store = memoryStore();
  for (const name of readdirSync(join(folder, 'records')).sort()) {
    store.records.push(readFileSync(join(folder, 'records', name), 'utf8'));
  }
  for (const name of readdirSync(join(folder, 'blobs'))) {
    store.held.set(name.replace('.gz', ''), readFileSync(join(folder, 'blobs', name)));
  }
  return store;
}

const attempt = { step: 'a', attempt: 1 };
const problem = { health: 'Stalled', reason: 'Looping', message: 'it loops' };

/** A text that is too long for a record makes the list go to a blob. */
const eventsOfBothVersions = (text: string) => ({
  old: [
    { kind: 'Released', worker: 2, gone: true },
    { kind: 'Noted', ...attempt, trouble: problem },
    { kind: 'Noted', ...attempt, trouble: null },
    { kind: 'Checkpointed', ...attempt, sequence: 1, body: { text }, vitals: { context: 0.5 }, warnings: [] },
  ],
  current: [
    { kind: 'WorkerReleased', worker: 2, lost: true },
    { kind: 'AttemptUpdated', ...attempt, problem },
    { kind: 'AttemptUpdated', ...attempt, problem: null },
    { kind: 'Checkpointed', ...attempt, sequence: 1, payload: { text }, stats: { context: 0.5 }, warnings: [] },
  ],
});

async function offload(store: Store, value: object) {
  const packed = await packPayload(JSON.stringify(value), 'record');
  await packed.put(store.blobs, signal);
  return 'text' in packed.payload ? value : packed.payload;
}

it.each([
  ['inline', 'short'],
  ['in a blob', noise('long', 100_000)],
])('renames the kinds and fields of a version 1 record and archive whose content is %s', async (_, text) => {
  const { old, current } = eventsOfBothVersions(text);
  const store = memoryStore();
  const archive = { version: 1, sequence: 0, through: 1, commits: await offload(store, [{ at: 1, entries: old }]) };
  const record = { version: 1, sequence: 2, writer: 'w', at: 2, entries: await offload(store, old) };
  await store.create(0, JSON.stringify(archive), signal);
  await store.create(2, JSON.stringify(record), signal);
  expect(await readAll(store)).toEqual([1, 2].map((at) => ({ at, events: current })));
});

it('appends version 3 records to a version 1 log, and archives the mixed log as version 3', async () => {
  const store = loadReleasedRun();
  const released = [...store.records];
  const before = await readAll(store);
  const log = new RunLog({ store, length: before.length, writer: 'new', clock: systemClock, signal, onRetry() {} });
  await log.append({ at: 9, events: [{ kind: 'CommandReceived', id: 'late', action: 'Retry', refusal: 'no' }] });
  expect(store.records.slice(0, -1)).toEqual(released);
  expect(JSON.parse(store.records.at(-1)!)).toMatchObject({ version: 3, events: [{ kind: 'CommandReceived' }] });

  await archiveLog(store, signal);
  await pruneLog(store, signal);
  expect((await store.list(signal)).map((record) => JSON.parse(record).version)).toEqual([3]);
  const run = replay(await readAll(store));
  expect(summarizeRun(run)).toEqual(summarizeRun(replay(before)));
  expect(run.commands.has('late')).toBe(true);
  const reader = new LogReader(store, signal);
  for (const { output } of run.steps.values()) if (output) await reader.readPayload(output);
});

it.each([[null], [[null]], [[{ kind: 'Noted' }]]])('reports version 1 entries of %j as damaged', async (entries) => {
  const store = memoryStore();
  store.records.push(JSON.stringify({ version: 1, sequence: 1, writer: 'w', at: 0, entries }));
  await expect(readAll(store)).rejects.toThrow("record 1 of the run's log is damaged");
});

it('does not accept an old name in a version 3 record', async () => {
  const store = memoryStore();
  store.records.push(JSON.stringify({ version: 3, sequence: 1, writer: 'w', at: 0, events: [{ kind: 'TookOver' }] }));
  await expect(readAll(store)).rejects.toThrow('the unknown kind "TookOver"');
});

it('opens a version 2 record, which has the old names too', async () => {
  const store = memoryStore();
  store.records.push(JSON.stringify({ version: 2, sequence: 1, writer: 'w', at: 0, entries: [{ kind: 'TookOver' }] }));
  expect(await readAll(store)).toEqual([{ at: 0, events: [{ kind: 'LeaderChanged' }] }]);
});
