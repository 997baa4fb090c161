// The files outside a skill's folder that it needs, and the paths that it names in vain.
import { posix } from 'node:path';
import { formatBytes, MiB } from '../../limits.ts';
import { unwrapInputError } from '../errors.ts';
import { isInFolder, joinFolder, listAncestorFolders, parentFolder, type FileTree } from '../file-tree.ts';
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

/** A script's neighbours are taken unasked, so a folder of data must not push the catalog past its limit. */
const MAX_FOLDER_BYTES = 4 * MiB;

const SCRIPT = /\.(?:py|sh|bash|zsh|[cm]?[jt]s|rb|pl|php|ps1|lua|r)$|(?:^|\/)(?:scripts|bin)\/[^./]+$/i;

/** A name that a script may use as a folder: in quotes, in a path, or as a Python package. */
const FOLDER_NAME = /(?<=["'/]|\bfrom |\bimport )[\w-]{1,64}(?=["'/.]| import|$)|(?<=[\s`(=])[\w-]{1,64}(?=\/)/gm;

export interface SkillDependencies {
  /** Library paths. Some may be the skill's own. */
  paths: Set<string>;
  /** Paths as they are written, which a step will not have. */
  missing: string[];
  /** Whether it needs its plugin's layout on disk. */
  usesPluginRoot: boolean;
}

export interface DependentSkill extends SkillLocation {
  pluginRoot: string;
  files: readonly string[];
  /** The files of its `_shared/`. */
  shared: readonly string[];
  /** Its body, where that is none of its files. */
  body?: Uint8Array;
}

/** What one file names. */
interface Mentions {
  parentPaths: string[];
  rooted: RootedPath[];
  namesPluginRoot: boolean;
  folderNames(): ReadonlySet<string>;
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

/** Follows the paths in skills' files. Each file is searched once, however many skills reach it. */
export class DependencyFinder {
  readonly #tree: FileTree;
  readonly #skillFolders: ReadonlySet<string>;
  readonly #read: (path: string) => Uint8Array | undefined;
  readonly #mentions = new Map<string, Mentions>();
  readonly #sizes = new Map<string, number>();
  #folders: Map<string, string[]> | undefined;

  /** `read` gives nothing for a file that is left out of the catalog. */
  constructor(tree: FileTree, skillFolders: ReadonlySet<string>, read: (path: string) => Uint8Array | undefined) {
    this.#tree = tree;
    this.#skillFolders = skillFolders;
    this.#read = read;
  }

  find(skill: DependentSkill): SkillDependencies {
    const mayHaveDependencies =
      skill.body || [...skill.files, ...skill.shared].some((path) => mentionsPaths(this.#getMentions(path)));
    return mayHaveDependencies ? this.#search(skill) : { paths: new Set(), missing: [], usesPluginRoot: false };
  }

  #search(skill: DependentSkill): SkillDependencies {
    const { folder = '', pluginRoot } = skill;
    const own = new Set(skill.files);
    const paths = new Set<string>();
    const missing = new Set<string>();
    let usesPluginRoot = false;
    // A set's iterator also visits what is added meanwhile.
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
      else
        missing.add(
          `${path}/ (over ${formatBytes(MAX_FOLDER_BYTES)}, so only the files that the skill names are taken)`,
        );
    };
    const takeNamedFolders = (base: string, mentions: Mentions): void => {
      for (const name of mentions.folderNames()) if (name !== 'skills') takeFolder(joinFolder(base, name));
    };
    /** A script comes with what it may import: its folder, and the folders beside that which it names. */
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
        this.#listFiles(base)
          .filter((each) => parentFolder(each) === base && SCRIPT.test(each))
          .forEach(takeFile);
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
      // The plugin's own files say nothing of this skill's folder.
      for (const rooted of mentions.rooted.filter(({ root }) => isOwn || root !== 'skill')) {
        const target = listRootedTargets(rooted, skill).find((to) => this.#tree.files.has(to) || this.#isFolder(to));
        if (target === undefined) {
          const isCertain = rooted.root !== 'skills' || (isOwn && SCRIPT.test(rooted.path));
          if (isCertain && !rooted.isPartial) missing.add(rooted.text);
        } else if (rooted.root !== 'skills' || !this.#isWholeSkill(target)) {
          take(target);
          if (this.#tree.files.has(target) && !isSkillMd(target)) toSearch.add(target);
          usesPluginRoot ||= !isInFolder(target, folder);
          // Only text for the model has its paths replaced. A script that names itself mostly shows its usage.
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

  /** `skills/NAME` and its `SKILL.md` mostly refer to a skill, and not to a file that is to be opened. */
  #isWholeSkill(path: string): boolean {
    return isSkillMd(path) || this.#skillFolders.has(path);
  }

  /** The skill or the plugin that a file is part of. */
  #findOwnerFolder(path: string, pluginRoot: string): string {
    const above = listAncestorFolders(path);
    const base = above.find((folder) => this.#skillFolders.has(folder) || folder === pluginRoot);
    const [top] = posix.relative(`/${base ?? ''}`, `/${path}`).split('/');
    // Below a folder of skills or plugins, only the script's own folder belongs with it.
    return base === undefined || /^(?:(?:agent_)?skills|plugins|\..*)$/.test(top ?? '') ? (above[1] ?? '') : base;
  }

  #getMentions(path: string): Mentions {
    const mentions = this.#mentions.get(path) ?? findMentions(this.#read(path));
    this.#mentions.set(path, mentions);
    return mentions;
  }

  #isFolder(path: string): boolean {
    return this.#listFiles(path).length > 0;
  }

  #listFiles(folder: string): readonly string[] {
    if (!this.#folders) {
      this.#folders = new Map();
      for (const path of this.#tree.files.keys()) {
        for (const above of listAncestorFolders(path)) {
          const files = this.#folders.get(above) ?? [];
          this.#folders.set(above, files);
          files.push(path);
        }
      }
    }
    return this.#folders.get(folder) ?? [];
  }

  #measureFolder(folder: string): number {
    const sizeOfFile = (path: string): number => {
      try {
        return this.#tree.files.get(path)?.stat().bytes ?? 0;
      } catch (error) {
        // Reading the file reports this.
        unwrapInputError(error);
        return 0;
      }
    };
    const size = this.#sizes.get(folder) ?? this.#listFiles(folder).reduce((sum, path) => sum + sizeOfFile(path), 0);
    this.#sizes.set(folder, size);
    return size;
  }
}
