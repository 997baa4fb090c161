import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../input/problem.ts';
import type { Problem } from '../input/problem.ts';
import type { Catalog } from './catalog.ts';
import type { EntryKind } from './load/file-tree.ts';
import { loadTree } from './load/load.ts';
import { walkFolder } from './load/walk.ts';

/**
 * Loads a catalog folder or a library of skills. Its problems' paths are relative to it.
 * Throws an `InputError` where the folder is absent or past the limit.
 */
export function loadFolder(dir: string): Catalog {
  return loadTree(walkFolder(dir));
}

/** Loads a folder of entries of one kind, or one file of them. Its problems' paths start as `path` does. */
export function loadSection(path: string, layout: EntryKind): Catalog {
  if (!existsSync(path)) throw InputError.at(path, 'there is no such file or folder.');
  const only = statSync(path).isDirectory() ? undefined : basename(path);
  const dir = only === undefined ? path : dirname(path);
  const tree = walkFolder(dir);
  const catalog = loadTree({ ...tree, layout, only, problems: only === undefined ? tree.problems : [] });
  return { ...catalog, problems: problemsIn(dir, catalog.problems) };
}

/** A folder's problems, with paths that lead to them from where the folder was named. */
export function problemsIn(dir: string, problems: readonly Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, path: join(dir, problem.path) }));
}
