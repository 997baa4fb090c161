import { InputError, warningAt } from '../../parse/diagnostics.ts';
import { defaultHeading } from '../catalog.ts';
import { markNotLoaded, unwrapInputError } from '../errors.ts';
import { baseName, parentFolder, type FileTree } from '../file-tree.ts';
import type { ContentStore } from './content-store.ts';
import { idField, readLossily, type EntryResult, type ParsedSkill } from './entry.ts';
import { opensFrontmatter, parseFrontmatter, splitMarkdown } from './frontmatter.ts';

/** Parses a `SKILL.md`. Departures from the specification are tolerated here, and reported by the linter. */
export function parseSkillMd(tree: FileTree, store: ContentStore, path: string): EntryResult<ParsedSkill> {
  const source = tree.locate(path);
  try {
    const text = store.text(path);
    if (text.trim() === '') throw InputError.at(source, 'the file is empty. Write the skill, or remove it.');
    const { frontmatter, body } = splitMarkdown(text);
    if (!frontmatter && opensFrontmatter(text)) {
      throw InputError.at(source, 'its frontmatter never ends. Put a line of "---" between it and the body.');
    }
    const fields = frontmatter && parseFrontmatter(frontmatter, source).fields;
    const field = (key: string): unknown => fields?.get(key)?.value;
    const id = toText(field('name')) || inferSkillName(tree, path);
    if (!idField.safeParse(id).success) {
      throw InputError.at(source, 'its name is not one line of at most 128 characters. Shorten it.');
    }
    const skill: ParsedSkill['skill'] = {
      id,
      source,
      description: toText(field('description')),
      keywords: [],
      gates: { requiredEnv: [], requiredEnvAny: [], missingFiles: [] },
      format: 'SKILL.md',
      body: store.addText(body),
      inject: { target: 'task', heading: defaultHeading(id) },
      modelInvocable: !/^(true|yes|on|1)$/i.test(toText(field('disable-model-invocation'))),
      allowedTools: parseAllowedTools(field('allowed-tools')),
    };
    store.addAliased(skill.description.length + skill.allowedTools.join('').length - text.length);
    const location = { path: source };
    const undescribed = `the skill "${id}" has no description, so it is hard to find. Add one to its frontmatter.`;
    const problems = skill.description ? [] : [warningAt(location, undescribed)];
    return { entry: { skill, path, location, bodyPath: path }, problems };
  } catch (error) {
    const problems = unwrapInputError(error);
    const name = /^name: *["']?([\w.-]{1,128})["']? *$/m.exec(readLossily(tree, path))?.[1];
    return { problems: markNotLoaded('skill', name ?? inferSkillName(tree, path), problems) };
  }
}

export function isSkillMd(path: string): boolean {
  return baseName(path).toLowerCase() === 'skill.md';
}

/** Returns the default name of a skill: that of its folder, or of its ConfigMap key. */
export function inferSkillName(tree: FileTree, path: string): string {
  return isSkillMd(path) ? baseName(parentFolder(path)) || tree.name : path.replace(/(\.skill)?\.md$/i, '');
}

function toText(value: unknown): string {
  if (Array.isArray(value)) return value.map(toText).join(' ').trim();
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return typeof value === 'string' ? value.trim() : '';
}

/** Accepts a list, or one line separated by commas or spaces. `Bash(gh issue:*)` is one tool. */
function parseAllowedTools(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(toText).filter(Boolean);
  return toText(value).match(/(?:[^\s,(]|\([^)]*\)?)+/g) ?? [];
}
