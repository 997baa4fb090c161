import { digestOf } from '../../digest.ts';
import { warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { byText } from '../catalog.ts';
import type { FileRef, Library, Skill } from '../catalog.ts';
import { describeMissing } from '../rooted-paths.ts';
import { DependencyFinder } from './dependencies.ts';
import type { Draft } from './draft.ts';
import { problemsOf } from './fields.ts';
import { folderOf, foldersAbove, inFolder, nameOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import type { Plugin } from './plugins.ts';
import type { Shelf } from './shelf.ts';
import { isSkillFile } from './skill-file.ts';

const MOST_MISSING = 20;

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
  pluginOf: (folder: string) => Plugin,
): { skills: Skill[]; key: string; library: Library; problems: Problem[] } {
  const keeper = new Keeper(shelf, placed);
  const sharedFolders = filesBySharedFolder(tree);
  const located = placed.map((skill) => ({ ...skill, sharedFolder: nearestShared(skill.folder, sharedFolders) }));
  const inUse = new Set(located.flatMap(({ sharedFolder }) => sharedFolder ?? []));
  const sharedPaths = [...inUse].flatMap((folder) => sharedFolders.get(folder) ?? []);
  shelf.reserve([...placed.flatMap(({ paths }) => paths), ...sharedPaths]);

  const skillFolders = new Set([...tree.files.keys()].filter(isSkillFile).map(folderOf));
  const finder = new DependencyFinder(tree, skillFolders, (path) => keeper.read(path));
  const reached = located.map(({ skill, place, bodyPath, folder, paths, sharedFolder }) => {
    const files = keeper.keep(paths);
    const own = new Set(files);
    const shared = sharedFolder === undefined ? [] : (sharedFolders.get(sharedFolder) ?? []);
    const pluginRoot = pluginOf(folder ?? '').root;
    const body = bodyPath !== undefined && own.has(bodyPath) ? undefined : shelf.reader()(skill.body);
    const needs = finder.find({ id: skill.id, folder, pluginRoot, files, shared, body });
    const others = [...new Set([...shared, ...needs.paths])].filter((path) => !own.has(path));
    const sharedFiles = keeper.keep(others.sort(byText));
    const contents = files.map((path) => [path.slice(folder ? folder.length + 1 : 0), keeper.library.get(path)]);
    const digest = digestOf(JSON.stringify([skill.body.digest, skill.inject, contents]));
    const missingPaths = needs.missing.slice(0, MOST_MISSING);
    if (missingPaths.length > 0) keeper.problems.push(warningAt(place, describeMissing(skill.id, missingPaths)));
    return {
      ...skill,
      digest,
      folder,
      files,
      sharedFiles,
      sharedFolder,
      ...(needs.usesPluginRoot && { pluginRoot }),
      ...(missingPaths.length > 0 && { missingPaths }),
    };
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
  readonly #shelf: Shelf;
  readonly #read: (file: FileRef) => Uint8Array;

  constructor(shelf: Shelf, placed: readonly Placed[]) {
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

  /** The content of a file, which is then kept. */
  read(path: string): Uint8Array | undefined {
    this.keep([path]);
    const file = this.library.get(path);
    return file && this.#read(file);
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
