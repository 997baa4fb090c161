import { isUtf8 } from 'node:buffer';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GitOutputTooLargeError } from '../../core/git/git.ts';
import { formatRawPath, type RawPath } from '../../core/git/paths.ts';
import type { GitRepository } from '../../core/git/repository.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { StepFailure } from '../attempt/attempt.ts';

const LINK_MODE = '120000';
const PATCH = ['diff-tree', '-r', '-p', '--binary', '--full-index', '--ignore-submodules=none'];

/** Returns an exact git patch in valid UTF-8, or ''. Names are quoted, and other encodings are written as binary. */
export async function diffTrees(repository: GitRepository, from: string, to: string): Promise<string> {
  const patch = await diffTreesWithin(limits.changesBytes, repository, from, to);
  if (patch !== undefined) return patch;
  const limit = `a patch of more than ${formatBytes(limits.changesBytes)}, the limit for changes`;
  throw changesTooLarge(`The changes make ${limit}.`, await listChangedSizes(repository, from, to));
}

/** Like `diffTrees`, but returns undefined if the patch would exceed `maxBytes`. */
export async function diffTreesWithin(
  maxBytes: number,
  repository: GitRepository,
  from: string,
  to: string,
): Promise<string | undefined> {
  let renames = '--find-renames';
  const write = async (...config: string[]): Promise<Buffer> => {
    const options = { config: ['core.quotePath=true', ...config], maxBytes };
    return (await repository.run([...PATCH, renames, from, to], options)).stdout;
  };
  try {
    let plain = await write();
    if (plain.includes('\nrename from ') && (await renamesLink(repository, from, to))) {
      renames = '--no-renames';
      plain = await write();
    }
    const patch = isText(plain) ? plain : mixPatches(plain, await write('diff.default.binary=true'));
    return patch.length > maxBytes ? undefined : patch.toString();
  } catch (error) {
    if (error instanceof GitOutputTooLargeError) return undefined;
    throw error;
  }
}

/** A rename has no mode, so `git apply` would assume the symlink still exists and reject files below its path. */
async function renamesLink(repository: GitRepository, from: string, to: string): Promise<boolean> {
  const renamed = await repository.fields(['diff-tree', '-r', '-z', '--find-renames', '--diff-filter=R', from, to]);
  return renamed.some((field) => field.startsWith(`:${LINK_MODE} `));
}

/** Applies patches to a tree in order, and returns the resulting tree. */
export async function applyPatches(repository: GitRepository, start: string, patches: string[]): Promise<string> {
  const index = 'applying';
  await repository.run(['read-tree', start], { index });
  const files: string[] = [];
  for (const [at, patch] of patches.entries()) {
    files.push(`patch-${at}`);
    await writeFile(join(repository.dir, `patch-${at}`), patch);
    // Within one `git apply`, a symlink still counts as present after a later patch has removed it.
    if (at < patches.length - 1 && !patch.includes(LINK_MODE)) continue;
    await repository.run(['apply', '--cached', '--whitespace=nowarn', ...files], { index });
    for (const file of files.splice(0)) await rm(join(repository.dir, file));
  }
  return repository.line(['write-tree'], { index });
}

/** Builds the failure, which names the largest top-level files or folders. */
export function changesTooLarge(what: string, sizes: Iterable<readonly [RawPath, number]>): StepFailure {
  const totals = new Map<RawPath, number>();
  for (const [path, bytes] of sizes) {
    const top = path.replace(/\/.*/s, '/');
    totals.set(top, (totals.get(top) ?? 0) + bytes);
  }
  const largest = [...totals].sort(([, a], [, b]) => b - a).slice(0, 3);
  const shown = largest.map(([path, bytes]) => `${formatRawPath(path)} (${formatBytes(bytes)})`).join(', ');
  const message = `${what} The largest: ${shown}. List what is built or downloaded in .gitignore.`;
  return StepFailure.permanent('ChangesTooLarge', message);
}

const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !bytes.includes(0);

/** Takes each file's diff from `plain` if it is valid text, and otherwise from the all-binary patch. */
function mixPatches(plain: Buffer, binary: Buffer): Buffer {
  const splitFiles = (patch: Buffer): string[] => patch.toString('latin1').split(/(?<=\n)(?=diff --git )/);
  const getHeader = (file: string): string => file.slice(0, file.indexOf('\n'));
  const [lines, packed] = [splitFiles(plain), splitFiles(binary)];
  // Git scores the similarity of binary files slightly differently, so it may pair renames differently.
  if (lines.map(getHeader).join('\n') !== packed.map(getHeader).join('\n')) return binary;
  const files = lines.map((file, at) => (isText(Buffer.from(file, 'latin1')) ? file : packed[at]));
  return Buffer.from(files.join(''), 'latin1');
}

async function listChangedSizes(repository: GitRepository, from: string, to: string): Promise<[RawPath, number][]> {
  const changed = new Set(await repository.changedPaths(from, to));
  const listings = await Promise.all([from, to].map((tree) => repository.fields(['ls-tree', '-r', '-l', '-z', tree])));
  const entries = listings.flat().map((entry): [RawPath, number] => {
    const [, size, path = ''] = /^\S+ \S+ \S+ +(\S+)\t(.*)$/s.exec(entry) ?? [];
    return [path, Number(size) || 0];
  });
  return [...new Map(entries.filter(([path]) => changed.has(path)))];
}
