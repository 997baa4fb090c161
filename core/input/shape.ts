import { z } from 'zod';
import { bounds, PastBound } from './bounds.ts';
import { formatField } from './document.ts';
import type { FieldPath, InputDocument } from './document.ts';
import { didYouMean, errorAt, InputError } from './problem.ts';
import type { Problem } from './problem.ts';
import { count } from './text.ts';

export interface Shaped<T> {
  value: T;
  /** Fields that were typed as a number or a truth value, and were taken as the characters typed. */
  retyped: FieldPath[];
}

/**
 * Checks a document against a schema, and throws an `InputError` that gives each fault's place.
 * Where the schema wants text and finds `1.10` or `007`, it gets those characters.
 */
export function parseShape<T>(document: InputDocument, schema: z.ZodType<T>): Shaped<T> {
  const first = countValues(document, document.value, []) > bounds.items && firstFault(document, schema);
  if (first) throw new InputError(toProblems(first, document, schema));
  const retyped: FieldPath[] = [];
  let result = schema.safeParse(document.value, { reportInput: true });
  if (!result.success) {
    const value: unknown = structuredClone(document.value);
    for (const issue of result.error.issues) {
      const typed = wantsText(issue) ? document.typedText(issue.path) : undefined;
      if (typed === undefined || issue.path.length === 0) continue;
      Reflect.set(valueAt(value, issue.path.slice(0, -1)) as object, issue.path.at(-1) ?? '', typed);
      retyped.push(issue.path);
    }
    if (retyped.length > 0) result = schema.safeParse(value, { reportInput: true });
  }
  if (result.success) return { value: result.data, retyped };
  const { issues } = result.error;
  const problems = issues.slice(0, FAULTS_TOLD).flatMap((issue) => toProblems(issue, document, schema));
  if (issues.length <= FAULTS_TOLD) throw new InputError(problems);
  throw new InputError([
    ...problems,
    errorAt(document.placeOf([]), `…and ${count(issues.length - FAULTS_TOLD, 'more fault')}.`),
  ]);
}

const FAULTS_TOLD = 1000;

/** It refuses a list that is too long on its way. */
function countValues(document: InputDocument, value: unknown, field: FieldPath): number {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return 1;
  if (Array.isArray(value) && value.length > bounds.items) {
    const message = `${formatField(field) || 'the document'} is over the limit of ${count(bounds.items, 'item')} a list. Split it.`;
    throw new PastBound(document.placeOf(field), message);
  }
  let values = 1;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    values += typeof child === 'object' ? countValues(document, child, [...field, key]) : 1;
  }
  return values;
}

/** For a large document, whose every value may be wrong. `abortEarly` is what `z.validate` sets, which tells no place. */
function firstFault(document: InputDocument, schema: z.ZodType): z.core.$ZodIssue | undefined {
  const context = { reportInput: true, abortEarly: true };
  const [issue] = schema.safeParse(document.value, context).error?.issues ?? [];
  return issue && wantsText(issue) && document.typedText(issue.path) !== undefined ? undefined : issue;
}

function wantsText(issue: z.core.$ZodIssue): boolean {
  const scalar = typeof issue.input === 'number' || typeof issue.input === 'boolean';
  return scalar && issue.code === 'invalid_type' && issue.expected === 'string';
}

function valueAt(root: unknown, field: FieldPath): unknown {
  return field.reduce<unknown>((value, key) => Reflect.get(value as object, key), root);
}

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of fields',
  record: 'a map',
};

function kindOf(input: unknown): string {
  if (input === null) return 'empty';
  if (typeof input === 'number' || typeof input === 'boolean') return String(input);
  return KINDS[Array.isArray(input) ? 'array' : typeof input] ?? typeof input;
}

function toProblems(issue: z.core.$ZodIssue, document: InputDocument, schema: z.ZodType): Problem[] {
  const name = formatField(issue.path) || 'the document';
  if (issue.code !== 'unrecognized_keys') return [errorAt(document.placeOf(issue.path), `${name} ${describe(issue)}`)];
  const known = fieldsAt(schema, issue.path);
  return issue.keys.map((key) => {
    const mend = didYouMean(key, known) || ` Remove it; the fields here are ${known.join(', ')}.`;
    return errorAt(document.placeOf([...issue.path, key], 'key'), `${name} has the unknown field "${key}".${mend}`);
  });
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code === 'invalid_value') {
    const allowed = issue.values.map(String);
    const hint = typeof issue.input === 'string' ? didYouMean(issue.input, allowed) : '';
    return `must be ${allowed.length > 1 ? 'one of ' : ''}${allowed.join(', ')}.${hint}`;
  }
  if (issue.code === 'invalid_key') return `is not a valid name: ${issue.issues[0]?.message}.`;
  if (issue.code !== 'invalid_type') return `is not valid: ${issue.message}.`;
  const wanted = KINDS[issue.expected] ?? issue.expected;
  if (issue.input === undefined) return `is missing. Add it, as ${wanted}.`;
  return `must be ${wanted}, but is ${kindOf(issue.input)}.${mendFor(issue)}`;
}

function mendFor({ input, expected }: z.core.$ZodIssueInvalidType): string {
  if (input === null) return ' Give it a value, or remove it.';
  if (expected === 'string') return ' Put the value in quotes.';
  if (expected === 'array') return ' Write it as [first, second].';
  return expected === 'number' && typeof input === 'string' ? ' Write digits alone, without quotes or a unit.' : '';
}

function fieldsAt(schema: z.core.$ZodType | undefined, field: FieldPath): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault) {
    return fieldsAt(schema.unwrap(), field);
  }
  if (schema instanceof z.ZodPipe) return fieldsAt(schema.in instanceof z.ZodTransform ? schema.out : schema.in, field);
  if (schema instanceof z.ZodArray) return fieldsAt(schema.element, field.slice(1));
  if (schema instanceof z.ZodRecord) return fieldsAt(schema.valueType, field.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const shape: Record<string, z.ZodType> = schema.shape;
  return field.length === 0 ? Object.keys(shape) : fieldsAt(shape[String(field[0])], field.slice(1));
}
