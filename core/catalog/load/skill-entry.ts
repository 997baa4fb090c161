import { posix } from 'node:path';
import { z } from 'zod';
import { errorAt, InputError, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { validateDocument } from '../../parse/validate.ts';
import { didYouMean } from '../../text.ts';
import { defaultHeading, type Skill } from '../catalog.ts';
import { markNotLoaded, unwrapInputError } from '../errors.ts';
import { parentFolder, type FileTree } from '../file-tree.ts';
import type { ContentStore } from './content-store.ts';
import { checkUnknownFields, commonEntrySchema, proseField, selectField, toCatalogEntry } from './entry.ts';
import type { EntryResult, ParsedSkill, SourceFile } from './entry.ts';
import { splitMarkdown, trimBlock } from './frontmatter.ts';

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

const entrySchema = commonEntrySchema.extend({ content: contentSchema.nullish(), inject: injectSchema.nullish() });

type SkillEntry = z.infer<typeof entrySchema>;

export interface EntryDocument {
  document: InputDocument;
  path: string;
}

export function parseSkillEntry(tree: FileTree, store: ContentStore, at: EntryDocument): EntryResult<ParsedSkill> {
  const { document, path } = at;
  const unknown = [
    ...checkUnknownFields(document, Object.keys(entrySchema.shape)),
    ...checkUnknownFields(selectField(document, ['content']), Object.keys(contentSchema.shape)),
    ...checkUnknownFields(selectField(document, ['inject']), Object.keys(injectSchema.shape)),
  ];
  try {
    const entry = validateDocument(document, entrySchema).value;
    const inline = trimBlock(entry.content?.body ?? '');
    const bodyPath = inline ? undefined : findContentFile(tree, at, entry.content?.file);
    const skill: ParsedSkill['skill'] = {
      ...toCatalogEntry(entry, toSourceFile(tree, path)),
      description: entry.description || entry.content?.summary || '',
      summary: entry.content?.summary || undefined,
      format: 'entry',
      body: store.addText(bodyPath === undefined ? inline : readBody(store, bodyPath)),
      inject: toInjection(entry),
      modelInvocable: true,
      allowedTools: [],
    };
    const parsed = { skill, path, location: document.locate(['id']), bodyPath };
    return { entry: parsed, problems: [...unknown, ...findWarnings(entry, document)] };
  } catch (error) {
    const errors = markNotLoaded('skill', selectField(document, ['id']).value, unwrapInputError(error));
    return { problems: [...errors, ...unknown] };
  }
}

/** Returns the path that an entry's `content.file` refers to, even if the entry is invalid. */
export function resolveContentPath({ document, path }: EntryDocument): string | undefined {
  const file = selectField(document, ['content', 'file']).value;
  return typeof file === 'string' && file.trim() ? resolveFrom(path, file.trim()) : undefined;
}

export function toSourceFile(tree: FileTree, path: string): SourceFile {
  return { source: tree.locate(path), exists: (file) => tree.exists(resolveFrom(path, file)) };
}

function resolveFrom(entryPath: string, typed: string): string {
  const file = typed.replaceAll('\\', '/');
  return posix.isAbsolute(file) ? file : posix.join(parentFolder(entryPath), file);
}

function findContentFile(tree: FileTree, at: EntryDocument, file: string | null | undefined): string {
  const path = resolveContentPath(at);
  if (path !== undefined && tree.files.has(path)) return path;
  throw new InputError([errorAt(at.document.locate(['content', 'file']), explainMissingContent(tree, at.path, file))]);
}

function explainMissingContent(tree: FileTree, entryPath: string, file: string | null | undefined): string {
  if (!file) return 'it has no text. Give content.body, or content.file.';
  if (/^(\/|\.\.\/)/.test(resolveFrom(entryPath, file))) {
    return `content.file "${file}" is outside the catalog. Move the file in, and name it relative to the entry.`;
  }
  const candidates = [...tree.files.keys()].filter((path) => !/\.ya?ml$/.test(path));
  const near = candidates.map((path) => posix.relative(`/${parentFolder(entryPath)}`, `/${path}`));
  const rule = tree.layout === 'keys' ? 'It must be a key of this ConfigMap.' : 'It is relative to the entry.';
  return `content.file "${file}" is not there. ${rule}${didYouMean(file, near)}`;
}

function readBody(store: ContentStore, path: string): string {
  const text = store.text(path);
  return /\.(md|markdown|mdx)$/i.test(path) ? splitMarkdown(text).body : trimBlock(text);
}

function toInjection({ id, inject }: SkillEntry): Skill['inject'] {
  const max = inject?.max_chars;
  return {
    target: TARGETS[inject?.target ?? 'task_description'],
    heading: inject?.heading || defaultHeading(id),
    maxChars: typeof max === 'number' ? Math.max(MIN_CHARS, max) : undefined,
  };
}

function findWarnings(entry: SkillEntry, document: InputDocument): Diagnostic[] {
  const warnings: Diagnostic[] = [];
  const warn = (field: string[], message: string): number => warnings.push(warningAt(document.locate(field), message));
  if (!entry.description && !entry.content?.summary) {
    warn(['id'], `the skill "${entry.id}" has no description, so it is hard to find. Add one.`);
  }
  if ((entry.inject?.max_chars ?? MIN_CHARS) < MIN_CHARS) {
    warn(['inject', 'max_chars'], `inject.max_chars is at least ${MIN_CHARS}, so ${MIN_CHARS} is used.`);
  }
  if (entry.content?.body?.trim() && entry.content.file) {
    warn(['content', 'file'], 'content.file is ignored, because content.body is given too. Keep one.');
  }
  // YAML reads `heading: ## Title` as a null value followed by a comment.
  if (entry.inject?.heading === null) {
    warn(['inject', 'heading'], 'inject.heading is empty, so the default is used. Put a heading with "#" in quotes.');
  }
  return warnings;
}
