import { expect, it } from 'vitest';
import { memoryStore } from '../../tests/support/memory-store.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { archiveLog } from './expire.ts';
import { LogReader } from './log.ts';
import { encodeRecord, NewerFormatError } from './record.ts';

const { signal } = new AbortController();
const finished = { kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: '' } };

/** Stores a succeeded run whose second record has these events. */
function storeWith(events: object[], head = {}) {
  const store = memoryStore();
  const commits = [[started([step('a')]), launched('a', 1)], events, [finished]];
  for (const [at, each] of commits.entries()) {
    const own = at === 1 ? head : {};
    store.records.push(JSON.stringify({ version: 3, sequence: at + 1, writer: 'w', at, events: each, ...own }));
  }
  return store;
}

it.each([
  ['format 4', [succeeded('a')], { version: 4 }],
  ['the unknown kind "Published"', [{ kind: 'Published', step: 'a' }], {}],
  ['the unknown field "artifacts"', [{ ...succeeded('a'), artifacts: [] }], {}],
  ['the unknown field "encoding"', [{ ...succeeded('a'), output: { text: '', encoding: 'x' } }], {}],
  ['the unknown action "Escalate"', [{ kind: 'CommandReceived', id: 'c', action: 'Escalate' }], {}],
  ['the unknown field "signature"', [succeeded('a')], { signature: 'x' }],
])('says that a record with %s is from a newer release, and does not archive it', async (what, events, head) => {
  const store = storeWith(events, head);
  const before = [...store.records];
  const message = `written by a newer release of Skillwave: record 2 has ${what}`;
  await expect(new LogReader(store, signal).readNew()).rejects.toThrow(message);
  await expect(archiveLog(store, signal)).rejects.toThrow(NewerFormatError);
  expect(store.records).toEqual(before);
});

it('reports a record as damaged if it lacks a field or has one of the wrong type', async () => {
  for (const event of [{ kind: 'Succeeded', step: 'a' }, { ...succeeded('a'), attempt: 'one' }, { kind: 7 }]) {
    await expect(new LogReader(storeWith([event]), signal).readNew()).rejects.toThrow(
      "record 2 of the run's log is damaged",
    );
  }
});

it('writes no field that it would not know when reading', async () => {
  const events = [{ ...succeeded('a'), stray: true }];
  const record = await encodeRecord({ sequence: 1, writer: 'w' }, { at: 0, events }, memoryStore().blobs, signal);
  expect(JSON.parse(record).events).toEqual([succeeded('a')]);
});
