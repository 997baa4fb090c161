import { InputError, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { defaultHeading } from '../catalog.ts';
import type { Draft } from './draft.ts';
import { idField, notLoaded, problemsOf, readLossily } from './fields.ts';
import { folderOf, nameOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import { opensFrontmatter, readFrontmatter, splitMarkdown } from './frontmatter.ts';
import type { Shelf } from './shelf.ts';

export function isSkillFile(path: string): boolean {
  return nameOf(path).toLowerCase() === 'skill.md';
}

/** The name that a skill has from where it lies: its folder's, or that of a ConfigMap's key. */
export function nameByPlace(tree: FileTree, path: string): string {
  return isSkillFile(path) ? nameOf(folderOf(path)) || tree.name : path.replace(/(\.skill)?\.md$/i, '');
}

/** Reads a `SKILL.md` leniently. What departs from the specification is for the linter to say. */
export function readSkillFile(tree: FileTree, shelf: Shelf, path: string): { draft?: Draft; problems: Problem[] } {
  const source = tree.locate(path);
  try {
    const text = shelf.text(path);
    if (text.trim() === '') throw InputError.at(source, 'the file is empty. Write the skill, or remove it.');
    const { frontmatter, body } = splitMarkdown(text);
    if (!frontmatter && opensFrontmatter(text)) {
      throw InputError.at(source, 'its frontmatter never ends. Put a line of "---" between it and the body.');
    }
    const fields = frontmatter && readFrontmatter(frontmatter, source).fields;
    const field = (key: string): unknown => fields?.get(key)?.value;
    const id = textOf(field('name')) || nameByPlace(tree, path);
    if (!idField.safeParse(id).success) {
      throw InputError.at(source, 'its name is not one line of at most 128 characters. Shorten it.');
    }
    const skill: Draft['skill'] = {
      id,
      source,
      description: textOf(field('description')),
      keywords: [],
      gates: { requiredEnv: [], requiredEnvAny: [], missingFiles: [] },
      format: 'SKILL.md',
      body: shelf.keepText(body),
      inject: { target: 'task', heading: defaultHeading(id) },
      modelInvocable: !/^(true|yes|on|1)$/i.test(textOf(field('disable-model-invocation'))),
      allowedTools: toolsOf(field('allowed-tools')),
    };
    shelf.addAliased(skill.description.length + skill.allowedTools.join('').length - text.length);
    const place = { path: source };
    const undescribed = `the skill "${id}" has no description, so it is hard to find. Add one to its frontmatter.`;
    return {
      draft: { skill, path, place, bodyPath: path },
      problems: skill.description ? [] : [warningAt(place, undescribed)],
    };
  } catch (error) {
    const problems = problemsOf(error);
    const name = /^name: *["']?([\w.-]{1,128})["']? *$/m.exec(readLossily(tree, path))?.[1];
    return { problems: notLoaded('skill', name ?? nameByPlace(tree, path), problems) };
  }
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return value.map(textOf).join(' ').trim();
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  return typeof value === 'string' ? value.trim() : '';
}

/** A list, or one line with commas or spaces. Those inside brackets part nothing, as in `Bash(gh issue:*)`. */
function toolsOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(textOf).filter(Boolean);
  return textOf(value).match(/(?:[^\s,(]|\([^)]*\)?)+/g) ?? [];
}
