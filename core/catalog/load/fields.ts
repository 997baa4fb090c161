import { z } from 'zod';
import type { FieldPath, InputDocument } from '../../input/document.ts';
import { isFields } from '../../input/fields.ts';
import { didYouMean, errorAt, InputError, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { CatalogTooLarge } from '../too-large.ts';
import type { FileTree } from './file-tree.ts';

export type EntryNoun = 'skill' | 'agent' | 'MCP server' | 'tool';

/** One field of a document as a document of its own, whose places are still those of the file. */
export function documentAt(document: InputDocument, field: FieldPath): InputDocument {
  return {
    value: field.reduce<unknown>((value, key) => (value ? Reflect.get(Object(value), key) : undefined), document.value),
    warnings: [],
    placeOf: (inner, part) => document.placeOf([...field, ...inner], part),
    typedText: (inner) => document.typedText([...field, ...inner]),
  };
}

/** Entries are written for other tools too, so a field that is not known is a warning. */
export function unknownFields(document: InputDocument, known: readonly string[]): Problem[] {
  const keys = isFields(document.value) ? Object.keys(document.value) : [];
  return keys
    .filter((key) => !known.includes(key))
    .map((key) =>
      warningAt(document.placeOf([key], 'key'), `the field "${key}" is unknown and ignored.${didYouMean(key, known)}`),
    );
}

/** What is wrong with one file or entry. Any other error goes on up. */
export function problemsOf(error: unknown): readonly Problem[] {
  if (error instanceof InputError && !(error instanceof CatalogTooLarge)) return error.problems;
  throw error;
}

/** A file's text without what is not UTF-8. In another encoding, that still shows its keys and ids. */
export function readLossily(tree: FileTree, path: string): string {
  try {
    const text = new TextDecoder().decode(tree.files.get(path)?.read());
    return text.replaceAll('\0', '').replaceAll('\uFFFD', '').replaceAll(/\r\n?/g, '\n');
  } catch (error) {
    problemsOf(error);
    return '';
  }
}

/** Makes each problem name the entry that it cost, so that whoever misses the id can find the cause. */
export function notLoaded(noun: EntryNoun, id: unknown, problems: readonly Problem[]): Problem[] {
  const start = typeof id === 'string' && id ? `the ${noun} "${id}" is not loaded: ` : '';
  return problems.map((problem) => errorAt(problem, start + problem.message));
}

/** The entry that `notLoaded` made this problem name. It is read from the message, as that is what packs store. */
export function notLoadedEntry({ message }: Problem): { noun: EntryNoun; id: string } | undefined {
  const [, noun, id] = /^the (skill|agent|MCP server|tool) "(.{1,256}?)" is not loaded: /.exec(message) ?? [];
  return id === undefined ? undefined : { noun: noun as EntryNoun, id };
}

export const idField = z
  .string()
  .trim()
  .regex(/^[^\p{Cc}]{1,128}$/u, 'an id is one line of 1 to 128 characters');

/** Text that people also write as a list of phrases. */
export const proseField = z.preprocess(
  (value) => (Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : value),
  z.string().trim().nullish(),
);

/** A list that people also write as one line with commas. */
export const listField = z
  .preprocess((value) => (typeof value === 'string' ? value.split(',') : value), z.array(z.string().trim()).nullish())
  .transform((items) => [...new Set(items)].filter(Boolean));
