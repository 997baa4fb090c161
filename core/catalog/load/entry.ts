import { z } from 'zod';
import { warningAt, type Diagnostic, type FieldPath, type SourceLocation } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { isRecord } from '../../parse/json.ts';
import { decodeTextLossily, didYouMean } from '../../text.ts';
import type { CatalogEntry, Skill } from '../catalog.ts';
import { unwrapInputError } from '../errors.ts';
import type { FileTree } from '../file-tree.ts';

export const idField = z
  .string()
  .trim()
  .regex(/^[^\p{Cc}]{1,128}$/u, 'an id is one line of 1 to 128 characters');

/** Text, which may also be written as a list of phrases. */
export const proseField = z.preprocess(
  (value) => (Array.isArray(value) && value.every((item) => typeof item !== 'object') ? value.join(', ') : value),
  z.string().trim().nullish(),
);

/** A list, which may also be written as one comma-separated line. */
const listField = z
  .preprocess((value) => (typeof value === 'string' ? value.split(',') : value), z.array(z.string().trim()).nullish())
  .transform((items) => [...new Set(items)].filter(Boolean));

/** The fields that skill, MCP server and tool entries share: planner hints and gates. */
export const commonEntrySchema = z.object({
  id: idField,
  description: proseField,
  capabilities: proseField,
  good_for: proseField,
  planner_hint: proseField,
  user_goal_keywords: listField,
  match_keywords: listField,
  required_env: listField,
  required_env_any: listField,
  required_files: listField,
});

/** The file that defines an entry, and the location in that file. */
export interface DefinitionSite {
  path: string;
  location: SourceLocation;
}

export type Definition<T> = DefinitionSite & { entry: T };

/** `entry` is absent if it failed to load. */
export type EntryResult<T> = { entry?: T; problems: Diagnostic[] };

/** A skill as parsed from its defining file. Its other files are known only after every skill has been parsed. */
export interface ParsedSkill extends DefinitionSite {
  skill: Omit<Skill, 'digest' | 'library' | 'folder' | 'files' | 'sharedFiles' | 'sharedFolder'>;
  /** The file that the body came from. Absent if the body is inline in the entry. */
  bodyPath?: string;
}

export interface SourceFile {
  source: string;
  /** Checks one path of `required_files`. */
  exists(file: string): boolean;
}

export function toCatalogEntry(fields: z.infer<typeof commonEntrySchema>, sourceFile: SourceFile): CatalogEntry {
  return {
    id: fields.id,
    source: sourceFile.source,
    description: fields.description ?? '',
    capabilities: fields.capabilities || undefined,
    goodFor: fields.good_for || undefined,
    plannerHint: fields.planner_hint || undefined,
    keywords: [...new Set([...fields.user_goal_keywords, ...fields.match_keywords])],
    gates: {
      requiredEnv: fields.required_env,
      requiredEnvAny: fields.required_env_any,
      missingFiles: fields.required_files.filter((file) => !sourceFile.exists(file)),
    },
  };
}

/** Returns one field as a document of its own. Locations still refer to the original file. */
export function selectField(document: InputDocument, field: FieldPath): InputDocument {
  return {
    value: field.reduce<unknown>((value, key) => (value ? Reflect.get(Object(value), key) : undefined), document.value),
    warnings: [],
    locate: (inner, part) => document.locate([...field, ...inner], part),
    plainScalarText: (inner) => document.plainScalarText([...field, ...inner]),
  };
}

/** Entries are shared with other tools, so an unknown field is only a warning. */
export function checkUnknownFields(document: InputDocument, known: readonly string[]): Diagnostic[] {
  const keys = isRecord(document.value) ? Object.keys(document.value) : [];
  const describe = (key: string): string => `the field "${key}" is unknown and ignored.${didYouMean(key, known)}`;
  return keys.flatMap((key) => (known.includes(key) ? [] : warningAt(document.locate([key], 'key'), describe(key))));
}

/** Reads a file in any encoding, well enough to find its keys and ids. An unreadable file is empty. */
export function readLossily(tree: FileTree, path: string): string {
  try {
    return decodeTextLossily(tree.files.get(path)?.read());
  } catch (error) {
    unwrapInputError(error);
    return '';
  }
}
