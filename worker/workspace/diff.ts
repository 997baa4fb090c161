import { isUtf8 } from 'node:buffer';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GitOutputTooLargeError } from '../../core/git/git.ts';
import { formatRawPath, type RawPath } from '../../core/git/paths.ts';
import type { GitRepository } from '../../core/git/repository.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { StepFailure } from '../attempt/attempt.ts';

export const CHANGES_TOO_LARGE = 'ChangesTooLarge';

const LINK_MODE = '120000';
const PATCH = ['diff-tree', '-r', '-p', '--binary', '--full-index', '--ignore-submodules=none'];

/**
 * The changes between two trees as a git patch, empty where there are none. It is valid UTF-8 and exact:
 * names are quoted, and a file whose lines are in another encoding is written as a binary one.
 */
export async function diffTrees(repository: GitRepository, from: string, to: string): Promise<string> {
  const patch = await diffTreesWithin(limits.changesBytes, repository, from, to);
  if (patch !== undefined) return patch;
  const limit = `a patch of more than ${formatBytes(limits.changesBytes)}, the limit for changes`;
  throw changesTooLarge(`The changes make ${limit}.`, await listChangedSizes(repository, from, to));
}

/** As `diff`, but undefined where the patch would be longer than `maxBytes`. */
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

/** A rename has no mode, so `git apply` would take the link to be there still, and refuse files below its old path. */
async function renamesLink(repository: GitRepository, from: string, to: string): Promise<boolean> {
  const renamed = await repository.fields(['diff-tree', '-r', '-z', '--find-renames', '--diff-filter=R', from, to]);
  return renamed.some((field) => field.startsWith(`:${LINK_MODE} `));
}

/** The tree that results from applying patches to a tree, one after another. */
export async function applyPatches(
  repository: GitRepository,
  start: string,
  patches: readonly string[],
): Promise<string> {
  const index = 'applying';
  await repository.run(['read-tree', start], { index });
  const files: string[] = [];
  for (const [at, patch] of patches.entries()) {
    files.push(`patch-${at}`);
    await writeFile(join(repository.dir, `patch-${at}`), patch);
    // One `git apply` takes a link to be there still when a later patch has removed it.
    if (at < patches.length - 1 && !patch.includes(LINK_MODE)) continue;
    await repository.run(['apply', '--cached', '--whitespace=nowarn', ...files], { index });
    for (const file of files.splice(0)) await rm(join(repository.dir, file));
  }
  return repository.line(['write-tree'], { index });
}

/** Names where the bytes are, by top-level file or folder. */
export function changesTooLarge(what: string, sizes: Iterable<readonly [RawPath, number]>): StepFailure {
  const totals = new Map<RawPath, number>();
  for (const [path, bytes] of sizes) {
    const top = path.replace(/\/.*/s, '/');
    totals.set(top, (totals.get(top) ?? 0) + bytes);
  }
  const largest = [...totals].sort(([, a], [, b]) => b - a).slice(0, 3);
  const shown = largest.map(([path, bytes]) => `${formatRawPath(path)} (${formatBytes(bytes)})`).join(', ');
  return StepFailure.permanent(
    CHANGES_TOO_LARGE,
    `${what} The largest: ${shown}. List what is built or downloaded in .gitignore.`,
  );
}

function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

/** Each file as lines where those are text, and else from the patch in which every file is binary. */
function mixPatches(plain: Buffer, binary: Buffer): Buffer {
  const splitFiles = (patch: Buffer): string[] => patch.toString('latin1').split(/(?<=\n)(?=diff --git )/);
  const getHeader = (file: string): string => file.slice(0, file.indexOf('\n'));
  const [lines, packed] = [splitFiles(plain), splitFiles(binary)];
  // Git judges the likeness of binary files a little differently, so it can pair renames otherwise.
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
