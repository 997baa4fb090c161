import { randomUUID } from 'node:crypto';
import { link, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { PermanentStoreError, type Store } from '../../engine/store.ts';

/** Stores a run's log as files: `records/00000001.json` and `blobs/NAME.gz`. */
export function createFolderStore(folder: string): Store {
  const records = join(folder, 'records');
  const recordPath = (sequence: number): string => join(records, `${String(sequence).padStart(8, '0')}.json`);
  const blobPath = (name: string): string => join(folder, 'blobs', `${name}.gz`);
  return {
    create: (sequence, record) => createFileAtomically(recordPath(sequence), record),
    read: async (sequence) => (await ignoreMissingFile(readFile(recordPath(sequence))))?.toString(),
    async list() {
      const names = (await ignoreMissingFile(readdir(records))) ?? [];
      const texts: string[] = [];
      for (const name of names.filter((each) => /^\d+\.json$/.test(each)).sort()) {
        texts.push(await readFile(join(records, name), 'utf8'));
      }
      return texts;
    },
    blobs: {
      async put(name, bytes) {
        await createFileAtomically(blobPath(name), bytes);
      },
      get: (name) => ignoreMissingFile(readFile(blobPath(name))),
    },
  };
}

/** Creates the file atomically and never replaces an existing one, because a hard link fails if the name is taken. */
export async function createFileAtomically(path: string, content: string | Uint8Array): Promise<'created' | 'exists'> {
  const temporary = `${path}.${randomUUID()}.draft`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(temporary, content, { flush: true });
    await link(temporary, path);
    return 'created';
  } catch (cause) {
    if (getErrorCode(cause) === 'EEXIST' && (cause as NodeJS.ErrnoException).syscall === 'link') return 'exists';
    throw new PermanentStoreError(`can't write ${path}: ${getErrorMessage(cause)}`, { cause });
  } finally {
    await rm(temporary, { force: true }).catch(() => undefined);
  }
}

export async function ignoreMissingFile<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (cause) {
    if (getErrorCode(cause) === 'ENOENT') return undefined;
    throw new PermanentStoreError(getErrorMessage(cause), { cause });
  }
}
