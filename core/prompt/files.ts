import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import type { Catalog, FileRef, Skill } from '../catalog/catalog.ts';
import { findRootedPaths, rootedTargets } from '../catalog/rooted-paths.ts';
import { InputError } from '../input/problem.ts';
import { decodeText } from '../input/text.ts';
import { libraryPathOf, withPathsOnDisk } from './disk.ts';

/** A file that a skill may read. */
export interface SkillFile {
  /** From the library's root: the same for every skill that shares the file. */
  path: string;
  /** From the skill's folder, as a model is shown it. */
  name: string;
  ref: FileRef;
}

/** What a path names: one file, or a folder with all the files below it. */
export type Found = { kind: 'file'; file: SkillFile } | { kind: 'folder'; path: string; files: SkillFile[] };

/** Whether the file is layer 1: any skill's `SKILL.md`, or the `content.file` of this one. */
export function isBodyFile(skill: Skill, { path, ref }: SkillFile): boolean {
  if (posix.basename(path).toLowerCase() === 'skill.md') return true;
  return skill.format === 'entry' && ref.digest === skill.body.digest && skill.files.includes(path);
}

/** A library path as seen from the skill's folder. */
export function nameIn(skill: Skill, path: string): string {
  return posix.relative(`/${skill.folder ?? ''}`, `/${path}`);
}

/** Every prompt and every turn asks for these lists, and a shared worker does so for many steps. */
const listed = new WeakMap<Skill, { library: unknown; files: readonly SkillFile[] }>();

/** Every file that the skill may read: its own, then the shared ones. Nothing outside this list can be named. */
export function filesOf(catalog: Catalog, skill: Skill): SkillFile[] {
  const library = catalog.libraries.get(skill.library);
  const known = listed.get(skill);
  if (known && known.library === library) return [...known.files];
  const files = [...new Set([...skill.files, ...skill.sharedFiles])].flatMap((path) => {
    const ref = library?.get(path);
    return ref ? [{ path, name: nameIn(skill, path), ref }] : [];
  });
  listed.set(skill, { library, files });
  return [...files];
}

/** The same, less the body of this skill or of one that it links to. */
export function resourcesOf(catalog: Catalog, skill: Skill): SkillFile[] {
  return filesOf(catalog, skill).filter((file) => !isBodyFile(skill, file));
}

/** The file's text, or nothing where it is binary. */
export function textOf(catalog: Catalog, file: SkillFile): string | undefined {
  const bytes = catalog.read(file.ref);
  if (bytes.includes(0)) return undefined;
  try {
    return decodeText(bytes, file.name);
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The same for a model: Markdown is instructions, so its paths are those of the step. */
export function textForModel(catalog: Catalog, skill: Skill, file: SkillFile): string | undefined {
  const text = textOf(catalog, file);
  return text !== undefined && /\.md$/i.test(file.path) ? withPathsOnDisk(text, skill) : text;
}

/** The file or folder at a library path. */
export function lookUp(files: readonly SkillFile[], libraryPath: string): Found | undefined {
  const path = posix.join(libraryPath, '.');
  const file = files.find((candidate) => candidate.path === path);
  if (file) return { kind: 'file', file };
  const below = files.filter((candidate) => path === '.' || candidate.path.startsWith(`${path}/`));
  return below.length > 0 ? { kind: 'folder', path, files: below } : undefined;
}

/**
 * What a link, as skills write them, means among these files. Several results mean that it is ambiguous.
 * It is tried from the usual places in turn, and then from every folder in which a file could have written it.
 */
export function resolveLink(skill: Skill, files: readonly SkillFile[], link: string): Found[] {
  const { folder = '', sharedFolder } = skill;
  const shared = sharedFolder === undefined ? [] : [posix.dirname(sharedFolder), sharedFolder];
  const usual = [folder, posix.join(folder, 'resources'), ...shared, ''];
  const referring = [...new Set(files.map(({ path }) => posix.dirname(path)))];
  const foundFrom = (bases: readonly string[], path: string): Found[] =>
    [...new Set(bases.map((base) => posix.join(base || '.', path, '.')))].flatMap((at) => lookUp(files, at) ?? []);

  const [rooted] = findRootedPaths(link);
  const exact = [libraryPathOf(link, skill) ?? [], rooted?.text === link ? rootedTargets(rooted, skill) : []].flat();
  const [known] = exact.flatMap((path) => lookUp(files, path) ?? []);
  if (known) return [known];
  for (const path of readingsOf(link)) {
    const [first] = foundFrom(usual, path);
    const found = first ? [first] : foundFrom(referring, path);
    if (found.length > 0) return found;
  }
  return [];
}

/** The link as it stands, since `#` and `%` are legal in names, and then without what authors put around a path. */
function readingsOf(link: string): Set<string> {
  const bare = link
    .trim()
    .replaceAll(/^[`<@]|[`>]$/g, '')
    .replaceAll('\\', '/')
    .replace(/^\$?\{\w+\}\//, '');
  const path = bare.replace(/[#§].*/s, '').trim();
  return new Set([link, bare, path, unescape(path)]);
}
