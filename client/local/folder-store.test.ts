import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { PermanentStoreError } from '../../engine/store.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { createFileAtomically, createFolderStore } from './folder-store.ts';

const { signal } = new AbortController();

it('lets only one of many writers create a record, and leaves no temporary file', async () => {
  const folder = scratch();
  const writers = Array.from({ length: 8 }, (_, writer) => createFolderStore(folder).create(1, `by ${writer}`, signal));
  const outcomes = await Promise.all(writers);
  expect(outcomes.filter((outcome) => outcome === 'created')).toHaveLength(1);
  expect(await createFolderStore(folder).read(1, signal)).toBe(`by ${outcomes.indexOf('created')}`);
  expect(readdirSync(join(folder, 'records'))).toEqual(['00000001.json']);
});

it('lists records in order, ignoring the temporary file of a killed writer', async () => {
  const store = createFolderStore(scratch({ 'records/00000011.json.1234.draft': 'half' }));
  for (const sequence of [10, 9, 2]) await store.create(sequence, `record ${sequence}`, signal);
  expect(await store.list(signal)).toEqual(['record 2', 'record 9', 'record 10']);
});

it('returns undefined for what does not exist', async () => {
  const store = createFolderStore(join(scratch(), 'new'));
  const read = [await store.list(signal), await store.read(1, signal), await store.blobs.get('b', signal)];
  expect(read).toEqual([[], undefined, undefined]);
});

it('does not mistake a file in the place of its folder for an existing record', async () => {
  const path = join(scratch({ records: 'a file' }), 'records', '1.json');
  await expect(createFileAtomically(path, 'record')).rejects.toThrow(PermanentStoreError);
});
