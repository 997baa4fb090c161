import { z } from 'zod';
import type { WorkflowSpec } from '../../api/manifest.ts';
import {
  Diagnostics,
  formatField,
  type Diagnostic,
  type FieldLocator,
  type FieldPath,
} from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { didYouMean } from '../../text.ts';

/** Another tool's document, converted to a Workflow spec. */
export interface ImportedWorkflow {
  /** The document's own name, which may not be a valid Kubernetes name. */
  name?: string;
  summary?: string;
  spec: WorkflowSpec;
  warnings: Diagnostic[];
  /** The source location of a field of `spec`. */
  locate: FieldLocator;
}

/** As in the Python tools, a key with a null value counts as absent. */
export const optionalText = z.string().nullish();
export const optionalIds = z.array(z.string().trim().min(1, 'it is empty; give an id')).nullish();
export const optionalList = z.array(z.unknown()).nullish();

/** Omits null and undefined fields, so that they inherit defaults and are not printed. */
export function omitNullish<T extends object>(fields: T): { [K in keyof T]?: NonNullable<T[K]> } {
  const entries = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(entries) as { [K in keyof T]?: NonNullable<T[K]> };
}

/** Chooses which of a key's two spellings to read. If both are present, the older is ignored with a warning. */
export function pickKeySpelling<K extends string>(
  fields: { [_ in NoInfer<K>]?: unknown },
  [newer, older]: readonly [K, K],
  at: FieldPath,
  diagnostics: Diagnostics,
): K {
  if (!(older in omitNullish(fields))) return newer;
  if (!(newer in omitNullish(fields))) return older;
  if (fields[older] !== fields[newer]) {
    diagnostics.warn([...at, older], `"${older}" is ignored, as "${newer}" is given too. Keep one.`, 'key');
  }
  return newer;
}

export const AGENT_KEYS = ['agent_provider_id', 'provider_id'] as const;

const RAG_KEYS = ['rag_sources', 'rag_query', 'rag_ids'];

/** Warns about keys that are not in the schema. The original tool ignores them, so they are not errors. */
export function warnOfUnknownKeys(fields: object, schema: z.ZodObject, at: FieldPath, diagnostics: Diagnostics): void {
  const known = Object.keys(schema.shape);
  for (const key of Object.keys(fields).filter((name) => !known.includes(name))) {
    const message = RAG_KEYS.includes(key)
      ? `"${key}" is ignored: Skillwave retrieves no documents. Put what the step must know in a skill.`
      : `the unknown key "${key}" is ignored.${didYouMean(key, known)}`;
    diagnostics.warn([...at, key], message, 'key');
  }
}

export type ImportContext = { document: InputDocument; diagnostics: Diagnostics; sourceMap: ImportSourceMap };

export function createImportContext(document: InputDocument): ImportContext {
  return { document, diagnostics: new Diagnostics(document.locate), sourceMap: new ImportSourceMap(document) };
}

/** Maps an imported spec's fields back to the original document, so that errors point at what the user wrote. */
class ImportSourceMap {
  readonly #document: InputDocument;
  readonly #byField = new Map<string, FieldPath>();

  constructor(document: InputDocument) {
    this.#document = document;
  }

  /** Maps everything under `inSpec` to the same key under `inDocument`, except for the keys in `renamed`. */
  add(inSpec: FieldPath, inDocument: FieldPath, renamed: Record<string, string> = {}): void {
    this.#byField.set(formatField(inSpec), inDocument);
    for (const [key, original] of Object.entries(renamed)) this.add([...inSpec, key], [...inDocument, original]);
  }

  readonly locate: FieldLocator = (field, part) => {
    for (let length = field.length; length > 0; length -= 1) {
      const origin = this.#byField.get(formatField(field.slice(0, length)));
      if (origin) return this.#document.locate([...origin, ...field.slice(length)], part);
    }
    return this.#document.locate([]);
  };
}
