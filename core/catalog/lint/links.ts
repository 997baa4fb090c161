import { unescape } from 'node:querystring';
import { didYouMean, errorAt, warningAt } from '../../input/problem.ts';
import type { Place, Problem } from '../../input/problem.ts';
import { filesOf, lookUp, resolveLink, textOf } from '../../prompt/files.ts';
import type { SkillFile } from '../../prompt/files.ts';
import { readText } from '../catalog.ts';
import type { Catalog, Skill } from '../catalog.ts';
import { folderOf, isWithin, nameOf } from '../load/file-tree.ts';
import type { FileTree } from '../load/file-tree.ts';
import { linkTargets } from '../load/links.ts';
import { createReferenceReader } from './references.ts';
import type { Reference } from './references.ts';

/** A Markdown text of one skill. `firstLine` is absent where the text's place in its file is not known. */
interface Page {
  path: string;
  text: string;
  firstLine?: number;
  isBody: boolean;
}

/** The folders in which skills keep their files. Other mentions are mostly about the user's project. */
const SKILL_PATH = /^(?:\.\/)?(?:resources|references|assets)\/|(?:^|\/)_shared\/|^\.\.\/.*\.md$/;

const GUESS =
  "looks like one of the skill's files, and is not among them. This is a guess from the backticks: ignore it if the path is only an example.";

/** Links that a model could not follow. One in a body is an error; a resource may be a template, so it gets a warning. */
export function checkLinks(tree: FileTree, catalog: Catalog, bodyLines: ReadonlyMap<string, number>): Problem[] {
  const referencesIn = createReferenceReader();
  const checked = new Set<string>();
  return [...catalog.skills.values()].flatMap((skill) => {
    const files = filesOf(catalog, skill);
    const pages = pagesOf(catalog, skill, files, checked);
    const body = { path: skill.source, text: readText(catalog, skill.body), firstLine: bodyLines.get(skill.id) };
    return [{ ...body, isBody: true }, ...pages].flatMap((page) =>
      onceEach(referencesIn(page.text)).flatMap((reference) => checkReference(reference, page, { tree, skill, files })),
    );
  });
}

/** The first link to each path, or its first mention where nothing links to it. */
function onceEach(references: readonly Reference[]): Reference[] {
  const first = new Map<string, Reference>();
  for (const reference of references) {
    const known = first.get(reference.path);
    if (!known || (known.kind === 'mention' && reference.kind === 'link')) first.set(reference.path, reference);
  }
  return [...first.values()];
}

/** Its own Markdown files, and the shared ones that no earlier skill had. */
function pagesOf(catalog: Catalog, skill: Skill, files: readonly SkillFile[], checked: Set<string>): Page[] {
  const own = new Set(skill.files);
  return files.flatMap((file) => {
    const { path, ref } = file;
    const isMine = own.has(path) || (skill.sharedFolder !== undefined && isWithin(path, skill.sharedFolder));
    if (!isMine || !/\.md$/i.test(path) || ref.digest === skill.body.digest || checked.has(path)) return [];
    checked.add(path);
    return [{ path, text: textOf(catalog, file) ?? '', firstLine: 1, isBody: false }];
  });
}

interface Reach {
  tree: FileTree;
  skill: Skill;
  files: readonly SkillFile[];
}

function checkReference({ path, line, kind }: Reference, page: Page, { tree, skill, files }: Reach): Problem[] {
  // A shared file speaks of every skill's files, and not of this one's.
  const isShared = !page.isBody && !skill.files.includes(page.path);
  if (kind === 'mention' && (isShared || !SKILL_PATH.test(path) || resolveLink(skill, files, path).length > 0))
    return [];
  if (/^(?:\.\/)?(?:\.\w+\/)?skills\//.test(path) && resolveLink(skill, files, path).length > 0) return [];
  const targets = linkTargets(path, page.path, skill.folder ?? folderOf(page.path));
  if (targets.some((target) => lookUp(files, target))) return [];
  const exists = targets.some((target) => !target.startsWith('..') && tree.exists(target));
  if (exists && isShared) return [];

  const place: Place = { path: page.path, line: page.firstLine === undefined ? undefined : page.firstLine + line };
  const typed = unescape(path);
  const neighbours = files.filter((file) => folderOf(file.path) === folderOf(targets[0] ?? ''));
  const hint = exists
    ? ''
    : didYouMean(
        nameOf(typed),
        neighbours.map((file) => nameOf(file.path)),
      );
  const message = `"${typed}" ${kind === 'mention' ? GUESS : whyBroken(exists, targets)}${hint}`;
  return [kind === 'link' && page.isBody ? errorAt(place, message) : warningAt(place, message)];
}

function whyBroken(exists: boolean, targets: readonly string[]): string {
  if (exists) return 'is not among the files that this skill can read. Link to a file in its folder, or by a ../ path.';
  if (targets.every((target) => target.startsWith('..'))) return 'lies outside the catalog. Move the file in.';
  return 'leads to no file. Add the file, or correct the path.';
}
