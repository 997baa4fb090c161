import MarkdownIt from 'markdown-it';
import { listFileRefs, readCatalogText, type Catalog, type Skill } from '../../core/catalog/catalog.ts';
import { joinFolder, type FileTree } from '../../core/catalog/file-tree.ts';
import { lintTree } from '../../core/catalog/lint/lint.ts';
import { ContentStore } from '../../core/catalog/load/content-store.ts';
import { walkFolder } from '../../core/catalog/load/folder.ts';
import { splitMarkdown } from '../../core/catalog/load/frontmatter.ts';
import { findDefinitions, loadCatalogTree, type CatalogDefinitions } from '../../core/catalog/load/load.ts';
import { sumBy } from '../../core/collections.ts';
import { distinctIds } from '../../core/feedback/scores.ts';
import { formatDiagnostic, InputError, isErrorDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { SKILL_CHARS } from '../../core/prompt/budget.ts';
import { countCodePoints } from '../../core/prompt/tokens.ts';
import { PendingEdits } from './pending-edits.ts';
import type { CatalogProposal } from './proposals.ts';
import { readYamlField, setYamlField, type YamlEntryField } from './yaml-edit.ts';

export interface PlacedProposal extends CatalogProposal {
  /** The file that receives the line, relative to the catalog. Absent if the catalog has no place for it. */
  file?: string;
}

export interface CatalogPatch {
  /** Empty if there is nothing to change. */
  text: string;
  /** The folder that the patch's paths are relative to. */
  base: string;
  /** The proposals that the catalog does not have yet. */
  proposals: PlacedProposal[];
  /** The number of proposals that the catalog already has. */
  applied: number;
  warnings: string[];
}

type PatchContext = { definitions: CatalogDefinitions; edits: PendingEdits };

/** Builds a patch that adds the proposals to a catalog folder. Throws an `InputError` for an invalid folder. */
export function buildCatalogPatch(dir: string, all: readonly CatalogProposal[]): CatalogPatch {
  const tree = walkFolder(dir);
  const catalog = loadCatalogTree(tree);
  const definitions = findDefinitions(tree, new ContentStore(tree));
  const edits = new PendingEdits(dir, tree);
  const warnings = catalog.problems.filter(isErrorDiagnostic).map(formatDiagnostic);

  const place = (proposal: CatalogProposal): PlacedProposal => {
    const errors = new Set<string>();
    for (const target of listPatchTargets(proposal, catalog, edits)) {
      try {
        const file = writeProposal(proposal, target, { definitions, edits });
        for (const message of errors) warnings.push(`${message} The line ${proposal.id} goes to ${file} instead.`);
        return { ...proposal, file };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        errors.add(error.message);
      }
    }
    const why = [...errors].join(' ') || describeMissingTargets(proposal, dir);
    warnings.push(`the line ${proposal.id}, from run ${proposal.run}, is not in the patch: ${why} Add it by hand.`);
    return proposal;
  };
  const proposals = filterUnapplied(catalog, all).map(place);
  const text = edits.patch();
  if (text !== '') warnings.push(...findNewProblems(tree, catalog, edits.tree()));
  return { text, base: edits.base, proposals, applied: all.length - proposals.length, warnings };
}

/** Recognizes an applied proposal by its tag anywhere in the catalog, or else by its text. */
function filterUnapplied(catalog: Catalog, proposals: readonly CatalogProposal[]): CatalogProposal[] {
  const readTexts = (skills: readonly string[], agents: readonly string[]): string[] => {
    const found = skills.flatMap((id) => catalog.skills.get(id) ?? []);
    const files = new Map(Array.from(listFileRefs(catalog, found), (file) => [file.digest, file]));
    const backstories = agents.flatMap((id) => catalog.agents.get(id)?.backstory ?? []);
    return [...Array.from(files.values(), (file) => readCatalogText(catalog, file)), ...backstories];
  };
  const tags = new Set(readTexts([...catalog.skills.keys()], [...catalog.agents.keys()]).flatMap(findRetroTags));
  return proposals.filter(({ id, text, subject: { attached, read, agent }, reviewer }) => {
    const endsLine = (content: string): boolean =>
      content.split(/\r\n?|\n/).some((line) => line.endsWith(escapeProposalText(text)));
    return !tags.has(id) && !readTexts([...attached, ...read], distinctIds([reviewer ?? agent])).some(endsLine);
  });
}

function describeMissingTargets({ step, subject, reviewer = subject.agent }: CatalogProposal, dir: string): string {
  const wanted = [...subject.attached, ...subject.read].map((id) => `the skill "${id}"`);
  if (reviewer !== undefined) wanted.push(`the agent "${reviewer}"`);
  return wanted.length > 0 ? `${dir} lacks ${wanted.join(' and ')}.` : `step "${step}" has no skill and no agent.`;
}

/** Returns the lint diagnostics that the patch would introduce, ignoring changes in sizes and line numbers. */
function findNewProblems(tree: FileTree, catalog: Catalog, patched: FileTree): string[] {
  const toKey = ({ path, message }: Diagnostic): string => `${path} ${message.replaceAll(/[\d,]+/g, '')}`;
  const known = new Set(lintTree(tree, catalog).problems.map(toKey));
  const added = lintTree(patched, loadCatalogTree(patched)).problems.filter((problem) => !known.has(toKey(problem)));
  return added.map((problem) => `with the patch, ${formatDiagnostic(problem)}`);
}

/** A place in the catalog where a proposal can be written. */
type PatchTarget =
  { kind: 'file'; path: string } | { kind: 'body'; skill: Skill } | { kind: 'backstory'; agent: string };

const LESSONS = 'lessons-learned.md';
const CHECKLIST = 'checklist.md';

/** An allowance for the headings and escapes that are added to each text in a prompt. */
const MARGIN = 300;

/** Returns the targets from which the proposal would reach the intended agent's prompt, best first. */
function listPatchTargets(proposal: CatalogProposal, catalog: Catalog, edits: PendingEdits): PatchTarget[] {
  const { kind, subject, reviewer = subject.agent } = proposal;
  const known = (ids: readonly string[]): Skill[] => ids.flatMap((id) => catalog.skills.get(id) ?? []);
  const attached = known(subject.attached);
  const files = (paths: (string | false | undefined)[]): PatchTarget[] =>
    paths.flatMap((path) => (path ? { kind: 'file', path } : []));
  const bodies = [...attached, ...known(subject.read)].map((skill): PatchTarget => ({ kind: 'body', skill }));
  const backstory: PatchTarget[] =
    reviewer && catalog.agents.has(reviewer) ? [{ kind: 'backstory', agent: reviewer }] : [];

  if (kind === 'lesson') {
    const [first] = attached;
    const file = first && fitsInPrompt(proposal, attached, edits) && findLessonsFile(first, edits);
    return [...files([file]), ...bodies, ...backstory];
  }
  const common = attached
    .map(({ sharedFolder }) => kind === 'pattern' && sharedFolder && `${sharedFolder}/core/common-checklist.md`)
    .filter((path) => path && edits.has(path));
  const checklists = files([...common, ...attached.map((skill) => findExistingFile(skill, CHECKLIST, edits))]);
  if (reviewer === subject.agent) return [...checklists, ...bodies, ...backstory];
  // A step's `reviewer` gets the checklists of that step's skills, but never their bodies.
  const newChecklists = files(attached.map((skill) => chooseNewFilePath(skill, CHECKLIST)));
  return [...checklists, ...newChecklists, ...backstory, ...bodies];
}

/** A lessons file is created only for a skill that already has a `resources/` folder. */
function findLessonsFile(skill: Skill, edits: PendingEdits): string | false | undefined {
  return findExistingFile(skill, LESSONS, edits) ?? (hasResources(skill) && chooseNewFilePath(skill, LESSONS));
}

/** A resource file is loaded only if it fits whole after all the bodies. */
function fitsInPrompt({ text }: CatalogProposal, attached: readonly Skill[], edits: PendingEdits): boolean {
  const size = sumBy(attached, (skill) => {
    const lessons = findExistingFile(skill, LESSONS, edits);
    return skill.body.bytes + (lessons === undefined ? 0 : edits.size(lessons)) + MARGIN;
  });
  return size + text.length <= SKILL_CHARS.defaultValue;
}

function findExistingFile({ folder }: Skill, name: string, edits: PendingEdits): string | undefined {
  if (folder === undefined) return undefined;
  return [joinFolder(folder, `resources/${name}`), joinFolder(folder, name)].find((path) => edits.has(path));
}

function chooseNewFilePath(skill: Skill, name: string): string | undefined {
  if (skill.folder === undefined) return undefined;
  return joinFolder(skill.folder, hasResources(skill) ? `resources/${name}` : name);
}

function hasResources({ folder = '', files }: Skill): boolean {
  return files.some((path) => path.startsWith(joinFolder(folder, 'resources/')));
}

/** Returns the edited file's path. Throws an `InputError` if the target can't be edited. */
function writeProposal(proposal: CatalogProposal, target: PatchTarget, { definitions, edits }: PatchContext): string {
  switch (target.kind) {
    case 'file':
      edits.write(target.path, insertProposal(edits.read(target.path), proposal, 'end'));
      return target.path;
    case 'body':
      return writeInBody(proposal, target.skill, { definitions, edits });
    case 'backstory': {
      const path = definitions.agents.find(({ entry }) => entry.id === target.agent)?.path ?? '';
      const field: YamlEntryField = { entry: { kind: 'agent', id: target.agent }, key: 'backstory' };
      setField(edits, path, field, insertProposal(readTextField(edits, path, field), proposal, 'end'));
      return path;
    }
  }
}

/** A body that gets truncated takes the line at its start. `inject.max_chars` is raised so that nothing is lost. */
function writeInBody(proposal: CatalogProposal, skill: Skill, { definitions, edits }: PatchContext): string {
  const { id, source, inject } = skill;
  const bodyPath = definitions.parsedSkills.find((each) => each.skill.id === id && each.path === source)?.bodyPath;
  const entry = { kind: 'skill', id } as const;
  const inline: YamlEntryField = { entry, within: 'content', key: 'body' };
  const { head, body } =
    bodyPath === undefined ? { body: readTextField(edits, source, inline) } : splitBody(edits, bodyPath);

  const limit: YamlEntryField = { entry, within: 'inject', key: 'max_chars' };
  const maxChars = inject.maxChars === undefined ? Infinity : readCurrentLimit(edits, source, limit, inject.maxChars);
  const countChars = (text: string): number => countCodePoints(text.trim());
  const atEnd = insertProposal(body, proposal, 'end');
  const isCut = countChars(body) > maxChars || countChars(`${inject.heading}\n\n${atEnd}`) > SKILL_CHARS.defaultValue;
  const edited = isCut ? insertProposal(body, proposal, 'start') : atEnd;

  if (countChars(edited) > maxChars) setField(edits, source, limit, maxChars + countChars(edited) - countChars(body));
  if (bodyPath === undefined) setField(edits, source, inline, edited);
  else edits.write(bodyPath, head + edited);
  return bodyPath ?? source;
}

/** Returns `loaded`, unless an earlier proposal has already raised the limit. */
function readCurrentLimit(edits: PendingEdits, path: string, field: YamlEntryField, loaded: number): number {
  const written = readYamlField(edits.read(path), field);
  return typeof written === 'number' ? Math.max(written, loaded) : loaded;
}

/** Splits the file's text at the end of its frontmatter. */
function splitBody(edits: PendingEdits, path: string): { head: string; body: string } {
  const text = edits.read(path);
  const { body } = splitMarkdown(text);
  if (body === '') return { head: text.trim() && `${text.trimEnd()}\n\n`, body };
  const start = text.trimEnd().length - body.length;
  return { head: text.slice(0, start), body: text.slice(start) };
}

function readTextField(edits: PendingEdits, path: string, field: YamlEntryField): string {
  const value = readYamlField(edits.read(path), field);
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function setField(edits: PendingEdits, path: string, field: YamlEntryField, value: string | number): void {
  const edited = setYamlField(edits.read(path), field, value);
  if (edited !== undefined) return edits.write(path, edited);
  const name = [field.within, field.key].filter(Boolean).join('.');
  throw InputError.at(path, `${name} of "${field.entry.id}" can't be edited in place.`);
}

const TAG = /\(retro ([0-9a-f]{8})\)/g;

/** Matches Markdown links, code and HTML, `../` paths, and `{name}` or `${NAME}` placeholders. */
const SPECIAL_SYNTAX = /[\\`<[\]]|&(?=#?\w+;)|(?<=\.\.)\/|\{(?=[\p{L}\p{N}_.-]+\})|(?<=\{[\p{L}\p{N}_.-]+)\}/gu;

export function escapeProposalText(text: string): string {
  return text.replaceAll(SPECIAL_SYNTAX, String.raw`\$&`);
}

/** Returns the ids of the proposals in a text. The tag survives rewording. */
function findRetroTags(text: string): string[] {
  return Array.from(text.matchAll(TAG), ([, id = '']) => id);
}

/** Appends the proposal to the list under its heading, and adds the heading if it is missing. */
function insertProposal(text: string, { id, kind, text: words }: CatalogProposal, at: 'start' | 'end'): string {
  const [heading, bullet] =
    kind === 'lesson' ? ['## Lessons from past runs', '-'] : ['## Checks from past reviews', '- [ ]'];
  const item = `${bullet} ${escapeProposalText(words)} (retro ${id})`;
  const lines = text.split('\n');
  const list = findListUnder(heading, text);
  // At the start, an existing heading is used only if it is on the first line.
  if (list && (at === 'end' || list.heading === 0)) {
    const last = lines.slice(0, list.end).findLastIndex((line) => line.trim() !== '');
    return lines.toSpliced(last + 1, 0, item, ...(last === lines.length - 1 ? [''] : [])).join('\n');
  }
  const section = `${heading}\n\n${item}\n`;
  if (text.trim() === '') return section;
  if (at === 'start') return `${section}\n${/^#{1,2} /.test(text) ? '' : '## Instructions\n\n'}${text}`;
  return `${text}${text.endsWith('\n\n') ? '' : text.endsWith('\n') ? '\n' : '\n\n'}${section}`;
}

/** Returns the zero-based lines of the first such heading that a list follows, and of the list's end. */
function findListUnder(heading: string, text: string): { heading: number; end: number } | undefined {
  const lines = text.split('\n');
  const blocks = new MarkdownIt()
    .parse(text, {})
    .flatMap(({ type, level, map }) => (level === 0 && map ? { type, start: map[0], end: map[1] } : []));
  for (const [index, { type, start }] of blocks.entries()) {
    const next = blocks[index + 1];
    const isMatch = type === 'heading_open' && lines[start]?.trim() === heading && next?.type === 'bullet_list_open';
    if (isMatch) return { heading: start, end: next.end };
  }
  return undefined;
}
