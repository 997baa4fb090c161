// Finds the files outside a skill's folder that the skill needs, and the paths that it references but that don't exist.
import { posix } from 'node:path';
import { getOrCreate, sumBy } from '../../collections.ts';
import { formatBytes, MiB } from '../../limits.ts';
import { unwrapInputError } from '../errors.ts';
import { groupFilesByAncestor, isInFolder, joinFolder, listAncestorFolders, parentFolder } from '../file-tree.ts';
import type { FileTree } from '../file-tree.ts';
import {
  findParentPaths,
  findRootedPaths,
  listLinkTargets,
  listRootedTargets,
  mayHaveRootedPaths,
  PLUGIN_ROOT_VARIABLE,
  type RootedPath,
  type SkillLocation,
} from '../path-references.ts';
import { isSkillMd } from './skill-md.ts';

/** A script's whole folder is included, so a data folder could otherwise push the catalog over its limit. */
const MAX_FOLDER_BYTES = 4 * MiB;
const FOLDER_TOO_LARGE = `(over ${formatBytes(MAX_FOLDER_BYTES)}, so only the files that the skill names are taken)`;

const SCRIPT = /\.(?:py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|ps1|lua|r)$|(?:^|\/)(?:scripts|bin)\/[^./]+$/i;

/** Matches a name that a script may use as a folder: in quotes, in a path, or as a Python package. */
const FOLDER_NAME = /(?<=["'/]|\bfrom |\bimport )[\w-]{1,64}(?=["'/.]| import|$)|(?<=[\s`(=])[\w-]{1,64}(?=\/)/gm;

interface SkillDependencies {
  /** Library paths. Some may be the skill's own files. */
  paths: Set<string>;
  /** Referenced paths that a step will not have, as written. */
  missing: string[];
  /** Whether the skill needs its plugin's directory layout on disk. */
  usesPluginRoot: boolean;
}

interface DependentSkill extends SkillLocation {
  pluginRoot: string;
  files: readonly string[];
  /** The files in the skill's `_shared/` folder. */
  shared: readonly string[];
  /** The skill's body, if it is not among `files`. */
  body?: Uint8Array;
}

/** The paths that one file references. */
interface Mentions {
  parentPaths: string[];
  rooted: RootedPath[];
  namesPluginRoot: boolean;
  folderNames(): ReadonlySet<string>;
}

/** Follows the path references in skills' files. Each file is scanned once, however many skills reach it. */
export class DependencyFinder {
  readonly #tree: FileTree;
  readonly #skillFolders: ReadonlySet<string>;
  readonly #read: (path: string) => Uint8Array | undefined;
  readonly #mentions = new Map<string, Mentions>();
  readonly #sizes = new Map<string, number>();
  #folders: Map<string, string[]> | undefined;

  /** `read` returns undefined for a file that is excluded from the catalog. */
  constructor(tree: FileTree, skillFolders: ReadonlySet<string>, read: (path: string) => Uint8Array | undefined) {
    this.#tree = tree;
    this.#skillFolders = skillFolders;
    this.#read = read;
  }

  find(skill: DependentSkill): SkillDependencies {
    const hasMentions = (path: string): boolean => mentionsPaths(this.#getMentions(path));
    if (skill.body || skill.files.some(hasMentions) || skill.shared.some(hasMentions)) return this.#search(skill);
    return { paths: new Set(), missing: [], usesPluginRoot: false };
  }

  #search(skill: DependentSkill): SkillDependencies {
    const { folder = '', pluginRoot } = skill;
    const own = new Set(skill.files);
    const paths = new Set<string>();
    const missing = new Set<string>();
    let usesPluginRoot = false;
    // This is a work list: a Set's iterator also visits items that are added during iteration.
    const toSearch = new Set([...skill.files, ...skill.shared]);
    const takenFolders = new Set<string>();

    const takeFile = (path: string): void => {
      paths.add(path);
      if (SCRIPT.test(path)) toSearch.add(path);
    };
    const takeFolder = (path: string): void => {
      if (takenFolders.has(path) || isInFolder(folder, path) || !this.#isFolder(path)) return;
      takenFolders.add(path);
      if (this.#measureFolder(path) <= MAX_FOLDER_BYTES) this.#listFiles(path).forEach(takeFile);
      else missing.add(`${path}/ ${FOLDER_TOO_LARGE}`);
    };
    const takeNamedFolders = (base: string, mentions: Mentions): void => {
      for (const name of mentions.folderNames()) if (name !== 'skills') takeFolder(joinFolder(base, name));
    };
    /** With a script, also include what it may import: its own folder, and the sibling folders that it names. */
    const take = (path: string): void => {
      if (!this.#tree.files.has(path)) return takeFolder(path);
      if (own.has(path)) return undefined;
      const isNew = !takenFolders.has(path);
      takenFolders.add(path);
      takeFile(path);
      if (!SCRIPT.test(path) || !isNew) return undefined;
      const base = this.#findOwnerFolder(path, pluginRoot);
      const [top = '', below] = posix.relative(`/${base}`, `/${path}`).split('/');
      if (below !== undefined) takeFolder(joinFolder(base, top));
      else
        for (const each of this.#listFiles(base)) if (parentFolder(each) === base && SCRIPT.test(each)) takeFile(each);
      return takeNamedFolders(base, this.#getMentions(path));
    };

    const follow = (from: string, mentions: Mentions, isOwn: boolean): void => {
      const isScript = SCRIPT.test(from);
      for (const link of isOwn || isScript ? mentions.parentPaths : []) {
        const targets = listLinkTargets(link, from, folder).map((to) => to.replace(/\/$/, ''));
        const target = targets.find((to) => this.#tree.files.has(to) || (isScript && this.#isFolder(to)));
        if (target !== undefined) take(target);
        else if (isOwn && /(?:^|\/)scripts\//.test(link) && SCRIPT.test(link)) missing.add(link);
      }
      const usesBareRoot = mentions.rooted.some(({ root, path }) => root === 'plugin' && path === '');
      // In a file that is not the skill's own, the skill directory variable may refer to any skill, so skip it.
      for (const rooted of mentions.rooted.filter(({ root }) => isOwn || root !== 'skill')) {
        const target = listRootedTargets(rooted, skill).find((to) => this.#tree.files.has(to) || this.#isFolder(to));
        if (target === undefined) {
          const isCertain = rooted.root !== 'skills' || (isOwn && SCRIPT.test(rooted.path));
          if (isCertain && !rooted.isPartial) missing.add(rooted.text);
        } else if (rooted.root !== 'skills' || !this.#isWholeSkill(target)) {
          take(target);
          if (this.#tree.files.has(target) && !isSkillMd(target)) toSearch.add(target);
          usesPluginRoot ||= !isInFolder(target, folder);
          // Paths are rewritten only in text for the model, never in scripts. A script that names itself is usually
          // showing its usage.
          if (isScript && rooted.root === 'skills' && !usesBareRoot && target !== from && this.#tree.files.has(target))
            missing.add(`${rooted.text} (${from} must find it from its own folder, or from $${PLUGIN_ROOT_VARIABLE})`);
        }
      }
      usesPluginRoot ||= mentions.namesPluginRoot;
      if (usesBareRoot || (isScript && mentions.namesPluginRoot)) takeNamedFolders(pluginRoot, mentions);
    };

    if (skill.body) follow(joinFolder(folder, 'SKILL.md'), findMentions(skill.body), true);
    for (const path of toSearch) follow(path, this.#getMentions(path), own.has(path));
    return { paths, missing: [...missing], usesPluginRoot };
  }

  /** `skills/NAME` and its `SKILL.md` usually refer to a skill, not to a file to open. */
  #isWholeSkill(path: string): boolean {
    return isSkillMd(path) || this.#skillFolders.has(path);
  }

  /** Returns the folder of the skill or plugin that contains the file. */
  #findOwnerFolder(path: string, pluginRoot: string): string {
    const above = listAncestorFolders(path);
    const base = above.find((folder) => this.#skillFolders.has(folder) || folder === pluginRoot);
    const [top] = posix.relative(`/${base ?? ''}`, `/${path}`).split('/');
    // Under a folder that holds many skills or plugins, stay close to the script instead of taking that whole folder.
    return base === undefined || /^(?:(?:agent_)?skills|plugins|\..*)$/.test(top ?? '') ? (above[1] ?? '') : base;
  }

  #getMentions(path: string): Mentions {
    return getOrCreate(this.#mentions, path, () => findMentions(this.#read(path)));
  }

  #isFolder(path: string): boolean {
    return this.#listFiles(path).length > 0;
  }

  #listFiles(folder: string): readonly string[] {
    this.#folders ??= groupFilesByAncestor(this.#tree.files.keys());
    return this.#folders.get(folder) ?? [];
  }

  #measureFolder(folder: string): number {
    const measureFile = (path: string): number => {
      try {
        return this.#tree.files.get(path)?.stat().bytes ?? 0;
      } catch (error) {
        // The error is reported when the file is read.
        unwrapInputError(error);
        return 0;
      }
    };
    return getOrCreate(this.#sizes, folder, () => sumBy(this.#listFiles(folder), measureFile));
  }
}

function findMentions(content: Uint8Array = new Uint8Array()): Mentions {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  const isRooted = mayHaveRootedPaths(bytes) && !bytes.includes(0);
  const rooted = isRooted ? findRootedPaths(bytes.toString()) : [];
  let names: ReadonlySet<string> | undefined;
  return {
    parentPaths: findParentPaths(bytes),
    rooted: [...new Map(rooted.map((path) => [`${path.isPartial} ${path.text}`, path])).values()],
    namesPluginRoot: isRooted && bytes.includes(PLUGIN_ROOT_VARIABLE),
    folderNames: () => (names ??= new Set(bytes.toString().match(FOLDER_NAME))),
  };
}

function mentionsPaths({ parentPaths, rooted, namesPluginRoot }: Mentions): boolean {
  return parentPaths.length + rooted.length > 0 || namesPluginRoot;
}
