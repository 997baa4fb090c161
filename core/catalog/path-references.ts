// Finds the paths that a skill's files reference outside their own folder: `../` paths, and "rooted" paths, which start
// from where another tool would have installed the skill, such as `${CLAUDE_PLUGIN_ROOT}/scripts/x.py`.
import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { baseName, listAncestorFolders, parentFolder } from './file-tree.ts';

export const PLUGIN_ROOT_VARIABLE = 'CLAUDE_PLUGIN_ROOT';
export const SKILL_DIR_VARIABLE = 'CLAUDE_SKILL_DIR';

export interface RootedPath {
  /** The path as written. */
  text: string;
  index: number;
  /** What the path starts from: the plugin, the skill's own folder, or a folder of skills. */
  root: 'plugin' | 'skill' | 'skills';
  /** The part of `text` that denotes the root. */
  prefix: string;
  /** The part after the root, without a leading `/`. May be empty. */
  path: string;
  /** Whether a placeholder or a glob follows, so that `path` is only a prefix. */
  isPartial: boolean;
}

const NAME = String.raw`[\p{L}\p{N}_.@+-]`;
const variable = (name: string): string => String.raw`\$\{${name}(?::?-[^}\s]{0,80})?\}|\$${name}\b`;
const SKILLS_FOLDER = String.raw`(?<![\p{L}\p{N}_.@+/~}$:\\-])(?:(?:~|\$HOME|\$\{HOME\}|\.)/)?(?:\.[a-z]{1,20}/|plugins/${NAME}{1,64}/)?skills(?=/)`;
const ROOTED_PATH = new RegExp(
  String.raw`(?:(${variable(PLUGIN_ROOT_VARIABLE)})|(${variable(SKILL_DIR_VARIABLE)}|\$?\{baseDir\})|(${SKILLS_FOLDER}))(?:"?/((?:${NAME}|/){0,500}))?`,
  'gu',
);
/** Substring search pauses at each occurrence of the first letter, so `kills/` is faster to find than `skills/`. */
const MARKERS = ['CLAUDE_', '{baseDir}', 'kills/'];

/** A fast pre-check, since most files have no rooted paths. */
export function mayHaveRootedPaths(content: Buffer | string): boolean {
  return MARKERS.some((marker) => content.includes(marker));
}

export function findRootedPaths(text: string): RootedPath[] {
  if (!mayHaveRootedPaths(text)) return [];
  return Array.from(text.matchAll(ROOTED_PATH), ({ 0: whole, 1: plugin, 2: skill, 3: skills, 4: rest = '', index }) => {
    const isPartial = /[<{[*$…]/.test(text.charAt(index + whole.length)) || rest.includes('...');
    // A trailing full stop probably ends the sentence.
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

export interface SkillLocation {
  id: string;
  folder?: string;
  pluginRoot?: string;
}

/** Returns the candidate library paths for a rooted path, in order. The library's root is the empty path. */
export function listRootedTargets({ root, prefix, path, isPartial }: RootedPath, skill: SkillLocation): string[] {
  const { id, folder = '', pluginRoot } = skill;
  const known = isPartial ? parentFolder(path) : path;
  // The catalog root may be the `skills/` folder itself, or a single skill in it.
  const amongSkills = (rest: string): string[] => {
    const [name = '', ...below] = rest.split('/');
    const own = name === id || name === baseName(folder) ? [posix.join(folder, ...below)] : [];
    return name === '' ? [] : [...own, posix.join(parentFolder(folder), rest)];
  };
  const targets = {
    skill: () => [posix.join(folder, known)],
    plugin: () => [
      ...(pluginRoot === undefined ? [] : [posix.join(pluginRoot, known)]),
      ...(known.startsWith('skills/') ? amongSkills(known.slice('skills/'.length)) : []),
    ],
    skills: () => {
      const written = /(?:plugins\/[^/]+\/)?skills$/.exec(prefix)?.[0] ?? '';
      const fromAbove = known ? listAncestorFolders(folder).map((above) => posix.join(above, written, known)) : [];
      return written === 'skills' ? [...amongSkills(known), ...fromAbove] : [...fromAbove, ...amongSkills(known)];
    },
  }[root]();
  return targets.map((path) => path.replace(/^\.$|^\.\/$|\/$/, '')).filter((path) => !/^(\.\.(\/|$)|\/)/.test(path));
}

/** Matches a `../` path in a link, in backticks or in a script. Inside angle brackets it may have spaces. */
const PARENT_PATH = /(?<=<)\.\.\/[^>\n#]+|(?:\.\.\/)+[^\s`'"()<>[\]{}|,;:*#?\\]+/g;

export function findParentPaths(content: Uint8Array): string[] {
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.length);
  if (!bytes.includes('../') || bytes.includes(0)) return [];
  const paths = bytes.toString().match(PARENT_PATH) ?? [];
  return [...new Set(paths.map((path) => path.replace(/(?<![.!])[.!]+$/, '')))];
}

/** Returns the candidate paths for a link, in order: relative to the file that has it, then to the skill's folder. */
export function listLinkTargets(link: string, from: string, skillFolder: string): string[] {
  const spellings = new Set([link, unescape(link)]);
  return [parentFolder(from), skillFolder].flatMap((base) => [...spellings].map((path) => posix.join(base, path)));
}

/** Formats the warning that both the linter and a run that uses the skill show. */
export function describeMissingPaths(id: string, paths: readonly string[]): string {
  const fix = 'Add what is missing to the catalog folder, or correct the path.';
  const guess = "This is a guess from the skill's text: ignore it for a path that is only an example.";
  return `the skill "${id}" names files that a step will not have: ${paths.join(', ')}. ${fix} ${guess}`;
}
