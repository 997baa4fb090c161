import { posix } from 'node:path';
import { z } from 'zod';
import type { InputDocument } from '../../input/document.ts';
import { didYouMean, errorAt, InputError, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { parseShape } from '../../input/shape.ts';
import { defaultHeading } from '../catalog.ts';
import type { Skill } from '../catalog.ts';
import type { Draft } from './draft.ts';
import { commonSchema, toEntry } from './entry.ts';
import type { Site } from './entry.ts';
import { documentAt, notLoaded, problemsOf, proseField, unknownFields } from './fields.ts';
import { folderOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import { splitMarkdown, trimBlock } from './frontmatter.ts';
import type { Shelf } from './shelf.ts';

const MIN_CHARS = 100;

const TARGETS = {
  task_description: 'task',
  backstory: 'backstory',
  agent_backstory: 'backstory',
  both: 'both',
  task_description_and_backstory: 'both',
} as const;

const contentSchema = z.object({ summary: proseField, body: z.string().nullish(), file: z.string().trim().nullish() });

const injectSchema = z.object({
  target: z.preprocess(
    (target) => (typeof target === 'string' ? target.trim().toLowerCase().replaceAll('-', '_') : target),
    z.keyof(z.object(TARGETS)).nullish(),
  ),
  heading: z.string().trim().nullish(),
  max_chars: z.preprocess(
    (max) => (typeof max === 'string' && /^\d[\d_]*$/.test(max) ? Number(max.replaceAll('_', '')) : max),
    z.int().nullish(),
  ),
});

const entrySchema = commonSchema.extend({
  content: contentSchema.nullish(),
  inject: injectSchema.nullish(),
});

type SkillEntry = z.infer<typeof entrySchema>;

/** One entry, and the path of the YAML file that it stands in. */
export interface Located {
  document: InputDocument;
  path: string;
}

export function readSkillEntry(tree: FileTree, shelf: Shelf, at: Located): { draft?: Draft; problems: Problem[] } {
  const { document, path } = at;
  const unknown = [
    ...unknownFields(document, Object.keys(entrySchema.shape)),
    ...unknownFields(documentAt(document, ['content']), Object.keys(contentSchema.shape)),
    ...unknownFields(documentAt(document, ['inject']), Object.keys(injectSchema.shape)),
  ];
  try {
    const entry = parseShape(document, entrySchema).value;
    const inline = trimBlock(entry.content?.body ?? '');
    const bodyPath = inline ? undefined : findContentFile(tree, at, entry.content?.file);
    const skill: Draft['skill'] = {
      ...toEntry(entry, siteOf(tree, path)),
      description: entry.description || entry.content?.summary || '',
      summary: entry.content?.summary || undefined,
      format: 'entry',
      body: shelf.keepText(bodyPath === undefined ? inline : bodyIn(shelf, bodyPath)),
      inject: injectionOf(entry),
      modelInvocable: true,
      allowedTools: [],
    };
    const draft = { skill, path, place: document.placeOf(['id']), bodyPath };
    return { draft, problems: [...unknown, ...doubtsAbout(entry, document)] };
  } catch (error) {
    return { problems: [...notLoaded('skill', documentAt(document, ['id']).value, problemsOf(error)), ...unknown] };
  }
}

/** The path that an entry's `content.file` names, whether or not the entry loads. */
export function contentPathOf({ document, path }: Located): string | undefined {
  const file = documentAt(document, ['content', 'file']).value;
  return typeof file === 'string' && file.trim() ? resolveFrom(path, file.trim()) : undefined;
}

export function siteOf(tree: FileTree, path: string): Site {
  return { source: tree.locate(path), exists: (file) => tree.exists(resolveFrom(path, file)) };
}

function resolveFrom(entryPath: string, typed: string): string {
  const file = typed.replaceAll('\\', '/');
  return posix.isAbsolute(file) ? file : posix.join(folderOf(entryPath), file);
}

function findContentFile(tree: FileTree, at: Located, file: string | null | undefined): string {
  const path = contentPathOf(at);
  if (path !== undefined && tree.files.has(path)) return path;
  throw new InputError([errorAt(at.document.placeOf(['content', 'file']), whyNoContent(tree, at.path, file))]);
}

function whyNoContent(tree: FileTree, entryPath: string, file: string | null | undefined): string {
  if (!file) return 'it has no text. Give content.body, or content.file.';
  if (/^(\/|\.\.\/)/.test(resolveFrom(entryPath, file))) {
    return `content.file "${file}" is outside the catalog. Move the file in, and name it relative to the entry.`;
  }
  const near = [...tree.files.keys()].map((path) => posix.relative(`/${folderOf(entryPath)}`, `/${path}`));
  const rule = tree.layout === 'keys' ? 'It must be a key of this ConfigMap.' : 'It is relative to the entry.';
  return `content.file "${file}" is not there. ${rule}${didYouMean(
    file,
    near.filter((path) => !/\.ya?ml$/.test(path)),
  )}`;
}

function bodyIn(shelf: Shelf, path: string): string {
  const text = shelf.text(path);
  return /\.(md|markdown|mdx)$/i.test(path) ? splitMarkdown(text).body : trimBlock(text);
}

function injectionOf({ id, inject }: SkillEntry): Skill['inject'] {
  const max = inject?.max_chars;
  return {
    target: TARGETS[inject?.target ?? 'task_description'],
    heading: inject?.heading || defaultHeading(id),
    maxChars: typeof max === 'number' ? Math.max(MIN_CHARS, max) : undefined,
  };
}

function doubtsAbout(entry: SkillEntry, document: InputDocument): Problem[] {
  const doubts: Problem[] = [];
  const doubt = (field: string[], message: string): number => doubts.push(warningAt(document.placeOf(field), message));
  if (!entry.description && !entry.content?.summary) {
    doubt(['id'], `the skill "${entry.id}" has no description, so it is hard to find. Add one.`);
  }
  if ((entry.inject?.max_chars ?? MIN_CHARS) < MIN_CHARS) {
    doubt(['inject', 'max_chars'], `inject.max_chars is at least ${MIN_CHARS}, so ${MIN_CHARS} is used.`);
  }
  if (entry.content?.body?.trim() && entry.content.file) {
    doubt(['content', 'file'], 'content.file is ignored, because content.body is given too. Keep one.');
  }
  // `heading: ## Title` is a comment to YAML.
  if (entry.inject?.heading === null) {
    doubt(['inject', 'heading'], 'inject.heading is empty, so the default is used. Put a heading with "#" in quotes.');
  }
  return doubts;
}
