import { unescape } from 'node:querystring';
import MarkdownIt from 'markdown-it';
import { groupBy } from '../../collections.ts';
import { errorAt, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { didYouMean } from '../../text.ts';
import { readCatalogText, type Catalog, type Skill } from '../catalog.ts';
import { baseName, isInFolder, parentFolder, type FileTree } from '../file-tree.ts';
import { listLinkTargets } from '../path-references.ts';
import { findSkillPath, listSkillFiles, readSkillText, resolveSkillLink, type SkillFile } from '../skill-files.ts';

/** A skill's body, or one of its Markdown files. `firstLine` is absent if its position is unknown. */
interface MarkdownFile {
  path: string;
  text: string;
  firstLine?: number;
  isBody: boolean;
}

interface MarkdownReference {
  path: string;
  /** Zero-based. */
  line: number;
  /** A `mention` is a path in backticks, which is how most skills refer to their files. */
  kind: 'link' | 'mention';
}

type LinkContext = { tree: FileTree; skill: Skill; files: readonly SkillFile[] };

/** The folders where skills usually keep their files. Other paths in backticks mostly refer to the user's project. */
const SKILL_PATH = /^(?:\.\/)?(?:resources|references|assets)\/|(?:^|\/)_shared\/|^\.\.\/.*\.md$/;

const MENTION_MESSAGE =
  "looks like one of the skill's files, and is not among them. This is a guess from the backticks: ignore it if the path is only an example.";

/** A broken link is an error in a body, and a warning in a resource, which may be a template. */
export function checkSkillLinks(tree: FileTree, catalog: Catalog, bodyLines: Map<string, number>): Diagnostic[] {
  const parser = new MarkdownIt({ html: true });
  const checked = new Set<string>();
  return [...catalog.skills.values()].flatMap((skill) => {
    const context = { tree, skill, files: listSkillFiles(catalog, skill) };
    const resources = listMarkdownFiles(catalog, context, checked);
    const body = { path: skill.source, text: readCatalogText(catalog, skill.body), firstLine: bodyLines.get(skill.id) };
    return [{ ...body, isBody: true }, ...resources].flatMap((source) =>
      dedupeReferences(findReferences(parser, source.text)).flatMap((found) => checkReference(found, source, context)),
    );
  });
}

/** Keeps the first link to each path, or the first mention if nothing links to it. */
function dedupeReferences(references: readonly MarkdownReference[]): MarkdownReference[] {
  const byPath = groupBy(references, ({ path }) => path);
  return Array.from(byPath.values(), (group) => group.find(({ kind }) => kind === 'link') ?? group[0]);
}

/** Returns the skill's own Markdown files, and the shared ones that are not yet in `checked`. */
function listMarkdownFiles(catalog: Catalog, { skill, files }: LinkContext, checked: Set<string>): MarkdownFile[] {
  const own = new Set(skill.files);
  return files.flatMap((file) => {
    const { path, ref } = file;
    const belongsToSkill = own.has(path) || (skill.sharedFolder !== undefined && isInFolder(path, skill.sharedFolder));
    if (!belongsToSkill || !/\.md$/i.test(path) || ref.digest === skill.body.digest || checked.has(path)) return [];
    checked.add(path);
    return [{ path, text: readSkillText(catalog, file) ?? '', firstLine: 1, isBody: false }];
  });
}

function checkReference({ path, line, kind }: MarkdownReference, source: MarkdownFile, at: LinkContext): Diagnostic[] {
  const { tree, skill, files } = at;
  // A shared file refers to files that any skill may have, so its paths are not checked against this skill.
  const isShared = !source.isBody && !skill.files.includes(source.path);
  const resolves = (): boolean => resolveSkillLink(skill, files, path).length > 0;
  if (kind === 'mention' && (isShared || !SKILL_PATH.test(path) || resolves())) return [];
  if (/^(?:\.\/)?(?:\.\w+\/)?skills\//.test(path) && resolves()) return [];
  const targets = listLinkTargets(path, source.path, skill.folder ?? parentFolder(source.path));
  if (targets.some((target) => findSkillPath(files, target))) return [];
  const exists = targets.some((target) => !target.startsWith('..') && tree.exists(target));
  if (exists && isShared) return [];

  const location = { path: source.path, line: source.firstLine === undefined ? undefined : source.firstLine + line };
  const typed = unescape(path);
  const siblings = files.filter((file) => parentFolder(file.path) === parentFolder(targets[0] ?? ''));
  const names = siblings.map((file) => baseName(file.path));
  const hint = exists ? '' : didYouMean(baseName(typed), names);
  const message = `"${typed}" ${kind === 'mention' ? MENTION_MESSAGE : explainBrokenLink(exists, targets)}${hint}`;
  return [kind === 'link' && source.isBody ? errorAt(location, message) : warningAt(location, message)];
}

function explainBrokenLink(exists: boolean, targets: readonly string[]): string {
  if (exists) return 'is not among the files that this skill can read. Link to a file in its folder, or by a ../ path.';
  if (targets.every((target) => target.startsWith('..'))) return 'is outside the catalog. Move the file in.';
  return 'leads to no file. Add the file, or correct the path.';
}

/** Matches a URL, an absolute path, an anchor or a template placeholder. */
const NOT_A_FILE = /^(?:[a-z][a-z\d+.-]*:|[/#~]|$)|[{}$<>*]|%7B|%3C/i;

const FILE_PATH = /^(?:[\w.-]+\/)+[\w.-]+\.\w{1,5}$/;

/** Words that introduce an example. Paths later in the same sentence are not references. */
const EXAMPLE = /\b(?:e\.g\.|for (?:example|instance)|examples?\W{0,2}:|such as)/i;

/** Paths in code blocks are treated as examples and skipped. */
function findReferences(parser: MarkdownIt, markdown: string): MarkdownReference[] {
  const references: MarkdownReference[] = [];
  let line = 0;
  for (const block of parser.parse(markdown, {})) {
    // A table cell has no line number, so it uses its row's.
    line = block.map?.[0] ?? line;
    let isExample = false;
    for (const token of block.children ?? []) {
      if (token.type === 'text') {
        const sentences = token.content.split(/(?<!e\.g)\.(?:\s|$)/i);
        isExample = EXAMPLE.test(sentences.at(-1) ?? '') || (isExample && sentences.length === 1);
      }
      if (token.type === 'softbreak' || token.type === 'hardbreak') line += 1;
      const target = token.attrGet('href') ?? token.attrGet('src');
      if (target !== null && !NOT_A_FILE.test(target)) {
        references.push({ path: target.replace(/[#?].*/, ''), line, kind: 'link' });
      } else if (token.type === 'code_inline' && !isExample && FILE_PATH.test(token.content)) {
        references.push({ path: token.content, line, kind: 'mention' });
      }
    }
  }
  return references;
}
