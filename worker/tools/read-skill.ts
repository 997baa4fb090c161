import { posix } from 'node:path';
import { z } from 'zod';
import type { Catalog, Skill } from '../../core/catalog/catalog.ts';
import {
  findSkillPath,
  isBodyFile,
  listSkillFiles,
  listSkillResources,
  readSkillTextForModel,
  resolveSkillLink,
  toSkillRelativePath,
  type SkillPathMatch,
} from '../../core/catalog/skill-files.ts';
import type { Environment } from '../../core/environment.ts';
import { formatBytes } from '../../core/limits.ts';
import { paginate } from '../../core/prompt/budget.ts';
import { formatFileList } from '../../core/prompt/resources.ts';
import { renderSkillBody } from '../../core/prompt/skills.ts';
import type { ToolCall } from '../../core/run/transcript.ts';
import { didYouMean, formatCount, truncate } from '../../core/text.ts';
import { positiveIntegerInput, type Tool, type ToolOutput } from './tool.ts';

// Models send null for omitted fields, and numbers in quotes.
const pageInput = positiveIntegerInput.nullish();
const requestSchema = z.strictObject({ id: z.string(), path: z.string().nullish(), page: pageInput });

const LIST_CHARS = 2000;

type SkillText = { skill: Skill; text: string };

type ReadableSkills = { catalog: Catalog; readable: readonly Skill[]; env: Environment };

/**
 * Creates the tool that reads the offered skills from the catalog. A model's path never reaches a file system. `onRead`
 * is called for each successful read. A small `contextWindow` makes the pages smaller.
 */
export function createReadSkillTool(
  catalog: Catalog,
  readable: readonly Skill[],
  env: Environment,
  onRead: (skill: Skill) => void,
  contextWindow?: number,
): Tool {
  const answer = (input: unknown): ToolOutput => {
    const request = requestSchema.safeParse(input);
    if (!request.success) {
      const usage = 'Call it as {"id": "SKILL"}, and add "path" for a file and "page" to read on.';
      return toolError(`${z.prettifyError(request.error)}\n${usage} ${describeReadable(readable)}`);
    }
    const { id, path } = request.data;
    const opened = readSkillPath({ catalog, readable, env }, id, path ?? '');
    if (typeof opened === 'string') return toolError(opened);

    const page = request.data.page ?? 1;
    const pages = paginate(opened.text, contextWindow);
    const text = pages[page - 1];
    if (text === undefined)
      return toolError(`There is no page ${page}: this has ${formatCount(pages.length, 'page')}.`);
    onRead(opened.skill);
    if (pages.length === 1) return { text };
    const next = JSON.stringify({ id, path: path || undefined, page: page + 1 });
    const continuation = page < pages.length ? ` To read on, call read_skill with ${next}.` : '';
    return { text: `${text}\n[Page ${page} of ${pages.length}.${continuation}]` };
  };

  return {
    name: 'read_skill',
    description: "Loads a skill's instructions and lists its files. With path, reads one of its files or folders.",
    inputSchema: {
      type: 'object',
      properties: {
        id: { type: 'string', description: "The skill's name" },
        path: { type: 'string', description: 'As the skill writes it, such as resources/examples.md' },
        page: { type: 'integer', description: 'For long texts, from 1' },
      },
      required: ['id'],
      additionalProperties: false,
    },
    call: async (input) => answer(input),
  };
}

/** Returns the id of the skill whose instructions the call requests, if any. */
export function getRequestedSkill({ name, input }: ToolCall): string | undefined {
  const request = name === 'read_skill' ? requestSchema.safeParse(input).data : undefined;
  return request && meansBody(request.path ?? '') ? request.id : undefined;
}

const meansBody = (path: string): boolean => path.trim() === '' || path.toLowerCase() === 'skill.md';

const toolError = (text: string): ToolOutput => ({ text, isError: true });

function describeReadable(readable: readonly Skill[]): string {
  return `You can read these skills: ${readable.map(({ id }) => id).join(', ')}.`;
}

/** Returns the requested text, or an error message that lists what can be read. */
function readSkillPath(skills: ReadableSkills, id: string, path: string): SkillText | string {
  const { catalog, readable } = skills;
  const skill = readable.find((candidate) => candidate.id === id);
  if (!skill) {
    const ids = readable.map((candidate) => candidate.id);
    return `The skill ${quote(id)} is not offered for reading.${didYouMean(id, ids)} ${describeReadable(readable)}`;
  }
  if (meansBody(path)) return readBody(skills, skill);

  const own = listSkillFiles(catalog, skill);
  const matches = resolveSkillLink(skill, own, path);
  const [match, ...more] = matches;
  if (!match) {
    const sibling = readFromSibling(skills, skill, path);
    if (sibling) return sibling;
    const names = own.map(({ name }) => name);
    const files = describeFiles(catalog, skill) || 'It has no files: leave out the path to read its instructions.';
    return `The skill "${id}" has no ${quote(path)}.${didYouMean(truncate(path, 200), names)}\n${files}`;
  }
  if (more.length > 0) {
    const names = matches.map((one) => toSkillRelativePath(skill, one.kind === 'file' ? one.file.path : one.path));
    return `${quote(path)} could mean several things. Ask for one of: ${truncate(names.join(', '), LIST_CHARS)}`;
  }
  return readMatch(skills, skill, match);
}

/** Resolves a relative path that leads into another offered skill. A bare file name never matches there. */
function readFromSibling(skills: ReadableSkills, skill: Skill, path: string): SkillText | string | undefined {
  const target = posix.join(skill.folder ?? '', path.replace(/#.*/s, ''));
  const owner = findOwner(skills, skill, target);
  const found = owner && findSkillPath(listSkillFiles(skills.catalog, owner), target);
  return found && readMatch(skills, owner, found);
}

/** Finds the offered skill, in the same library as `skill`, that owns the file at this path. */
function findOwner({ readable }: ReadableSkills, skill: Skill, path: string): Skill | undefined {
  return readable.find(({ library, files }) => library === skill.library && files.includes(path));
}

function readMatch(skills: ReadableSkills, skill: Skill, found: SkillPathMatch): SkillText | string {
  if (found.kind === 'folder') {
    const lines = found.files.map(({ name, ref }) => `${name} (${formatBytes(ref.bytes)})`);
    return { skill, text: lines.join('\n') };
  }
  const { file } = found;
  if (isBodyFile(skill, file)) {
    const owner = findOwner(skills, skill, file.path);
    if (owner) return readBody(skills, owner);
    return `${file.name} is another skill, which is not offered for reading. ${describeReadable(skills.readable)}`;
  }
  const text = readSkillTextForModel(skills.catalog, skill, file);
  if (text !== undefined) return { skill, text: text || `${file.name} is empty.` };
  const kind = file.ref.executable ? 'an executable binary file' : 'a binary file';
  const facts = `${formatBytes(file.ref.bytes)} (${formatCount(file.ref.bytes, 'byte')}), SHA-256 ${file.ref.digest}`;
  return { skill, text: `${file.name} is ${kind}, or is not in UTF-8, and can't be shown: ${facts}.` };
}

function readBody({ catalog, env }: ReadableSkills, skill: Skill): SkillText {
  const body = renderSkillBody(catalog, skill, env).text || `The skill "${skill.id}" has no instructions.`;
  return { skill, text: [body, describeFiles(catalog, skill)].filter(Boolean).join('\n\n---\n') };
}

function describeFiles(catalog: Catalog, skill: Skill): string {
  const names = listSkillResources(catalog, skill).map(({ name }) => name);
  if (names.length === 0) return '';
  const isOutside = (name: string): boolean => name.startsWith('../');
  const groups = [names.filter((name) => !isOutside(name)), names.filter(isOutside)];
  const lines = groups.flatMap((group) => formatFileList(group, LIST_CHARS / 2));
  return ['Its files, by folder. Give read_skill a file or a folder as path:', ...lines].join('\n');
}

const quote = (text: string): string => JSON.stringify(truncate(text, 200));
