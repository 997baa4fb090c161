import type { Draft } from './draft.ts';
import { sectionOf } from './entry-files.ts';
import { folderOf, foldersAbove, isWithin } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';

/** The nearest of `folders` that holds the path. A skill at the root does not own a catalog's sections. */
export function ownerOf(path: string, folders: ReadonlySet<string>): string | undefined {
  const owner = foldersAbove(path).find((folder) => folders.has(folder));
  return owner === '' && sectionOf(path) ? undefined : owner;
}

export function groupByOwner(paths: Iterable<string>, folders: ReadonlySet<string>): Map<string, string[]> {
  const groups = new Map([...folders].map((folder): [string, string[]] => [folder, []]));
  for (const path of paths) {
    const owner = ownerOf(path, folders);
    if (owner !== undefined) groups.get(owner)?.push(path);
  }
  return groups;
}

/**
 * The folder of each YAML entry that has one. It is that of its `content.file`,
 * where this lies beside or below the entry and nothing in it belongs to another entry.
 */
export function entryFolders(tree: FileTree, entries: readonly Draft[]): Map<Draft, string> {
  const users = new Map<string, number>();
  for (const { path, bodyPath = path } of entries) {
    for (const folder of new Set([...foldersAbove(path), ...foldersAbove(bodyPath)])) {
      users.set(folder, (users.get(folder) ?? 0) + 1);
    }
  }
  const folders = new Map<Draft, string>();
  for (const entry of entries) {
    const folder = folderOf(entry.bodyPath ?? '');
    const isTop = folder === '' || (tree.layout === 'catalog' && folder === 'agent_skills');
    if (!isTop && isWithin(folder, folderOf(entry.path)) && users.get(folder) === 1) folders.set(entry, folder);
  }
  return folders;
}
