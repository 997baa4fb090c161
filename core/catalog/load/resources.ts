import { sha256Hex } from '../../digest.ts';
import { warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { compareText } from '../../text.ts';
import type { FileRef, Skill, SkillLibrary } from '../catalog.ts';
import { unwrapInputError } from '../errors.ts';
import { groupFilesByAncestor, joinFolder, listAncestorFolders, parentFolder, type FileTree } from '../file-tree.ts';
import { describeMissingPaths } from '../path-references.ts';
import type { ContentStore } from './content-store.ts';
import { DependencyFinder } from './dependencies.ts';
import type { ParsedSkill } from './entry.ts';
import type { PluginFinder } from './plugins.ts';
import { isSkillMd } from './skill-md.ts';

const MAX_MISSING_PATHS = 20;

/** A parsed skill with its folder, if it has one, and the paths of its own files. */
export interface SkillWithFiles extends ParsedSkill {
  folder?: string;
  paths: readonly string[];
}

/** Attaches each skill's resource files. The returned library has only the files that some skill can read. */
export function attachResources(
  tree: FileTree,
  store: ContentStore,
  skills: readonly SkillWithFiles[],
  findPlugin: PluginFinder,
): { skills: Skill[]; key: string; library: SkillLibrary; problems: Diagnostic[] } {
  const builder = new LibraryBuilder(store, skills);
  const sharedFolders = groupFilesByAncestor([...tree.files.keys()].filter((path) => path.includes('_shared/')));
  const located = skills.map((skill) => ({ ...skill, sharedFolder: findNearestShared(skill.folder, sharedFolders) }));
  const inUse = new Set(located.flatMap(({ sharedFolder }) => sharedFolder ?? []));
  const sharedPaths = [...inUse].flatMap((folder) => sharedFolders.get(folder) ?? []);
  store.reserve([...skills.flatMap(({ paths }) => paths), ...sharedPaths]);

  const skillFolders = new Set([...tree.files.keys()].filter(isSkillMd).map(parentFolder));
  const finder = new DependencyFinder(tree, skillFolders, (path) => builder.read(path));
  const reached = located.map(({ skill, location, bodyPath, folder, paths, sharedFolder }) => {
    const files = builder.addFiles(paths);
    const own = new Set(files);
    const shared = sharedFolder === undefined ? [] : (sharedFolders.get(sharedFolder) ?? []);
    const pluginRoot = findPlugin(folder ?? '').root;
    const body = bodyPath !== undefined && own.has(bodyPath) ? undefined : store.reader()(skill.body);
    const needs = finder.find({ id: skill.id, folder, pluginRoot, files, shared, body });
    const others = [...new Set([...shared, ...needs.paths])].filter((path) => !own.has(path));
    const sharedFiles = builder.addFiles(others.sort(compareText));
    const contents = files.map((path) => [path.slice(folder ? folder.length + 1 : 0), builder.library.get(path)]);
    const digest = sha256Hex(JSON.stringify([skill.body.digest, skill.inject, contents]));
    const missingPaths = needs.missing.slice(0, MAX_MISSING_PATHS);
    if (missingPaths.length > 0)
      builder.problems.push(warningAt(location, describeMissingPaths(skill.id, missingPaths)));
    const optional = { ...(needs.usesPluginRoot && { pluginRoot }), ...(missingPaths.length > 0 && { missingPaths }) };
    return { ...skill, digest, folder, files, sharedFiles, sharedFolder, ...optional };
  });
  const { library, problems } = builder;
  const key = sha256Hex(JSON.stringify([...library])).slice(0, 16);
  return { skills: reached.map((skill) => ({ ...skill, library: key })), key, library, problems };
}

function findNearestShared(folder: string | undefined, shared: ReadonlyMap<string, unknown>): string | undefined {
  if (folder === undefined) return undefined;
  const candidates = [folder, ...listAncestorFolders(folder)].map((above) => joinFolder(above, '_shared'));
  return candidates.find((path) => shared.has(path));
}

/** Adds each file to the library once, and reports each rejected file once. */
class LibraryBuilder {
  readonly library = new Map<string, FileRef>();
  readonly problems: Diagnostic[] = [];
  readonly #rejected = new Set<string>();
  readonly #store: ContentStore;

  constructor(store: ContentStore, skills: readonly SkillWithFiles[]) {
    this.#store = store;
    for (const { bodyPath, folder, skill } of skills) {
      if (bodyPath !== undefined && folder !== undefined) this.library.set(bodyPath, skill.body);
    }
  }

  /** Returns the paths that were accepted. */
  addFiles(paths: readonly string[]): string[] {
    return paths.filter((path) => this.library.has(path) || (!this.#rejected.has(path) && this.#add(path)));
  }

  /** Adds the file to the library and returns its content. */
  read(path: string): Uint8Array | undefined {
    this.addFiles([path]);
    const file = this.library.get(path);
    return file && this.#store.reader()(file);
  }

  #add(path: string): boolean {
    try {
      this.library.set(path, this.#store.addFile(path));
      return true;
    } catch (error) {
      this.#rejected.add(path);
      this.problems.push(...unwrapInputError(error));
      return false;
    }
  }
}
