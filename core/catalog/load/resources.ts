import { digestOf } from '../../digest.ts';
import type { Problem } from '../../input/problem.ts';
import { byText } from '../catalog.ts';
import type { FileRef, Library, Skill } from '../catalog.ts';
import type { Draft } from './draft.ts';
import { problemsOf } from './fields.ts';
import { foldersAbove, inFolder, nameOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import { climbingPaths, linkTargets } from './links.ts';
import type { Shelf } from './shelf.ts';

/** A skill with its folder, where it has one, and the paths of the files that are its own. */
export interface Placed extends Draft {
  folder?: string;
  paths: readonly string[];
}

/** Gives each skill its layer 2. The library holds just the files that some skill can reach. */
export function attachResources(
  tree: FileTree,
  shelf: Shelf,
  placed: readonly Placed[],
): { skills: Skill[]; key: string; library: Library; problems: Problem[] } {
  const keeper = new Keeper(tree, shelf, placed);
  const sharedFolders = filesBySharedFolder(tree);
  const located = placed.map((skill) => ({ ...skill, sharedFolder: nearestShared(skill.folder, sharedFolders) }));
  const inUse = new Set(located.flatMap(({ sharedFolder }) => sharedFolder ?? []));
  const sharedPaths = [...inUse].flatMap((folder) => sharedFolders.get(folder) ?? []);
  shelf.reserve([...placed.flatMap(({ paths }) => paths), ...sharedPaths]);

  const reached = located.map(({ skill, folder, paths, sharedFolder }) => {
    const files = keeper.keep(paths);
    const own = new Set(files);
    const shared = sharedFolder === undefined ? [] : (sharedFolders.get(sharedFolder) ?? []);
    const linked = files.flatMap((path) => keeper.linkedFrom(path, folder ?? ''));
    const sharedFiles = keeper.keep([...new Set([...shared, ...linked])].filter((path) => !own.has(path)).sort(byText));
    const contents = files.map((path) => [path.slice(folder ? folder.length + 1 : 0), keeper.library.get(path)]);
    const digest = digestOf(JSON.stringify([skill.body.digest, skill.inject, contents]));
    return { ...skill, digest, folder, files, sharedFiles, sharedFolder };
  });
  const { library, problems } = keeper;
  const key = digestOf(JSON.stringify([...library])).slice(0, 16);
  return { skills: reached.map((skill) => ({ ...skill, library: key })), key, library, problems };
}

function filesBySharedFolder(tree: FileTree): Map<string, string[]> {
  const folders = new Map<string, string[]>();
  for (const path of tree.files.keys()) {
    if (!path.includes('_shared/')) continue;
    for (const folder of foldersAbove(path).filter((above) => nameOf(above) === '_shared')) {
      const paths = folders.get(folder) ?? [];
      folders.set(folder, paths);
      paths.push(path);
    }
  }
  return folders;
}

function nearestShared(folder: string | undefined, shared: ReadonlyMap<string, unknown>): string | undefined {
  if (folder === undefined) return undefined;
  return [folder, ...foldersAbove(folder)].map((above) => inFolder(above, '_shared')).find((path) => shared.has(path));
}

/** Reads each file into the library once, and reports once why another is left out. */
class Keeper {
  readonly library = new Map<string, FileRef>();
  readonly problems: Problem[] = [];
  readonly #refused = new Set<string>();
  readonly #tree: FileTree;
  readonly #shelf: Shelf;
  readonly #read: (file: FileRef) => Uint8Array;

  constructor(tree: FileTree, shelf: Shelf, placed: readonly Placed[]) {
    this.#tree = tree;
    this.#shelf = shelf;
    this.#read = shelf.reader();
    for (const { bodyPath, folder, skill } of placed) {
      if (bodyPath !== undefined && folder !== undefined) this.library.set(bodyPath, skill.body);
    }
  }

  /** The paths that could be kept. */
  keep(paths: readonly string[]): string[] {
    return paths.filter((path) => this.library.has(path) || (!this.#refused.has(path) && this.#add(path)));
  }

  linkedFrom(path: string, skillFolder: string): string[] {
    const file = this.library.get(path);
    const links = file ? climbingPaths(this.#read(file)) : [];
    return links.flatMap((link) => linkTargets(link, path, skillFolder).find((to) => this.#tree.files.has(to)) ?? []);
  }

  #add(path: string): boolean {
    try {
      this.library.set(path, this.#shelf.keepFile(path));
      return true;
    } catch (error) {
      this.#refused.add(path);
      this.problems.push(...problemsOf(error));
      return false;
    }
  }
}
