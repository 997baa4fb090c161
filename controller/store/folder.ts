import { randomUUID } from 'node:crypto';
import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { LastingStoreError } from './store.ts';
import type { Store } from './store.ts';

/** A run's log as files: `records/00000001.json` and `blobs/NAME.gz`. */
export function folderStore(folder: string): Store {
  const records = join(folder, 'records');
  const recordPath = (sequence: number): string => join(records, `${String(sequence).padStart(8, '0')}.json`);
  const blobPath = (name: string): string => join(folder, 'blobs', `${name}.gz`);
  return {
    create: (sequence, record) => createWhole(recordPath(sequence), record),
    read: async (sequence) => (await unlessAbsent(readFile(recordPath(sequence))))?.toString(),
    async list() {
      const names = (await unlessAbsent(readdir(records))) ?? [];
      const texts: string[] = [];
      for (const name of names.filter((each) => /^\d+\.json$/.test(each)).sort()) {
        texts.push(await readFile(join(records, name), 'utf8'));
      }
      return texts;
    },
    blobs: {
      async put(name, bytes) {
        await createWhole(blobPath(name), bytes);
      },
      get: (name) => unlessAbsent(readFile(blobPath(name))),
    },
  };
}

/** The file appears whole or not at all, and never replaces another: a hard link fails where the name is taken. */
export async function createWhole(path: string, content: string | Uint8Array): Promise<'created' | 'exists'> {
  const draft = `${path}.${randomUUID()}.draft`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(draft, content, { flush: true });
    await link(draft, path);
    return 'created';
  } catch (cause) {
    if (codeOf(cause) === 'EEXIST' && (cause as NodeJS.ErrnoException).syscall === 'link') return 'exists';
    throw new LastingStoreError(`can't write ${path}: ${messageOf(cause)}`, { cause });
  } finally {
    await rm(draft, { force: true }).catch(() => undefined);
  }
}

export async function unlessAbsent<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') return undefined;
    throw new LastingStoreError(messageOf(cause), { cause });
  }
}
