import { z } from 'zod';
import type { FieldPath } from '../../input/document.ts';
import { didYouMean } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import type { Findings, PlaceOf } from '../findings.ts';
import type { WorkflowSpec } from '../manifest.ts';

/** Another tool's document, as the spec of a Workflow. */
export interface Imported {
  /** What the document calls itself, which may be no name for Kubernetes. */
  name?: string;
  summary?: string;
  spec: WorkflowSpec;
  warnings: Problem[];
  /** Where a field of the spec came from. */
  placeOf: PlaceOf;
}

/** As in Python, a key with no value is an absent one. */
export const optionalText = z.string().nullish();
export const optionalIds = z.array(z.string().trim().min(1, 'it is empty; give an id')).nullish();
export const optionalList = z.array(z.unknown()).nullish();

/** Without the fields that are null or undefined, so that they inherit and are not printed. */
export function given<T extends object>(fields: T): { [K in keyof T]?: NonNullable<T[K]> } {
  const entries = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(entries) as { [K in keyof T]?: NonNullable<T[K]> };
}

/** Which of a key's two spellings to read. The older one beside the newer is ignored, with a warning. */
export function spelling<K extends string>(
  fields: { [_ in NoInfer<K>]?: unknown },
  [newer, older]: readonly [K, K],
  at: FieldPath,
  findings: Findings,
): K {
  if (!(older in given(fields))) return newer;
  if (!(newer in given(fields))) return older;
  if (fields[older] !== fields[newer]) {
    findings.warn([...at, older], `"${older}" is ignored, as "${newer}" is given too. Keep one.`, 'key');
  }
  return newer;
}

export const AGENT_KEYS = ['agent_provider_id', 'provider_id'] as const;

const RAG_KEYS = ['rag_sources', 'rag_query', 'rag_ids'];

/** Warns of each key that the schema lacks. The other tool passes over those, so they are no errors. */
export function warnOfOtherKeys(fields: object, schema: z.ZodObject, at: FieldPath, findings: Findings): void {
  const known = Object.keys(schema.shape);
  for (const key of Object.keys(fields).filter((name) => !known.includes(name))) {
    const message = RAG_KEYS.includes(key)
      ? `"${key}" is ignored: Skillwave retrieves no documents. Put what the step must know in a skill.`
      : `the unknown key "${key}" is ignored.${didYouMean(key, known)}`;
    findings.warn([...at, key], message, 'key');
  }
}
