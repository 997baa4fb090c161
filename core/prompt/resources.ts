import { posix } from 'node:path';
import { stem } from 'porter2';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import {
  findSkillPath,
  listSkillResources,
  readSkillText,
  readSkillTextForModel,
  resolveSkillLink,
  type SkillFile,
  type SkillPathMatch,
} from '../catalog/skill-files.ts';
import { groupBy, sumBy } from '../collections.ts';
import { compareText, formatCount } from '../text.ts';
import type { SkillTextBuffer } from './budget.ts';
import type { PromptReport, SkillAccess } from './input.ts';
import { resourceRules, TASK_TYPE, type ResourceRule, type StepSituation } from './rules.ts';
import { countCodePoints } from './tokens.ts';

export interface SkillResource {
  skill: Skill;
  file: SkillFile;
  why: string;
  /** If true, the file is not loaded. The prompt only asks the model to read it before finishing. */
  later: boolean;
}

/** Returns the files that the rules select, in rule order and without duplicates. */
export function selectResources(
  catalog: Catalog,
  skills: readonly Skill[],
  situation: StepSituation,
  table: readonly ResourceRule[] = resourceRules,
): SkillResource[] {
  const owners = skills.map((skill) => ({
    skill,
    files: listSkillResources(catalog, skill).filter(({ name }) => !name.split('/').includes('variants')),
  }));
  const chosen = new Map<string, SkillResource>();
  for (const rule of table) {
    const reason = rule.when(situation);
    if (reason === false) continue;
    const later = rule.laterIf?.(situation) ?? false;
    for (const { skill, files } of owners) {
      for (const { file, detail } of findRuleFiles(rule, { catalog, skill, files }, situation)) {
        const resource = { skill, file, later, why: reason + detail };
        const earlier = chosen.get(resourceKey(resource));
        if (!earlier || (earlier.later && !later)) chosen.set(resourceKey(resource), resource);
      }
    }
  }
  return [...chosen.values()];
}

/** The key is the same for every skill that shares the file. */
export function resourceKey({ skill, file }: Pick<SkillResource, 'skill' | 'file'>): string {
  return `${skill.library}\n${file.path}`;
}

function findRuleFiles(
  rule: ResourceRule,
  { catalog, skill, files }: { catalog: Catalog; skill: Skill; files: readonly SkillFile[] },
  situation: StepSituation,
): { file: SkillFile; detail: string }[] {
  const at = (path: string): SkillFile[] =>
    listCandidatePaths(skill, path).flatMap((place) => flattenMatch(findSkillPath(files, place)));
  const paths = typeof rule.files === 'function' ? rule.files(situation) : rule.files;
  if (paths !== TASK_TYPE) return paths.flatMap(at).map((file) => ({ file, detail: '' }));

  const [map] = at('_shared/core/context-loading.md');
  const links = findLinksForTask((map && readSkillText(catalog, map)) ?? '', skill.id, situation.task);
  return links.flatMap(({ link, type }) => {
    const [found, ambiguous] = resolveSkillLink(skill, files, link);
    return ambiguous ? [] : flattenMatch(found).map((file) => ({ file, detail: ` of the type "${type}"` }));
  });
}

function listCandidatePaths({ folder = '', sharedFolder }: Skill, path: string): string[] {
  if (!path.startsWith('_shared/')) return [posix.join(folder, 'resources', path), posix.join(folder, path)];
  return sharedFolder === undefined ? [] : [posix.join(sharedFolder, path.slice('_shared/'.length))];
}

function flattenMatch(found: SkillPathMatch | undefined): SkillFile[] {
  if (!found) return [];
  return found.kind === 'file' ? [found.file] : found.files;
}

const MAX_NAME_LIST_CHARS = 400;

/** Adds each file that fits whole to the buffer. Returns prompt lines that tell the model to read the others. */
export function loadResources(
  catalog: Catalog,
  resources: readonly SkillResource[],
  buffer: SkillTextBuffer,
  report: PromptReport,
): string[] {
  const overflow: (SkillResource & { limit: string })[] = [];
  for (const resource of resources) {
    const { skill, file, why, later } = resource;
    const entry = { skill: skill.id, path: file.name };
    const text = readSkillTextForModel(catalog, skill, file)?.trim();
    if (text === undefined) {
      report.warnings.push(`${file.name} of skill "${skill.id}" is left out: it is not UTF-8 text.`);
      report.loaded.push({ ...entry, why: `${why}; it is not UTF-8 text`, chars: 0, state: 'left out' });
      continue;
    }
    const chars = countCodePoints(text);
    const block = `## ${skill.id}: ${file.name}\n\n${text}`;
    const limit = buffer.findExceededLimit(block);
    if (later) {
      report.loaded.push({ ...entry, why: `${why}; to be read before finishing`, chars, state: 'named' });
    } else if (limit === undefined) {
      buffer.add(block);
      report.loaded.push({ ...entry, why, chars, state: 'whole' });
    } else {
      overflow.push({ ...resource, limit });
      report.loaded.push({ ...entry, why: `${why}; no room within ${limit}`, chars, state: 'named' });
    }
  }

  return [...new Set(resources.map(({ skill }) => skill))].flatMap((skill) => {
    const now = overflow.filter((resource) => resource.skill === skill);
    const later = resources.filter((resource) => resource.skill === skill && resource.later);
    const base = report.access.formatBase(skill);
    const lines: string[] = [];
    if (now[0]) {
      const files = `${formatCount(now.length, 'file')} of skill "${skill.id}", named ${report.access.purpose}`;
      report.warnings.push(`${now[0].limit} leaves no room for ${files}: ${formatNames(now)}.`);
      lines.push(`- Read now, from ${base}: ${formatNames(now)}`);
    }
    if (later.length > 0) lines.push(`- Read before you finish, from ${base}: ${formatNames(later)}`);
    return lines;
  });
}

/** Prefers full paths, which a model can copy, unless there are too many, as with a large `examples/`. */
function formatNames(resources: readonly SkillResource[]): string {
  const names = resources.map(({ file }) => file.name);
  const whole = names.join(', ');
  return whole.length <= MAX_NAME_LIST_CHARS ? whole : formatFileList(names, MAX_NAME_LIST_CHARS).join('; ');
}

/** Formats the block that tells a model what else it can read. Empty if there is nothing. */
export function formatPointerBlock({ howToLoad }: SkillAccess, lines: readonly string[]): string {
  return lines.length > 0 ? `## More to load ${howToLoad}\n\n${lines.join('\n')}` : '';
}

/** Lists names as `folder/: a, b` in about `max` characters. Long lines become counts, then the last are dropped. */
export function formatFileList(names: readonly string[], max: number): string[] {
  const folders = [...groupBy(names.toSorted(), (name) => `${posix.dirname(name)}/`)];
  const lines = folders
    .sort(([a], [b]) => compareText(a, b))
    .map(([folder, files]) => ({
      text: `${folder}: ${files.map((name) => posix.basename(name)).join(', ')}`,
      short: `${folder}: ${formatCount(files.length, 'file')}`,
    }));
  let size = sumBy(lines, ({ text }) => text.length);
  for (const line of lines.toSorted((a, b) => b.text.length - a.text.length)) {
    if (size <= max) break;
    if (line.short.length >= line.text.length) continue;
    size -= line.text.length - line.short.length;
    line.text = line.short;
  }
  const shown = lines.map(({ text }) => text);
  while (size > max && shown.length > 1) size -= shown.pop()?.length ?? 0;
  const dropped = lines.length - shown.length;
  return dropped > 0 ? [...shown, `and ${formatCount(dropped, 'more folder')}`] : shown;
}

/** One row of a library's table that maps task types to files. */
interface TaskTypeRow {
  type: string;
  links: string[];
  /** The word stems that indicate this task type. */
  cues: Set<string>;
}

/** Words that say nothing about a task's type. */
const STOP_WORDS = (
  'a an and the for of to in on or only via new section shared style ' +
  'creation implementation setup generation management feature existing code test common rules template templates examples'
).split(' ');

/** Maps words in such tables to the words that users type for them. */
const SYNONYMS: Readonly<Record<string, string>> = {
  authentication: 'auth login oauth signup',
  db: 'database sql',
  performance: 'perf slow faster latency',
  accessibility: 'a11y accessible wcag',
  styling: 'css style theme',
  api: 'endpoint',
  security: 'secure vulnerability xss csrf',
  infrastructure: 'infra terraform',
};

const splitWords = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const isStopWord = (word: string): boolean => word.length < 2 || STOP_WORDS.includes(word);

/**
 * Returns the links that `context-loading.md` lists for this skill and task. The file is prose written for a model, so
 * only table rows with a file name, under a heading that names the skill, are read.
 */
function findLinksForTask(map: string, skillId: string, task: string): { link: string; type: string }[] {
  const rows = parseSkillRows(map, skillId);
  if (rows.length === 0) return [];
  const typed = new Set(splitWords(task).map((word) => stem(word)));
  for (const [word, others] of Object.entries(SYNONYMS)) {
    if (others.split(' ').some((other) => typed.has(stem(other)))) typed.add(stem(word));
  }
  const hits = (row: TaskTypeRow): string[] => [...row.cues].filter((cue) => typed.has(cue));
  const isUnique = (cue: string): boolean => rows.filter((row) => row.cues.has(cue)).length === 1;

  const singledOut = rows.filter((row) => hits(row).some(isUnique));
  if (singledOut.length > 0) return singledOut.flatMap(({ type, links }) => links.map((link) => ({ link, type })));

  // Only words that several rows share matched, such as "bug". Load the files that those rows have in common.
  const alike = rows.filter((row) => hits(row).length > 0);
  const agreed = alike[0]?.links.filter((link) => alike.every((row) => row.links.includes(link))) ?? [];
  return agreed.map((link) => ({ link, type: alike.map((row) => row.type).join('" or "') }));
}

function parseSkillRows(map: string, skillId: string): TaskTypeRow[] {
  const rows: TaskTypeRow[] = [];
  let isSkillSection = false;
  for (const line of map.split('\n')) {
    if (line.startsWith('#')) isSkillSection = namesSkill(line, skillId);
    if (!isSkillSection || !line.includes('|')) continue;
    const [type = '', ...cells] = line.trim().replace(/^\|/, '').split('|');
    const files = cells.join(' ');
    const links = files.split(/[\s+,;`*()[\]]+/).filter((word) => /\w\.[a-z]\w{0,5}$/i.test(word));
    if (links.length === 0) continue;
    const words = splitWords(`${type} ${files.replaceAll(/(?<![\w./-])[\w./-]*\/|\.[a-z]\w*/gi, ' ')}`);
    const cues = new Set(words.filter((word) => !isStopWord(word)).map((word) => stem(word)));
    rows.push({ type: type.trim(), links: [...new Set(links)], cues });
  }
  return rows;
}

/** Whether the heading spells out the id, whose prefix is optional: `Developer Workflow Expert`, `oma-dev-workflow`. */
function namesSkill(heading: string, skillId: string): boolean {
  const named = splitWords(heading).filter((word) => !['agent', 'expert', 'specialist', 'skill'].includes(word));
  const id = splitWords(skillId);
  const matches = (words: string[]): boolean =>
    words.length > 0 && words.length === named.length && words.every((word, at) => named[at]?.startsWith(word));
  return matches(id) || matches(id.slice(1));
}
