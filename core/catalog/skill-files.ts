import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { sha256Hex } from '../digest.ts';
import { tryDecodeText } from '../text.ts';
import type { Catalog, FileRef, Skill } from './catalog.ts';
import { isInFolder, listAncestorFolders, parentFolder } from './file-tree.ts';
import { findRootedPaths, listRootedTargets } from './path-references.ts';

export interface SkillFile {
  /** Relative to the library's root, so it is the same for every skill that shares the file. */
  path: string;
  /** Relative to the skill's folder. This is the name that a model sees. */
  name: string;
  ref: FileRef;
}

/** What a path resolves to: a file, or a folder with all the files below it. */
export type SkillPathMatch = { kind: 'file'; file: SkillFile } | { kind: 'folder'; path: string; files: SkillFile[] };

/** Cached because every prompt and every turn needs these lists, and a shared worker runs many steps. */
const fileCache = new WeakMap<Skill, { library: unknown; files: readonly SkillFile[] }>();

/** Returns every file that the skill may read: its own, then the shared ones. No other path can be resolved. */
export function listSkillFiles(catalog: Catalog, skill: Skill): SkillFile[] {
  const library = catalog.libraries.get(skill.library);
  const known = fileCache.get(skill);
  if (known && known.library === library) return [...known.files];
  const files = [...new Set([...skill.files, ...skill.sharedFiles])].flatMap((path) => {
    const ref = library?.get(path);
    return ref ? [{ path, name: toSkillRelativePath(skill, path), ref }] : [];
  });
  fileCache.set(skill, { library, files });
  return [...files];
}

/** Like `listSkillFiles`, but without skill bodies. */
export function listSkillResources(catalog: Catalog, skill: Skill): SkillFile[] {
  return listSkillFiles(catalog, skill).filter((file) => !isBodyFile(skill, file));
}

/** Whether the file is a skill body: any skill's `SKILL.md`, or this skill's `content.file`. */
export function isBodyFile(skill: Skill, { path, ref }: SkillFile): boolean {
  if (posix.basename(path).toLowerCase() === 'skill.md') return true;
  return skill.format === 'entry' && ref.digest === skill.body.digest && skill.files.includes(path);
}

export function toSkillRelativePath(skill: Skill, path: string): string {
  return posix.relative(`/${skill.folder ?? ''}`, `/${path}`);
}

/** Returns the file's text, or undefined if it is binary. */
export function readSkillText(catalog: Catalog, file: SkillFile): string | undefined {
  const bytes = catalog.read(file.ref);
  return bytes.includes(0) ? undefined : tryDecodeText(bytes);
}

/** Like `readSkillText`, but rewrites paths in Markdown, since the model follows it as instructions. */
export function readSkillTextForModel(catalog: Catalog, skill: Skill, file: SkillFile): string | undefined {
  const text = readSkillText(catalog, file);
  return text !== undefined && /\.md$/i.test(file.path) ? withPathsOnDisk(text, skill) : text;
}

export function findSkillPath(files: readonly SkillFile[], libraryPath: string): SkillPathMatch | undefined {
  const path = posix.join(libraryPath, '.');
  const file = files.find((candidate) => candidate.path === path);
  if (file) return { kind: 'file', file };
  const below = files.filter((candidate) => path === '.' || candidate.path.startsWith(`${path}/`));
  return below.length > 0 ? { kind: 'folder', path, files: below } : undefined;
}

/**
 * Resolves a link as skill authors write them. Several results mean that it is ambiguous. The usual base folders are
 * tried in order, then every folder that has a file which could contain the link.
 */
export function resolveSkillLink(skill: Skill, files: readonly SkillFile[], link: string): SkillPathMatch[] {
  const { folder = '', sharedFolder } = skill;
  const shared = sharedFolder === undefined ? [] : [posix.dirname(sharedFolder), sharedFolder];
  const usual = [folder, posix.join(folder, 'resources'), ...shared, ''];
  const referring = [...new Set(files.map(({ path }) => posix.dirname(path)))];
  const findAt = (path: string): SkillPathMatch | [] => findSkillPath(files, path) ?? [];
  const foundFrom = (bases: readonly string[], path: string): SkillPathMatch[] =>
    [...new Set(bases.map((base) => posix.join(base || '.', path, '.')))].flatMap(findAt);
  const [rooted] = findRootedPaths(link);
  const rootedTargets = rooted?.text === link ? listRootedTargets(rooted, skill) : [];
  const [exact] = [toLibraryPath(link, skill) ?? [], rootedTargets].flat().flatMap(findAt);
  if (exact) return [exact];
  for (const path of listLinkSpellings(link)) {
    const [first] = foundFrom(usual, path);
    const found = first ? [first] : foundFrom(referring, path);
    if (found.length > 0) return found;
  }
  return [];
}

/** The verbatim link comes first, since `#` and `%` are legal in file names. */
function listLinkSpellings(link: string): Set<string> {
  const bare = link
    .trim()
    .replaceAll(/^[`<@]|[`>]$/g, '')
    .replaceAll('\\', '/')
    .replace(/^\$?\{\w+\}\//, '');
  const path = bare.replace(/[#§].*/s, '').trim();
  return new Set([link, bare, path, unescape(path)]);
}

/** Returns a skill's folder name in `$SKILLWAVE_SKILLS`: its id, sanitized if that is not a valid name. */
export function skillDirName({ id }: Pick<Skill, 'id'>): string {
  if (/^[^./\0][^/\0]*$/.test(id) && Buffer.byteLength(id) <= 255) return id;
  return `${id.replaceAll(/[^\w-]/g, '_').slice(0, 64)}-${sha256Hex(id).slice(0, 6)}`;
}

export function skillDirPath(skill: Pick<Skill, 'id'>): string {
  return `$SKILLWAVE_SKILLS/${skillDirName(skill)}`;
}

/** Returns the folder below `$SKILLWAVE_SKILLS` that holds the library of a skill that needs the library's layout. */
export function libraryDirName(skill: Pick<Skill, 'id'>): string {
  return `.libraries/${skillDirName(skill)}`;
}

/** Rewrites rooted paths such as `${CLAUDE_PLUGIN_ROOT}/x` to the step's paths, if the step has the file. */
export function withPathsOnDisk(text: string, skill: Skill): string {
  const { folder = '', pluginRoot, gates } = skill;
  const declared = [...gates.requiredEnv, ...gates.requiredEnvAny];
  const found = findRootedPaths(text).filter(({ prefix }) => !declared.some((name) => prefix.includes(`{${name}}`)));
  if (found.length === 0) return text;
  const files = [...skill.files, ...skill.sharedFiles];
  const reachable = new Set([folder, ...listAncestorFolders(folder), ...files, ...files.flatMap(listAncestorFolders)]);
  const parts: string[] = [];
  let end = 0;
  for (const rooted of found) {
    const target = listRootedTargets(rooted, skill).find((to) => reachable.has(to));
    if (target === undefined || (rooted.root === 'skills' && /(^|\/)skill\.md$/i.test(target))) continue;
    const isOwn = isInFolder(target, folder);
    if (!isOwn && pluginRoot === undefined) continue;
    const onDisk = isOwn
      ? posix.join(skillDirName(skill), posix.relative(`/${folder}`, `/${target}`))
      : posix.join(libraryDirName(skill), target);
    // Keep whatever follows the resolved part, such as a trailing `/` or a partial name.
    const resolved = (rooted.isPartial ? parentFolder(rooted.path) : rooted.path).replace(/\/$/, '');
    const tail = rooted.text.slice(rooted.text.length - rooted.path.length + resolved.length);
    const slash = resolved === '' && rooted.text !== rooted.prefix ? '/' : '';
    const quote = rooted.text.charAt(rooted.prefix.length) === '"' ? '"' : '';
    parts.push(text.slice(end, rooted.index), `$SKILLWAVE_SKILLS/${onDisk}${quote}${slash}${tail}`);
    end = rooted.index + rooted.text.length;
  }
  return parts.join('') + text.slice(end);
}

/** Converts a path that `withPathsOnDisk` produced back to a library path. */
function toLibraryPath(path: string, skill: Skill): string | undefined {
  const below = /^\$\{?SKILLWAVE_SKILLS\}?\/(.*)/s.exec(path)?.[1];
  if (below === undefined) return undefined;
  const [library, own] = [libraryDirName(skill), skillDirName(skill)];
  if (isInFolder(below, library)) return posix.join('.', below.slice(library.length));
  return isInFolder(below, own) ? posix.join(skill.folder || '.', below.slice(own.length)) : undefined;
}
