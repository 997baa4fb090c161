// Paths that a skill writes from where another tool would have installed it, and not from its own folder.
import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { baseName, listAncestorFolders, parentFolder } from './file-tree.ts';

export const PLUGIN_ROOT_VARIABLE = 'CLAUDE_PLUGIN_ROOT';
export const SKILL_DIR_VARIABLE = 'CLAUDE_SKILL_DIR';

export interface RootedPath {
  /** As it is written. */
  text: string;
  index: number;
  /** What it starts from: the plugin, the skill's own folder, or a folder of skills. */
  root: 'plugin' | 'skill' | 'skills';
  /** The part of `text` that stands for that root. */
  prefix: string;
  /** The rest. It has no `/` at its start, and may be empty. */
  path: string;
  /** Whether a placeholder or a glob follows, so that `path` is only the start of a name. */
  isPartial: boolean;
}

const NAME = String.raw`[\p{L}\p{N}_.@+-]`;
const variable = (name: string): string => String.raw`\$\{${name}(?::?-[^}\s]{0,80})?\}|\$${name}\b`;
const SKILLS_FOLDER = String.raw`(?<![\p{L}\p{N}_.@+/~}$:\\-])(?:(?:~|\$HOME|\$\{HOME\}|\.)/)?(?:\.[a-z]{1,20}/|plugins/${NAME}{1,64}/)?skills(?=/)`;
const ROOTED_PATH = new RegExp(
  String.raw`(?:(${variable(PLUGIN_ROOT_VARIABLE)})|(${variable(SKILL_DIR_VARIABLE)}|\$?\{baseDir\})|(${SKILLS_FOLDER}))(?:"?/((?:${NAME}|/){0,500}))?`,
  'gu',
);
/** A search stops at each occurrence of a marker's first letter, so `skills/` is found by its rarer `k`. */
const MARKERS = ['CLAUDE_', '{baseDir}', 'kills/'];

/** A quick test, since most files have none. */
export function mayHaveRootedPaths(content: Buffer | string): boolean {
  return MARKERS.some((marker) => content.includes(marker));
}

export function findRootedPaths(text: string): RootedPath[] {
  if (!mayHaveRootedPaths(text)) return [];
  return Array.from(text.matchAll(ROOTED_PATH), ({ 0: whole, 1: plugin, 2: skill, 3: skills, 4: rest = '', index }) => {
    const isPartial = /[<{[*$…]/.test(text.charAt(index + whole.length)) || rest.includes('...');
    // A full stop may end the sentence.
    const path = isPartial ? rest : rest.replace(/(?<=[^./])\.$/, '');
    return {
      text: whole.slice(0, whole.length - rest.length + path.length),
      index,
      root: plugin ? 'plugin' : skill ? 'skill' : 'skills',
      prefix: plugin ?? skill ?? skills ?? '',
      path,
      isPartial,
    };
  });
}

/** Where a skill lies in its library. */
export interface SkillLocation {
  id: string;
  folder?: string;
  pluginRoot?: string;
}

/** The library paths that it may mean, in the order to try. The library's root is the empty path. */
export function listRootedTargets({ root, prefix, path, isPartial }: RootedPath, skill: SkillLocation): string[] {
  const { id, folder = '', pluginRoot } = skill;
  const known = isPartial ? parentFolder(path) : path;
  // The catalog may be the `skills/` folder itself, or one skill of it.
  const amongSkills = (rest: string): string[] => {
    const [name = '', ...below] = rest.split('/');
    const isOwn = name === id || name === baseName(folder);
    return name === ''
      ? []
      : [...(isOwn ? [posix.join(folder, ...below)] : []), posix.join(parentFolder(folder), rest)];
  };
  const targets = {
    skill: () => [posix.join(folder, known)],
    plugin: () => [
      ...(pluginRoot === undefined ? [] : [posix.join(pluginRoot, known)]),
      ...(known.startsWith('skills/') ? amongSkills(known.slice('skills/'.length)) : []),
    ],
    skills: () => {
      const written = /(?:plugins\/[^/]+\/)?skills$/.exec(prefix)?.[0] ?? '';
      const fromAbove =
        known === '' ? [] : listAncestorFolders(folder).map((above) => posix.join(above, written, known));
      return written === 'skills' ? [...amongSkills(known), ...fromAbove] : [...fromAbove, ...amongSkills(known)];
    },
  }[root]();
  return targets
    .map((target) => target.replace(/^\.$|^\.\/$|\/$/, ''))
    .filter((target) => !/^(\.\.(\/|$)|\/)/.test(target));
}

/** For lint, and for a run that uses the skill. */
export function describeMissingPaths(id: string, paths: readonly string[]): string {
  const fix = 'Add what is missing to the catalog folder, or correct the path.';
  const guess = "This is a guess from the skill's text: ignore it for a path that is only an example.";
  return `the skill "${id}" names files that a step will not have: ${paths.join(', ')}. ${fix} ${guess}`;
}

/** A path that climbs, wherever it stands: in a link, in backticks, in a script. Brackets allow it spaces. */
const PARENT_PATH = /(?<=<)\.\.\/[^>\n#]+|(?:\.\.\/)+[^\s`'"()<>[\]{}|,;:*#?\\]+/g;

/** The paths in a file that may leave its folder. */
export function findParentPaths(content: Uint8Array): string[] {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  if (!bytes.includes('../') || bytes.includes(0)) return [];
  const paths = bytes.toString().match(PARENT_PATH) ?? [];
  return [...new Set(paths.map((path) => path.replace(/(?<![.!])[.!]+$/, '')))];
}

/** What a link may mean, in the order to try: from the file that holds it, then from the skill's folder. */
export function listLinkTargets(link: string, from: string, skillFolder: string): string[] {
  const spellings = new Set([link, unescape(link)]);
  return [parentFolder(from), skillFolder].flatMap((base) => [...spellings].map((path) => posix.join(base, path)));
}
