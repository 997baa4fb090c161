import { constants, lstatSync, readlinkSync, type Stats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { codeOf } from '../../core/input/problem.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { onDisk, showPath, type RawPath } from '../../core/workspace/paths.ts';
import type { Repository } from '../../core/workspace/repository.ts';
import { StepFailure } from '../attempt.ts';
import { tooLarge } from './diff.ts';

export interface StoredFile {
  mode: string;
  id: string;
}

/**
 * Stores files and links of a work tree as blobs. A path that is neither, or is gone, is not in the result.
 * Git is not left to open them: it would follow a link that a step's process swapped in, to the worker's own Secrets.
 */
export async function storeFiles(
  repository: Repository,
  root: string,
  paths: readonly RawPath[],
): Promise<Map<RawPath, StoredFile>> {
  const sizes = paths.map((path) => [path, lookAt(root, path)?.size ?? 0] as const);
  if (sizes.reduce((sum, [, bytes]) => sum + bytes, 0) > limits.changedFileBytes) {
    const limit = formatBytes(limits.changedFileBytes);
    throw tooLarge(`The files that changed hold more than ${limit}, the limit for changed files.`, sizes);
  }
  const stored: { path: RawPath; mode: string }[] = [];
  async function* blobs(): AsyncGenerator<Buffer> {
    for (const path of paths) {
      const file = await readFileIn(root, path);
      if (!file) continue;
      const mark = stored.push({ path, mode: file.mode });
      yield Buffer.from(`blob\nmark :${mark}\ndata ${file.content.length}\n`);
      if (file.content.length > 0) yield file.content;
      yield Buffer.from(`\nget-mark :${mark}\n`);
    }
  }
  const ids = (await repository.line(['fast-import', '--quiet', '--depth=0'], { input: blobs() })).split('\n');
  return new Map(stored.map(({ path, mode }, at) => [path, { mode, id: ids[at] ?? '' }]));
}

const isGone = (error: unknown): boolean => ['ENOENT', 'ENOTDIR', 'ELOOP'].includes(String(codeOf(error)));

export function lookAt(root: string, path: RawPath): Stats | undefined {
  try {
    return lstatSync(onDisk(root, path));
  } catch (error) {
    if (isGone(error)) return undefined;
    throw unreadable(path, error);
  }
}

/** Undefined for what is neither a file nor a link, or is gone. No link is followed. */
export async function readFileIn(root: string, path: RawPath): Promise<{ mode: string; content: Buffer } | undefined> {
  const file = onDisk(root, path);
  const seen = lookAt(root, path);
  let handle: FileHandle | undefined;
  try {
    if (seen?.isSymbolicLink()) return { mode: '120000', content: readlinkSync(file, 'buffer') };
    if (!seen?.isFile()) return undefined;
    handle = await open(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const stats = await handle.stat();
    if (!stats.isFile() || !isOpenAt(handle, file)) return undefined;
    return { mode: stats.mode & 0o100 ? '100755' : '100644', content: await handle.readFile() };
  } catch (error) {
    if (isGone(error)) return undefined;
    throw unreadable(path, error);
  } finally {
    await handle?.close();
  }
}

/** Whether no folder on the way was a link. Only Linux tells, and only in a pod is there anything to keep from a step. */
function isOpenAt(handle: FileHandle, file: Buffer): boolean {
  return process.platform !== 'linux' || readlinkSync(`/proc/self/fd/${handle.fd}`, 'buffer').equals(file);
}

function unreadable(path: RawPath, error: unknown): StepFailure {
  return StepFailure.lasting(
    'FileUnreadable',
    `${showPath(path)} in the workspace can't be read (${String(codeOf(error))}). ` +
      'Have the step make it readable, or list it in .gitignore.',
  );
}
