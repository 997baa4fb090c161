import { z } from 'zod';
import { didYouMean, formatCount } from '../text.ts';
import { errorAt, formatField, InputError, type Diagnostic, type FieldPath } from './diagnostics.ts';
import type { InputDocument } from './document.ts';
import { ParseLimitError, parseLimits } from './yaml.ts';

interface ValidatedDocument<T> {
  value: T;
  /** Fields that YAML parsed as a number or a boolean, and that were coerced back to their source text. */
  coerced: FieldPath[];
}

/**
 * Validates a document against a schema. Throws an `InputError` with the location of each issue. Where the schema
 * expects a string and finds an unquoted `1.10` or `007`, the source text is used.
 */
export function validateDocument<T>(document: InputDocument, schema: z.ZodType<T>): ValidatedDocument<T> {
  const first = countValues(document, document.value, []) > parseLimits.items && findFirstIssue(document, schema);
  if (first) throw new InputError(toDiagnostics(first, document, schema));
  const coerced: FieldPath[] = [];
  let result = schema.safeParse(document.value, { reportInput: true });
  if (!result.success) {
    const value: unknown = structuredClone(document.value);
    for (const issue of result.error.issues) {
      const typed = expectsString(issue) ? document.plainScalarText(issue.path) : undefined;
      if (typed === undefined || issue.path.length === 0) continue;
      Reflect.set(getValueAt(value, issue.path.slice(0, -1)) as object, issue.path.at(-1) ?? '', typed);
      coerced.push(issue.path);
    }
    if (coerced.length > 0) result = schema.safeParse(value, { reportInput: true });
  }
  if (result.success) return { value: result.data, coerced };
  const { issues } = result.error;
  const diagnostics = issues.slice(0, MAX_ISSUES).flatMap((issue) => toDiagnostics(issue, document, schema));
  const more = issues.length - MAX_ISSUES;
  if (more > 0) diagnostics.push(errorAt(document.locate([]), `…and ${formatCount(more, 'more fault')}.`));
  throw new InputError(diagnostics);
}

const MAX_ISSUES = 1000;

/** Also throws for a list that exceeds the item limit. */
function countValues(document: InputDocument, value: unknown, field: FieldPath): number {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return 1;
  if (Array.isArray(value) && value.length > parseLimits.items) {
    const message = `${formatField(field) || 'the document'} is over the limit of ${formatCount(parseLimits.items, 'item')} a list. Split it.`;
    throw new ParseLimitError(document.locate(field), message);
  }
  let values = 1;
  for (const [key, child] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    values += typeof child === 'object' ? countValues(document, child, [...field, key]) : 1;
  }
  return values;
}

/** Every value of a large document may be invalid. `z.validate` also sets `abortEarly`, but reports no path. */
function findFirstIssue(document: InputDocument, schema: z.ZodType): z.core.$ZodIssue | undefined {
  const context = { reportInput: true, abortEarly: true };
  const [issue] = schema.safeParse(document.value, context).error?.issues ?? [];
  return issue && expectsString(issue) && document.plainScalarText(issue.path) !== undefined ? undefined : issue;
}

function expectsString(issue: z.core.$ZodIssue): boolean {
  const scalar = typeof issue.input === 'number' || typeof issue.input === 'boolean';
  return scalar && issue.code === 'invalid_type' && issue.expected === 'string';
}

function getValueAt(root: unknown, field: FieldPath): unknown {
  return field.reduce<unknown>((value, key) => Reflect.get(value as object, key), root);
}

const TYPE_LABELS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of fields',
  record: 'a map',
};

function describeType(input: unknown): string {
  if (input === null) return 'empty';
  if (typeof input === 'number' || typeof input === 'boolean') return String(input);
  return TYPE_LABELS[Array.isArray(input) ? 'array' : typeof input] ?? typeof input;
}

function toDiagnostics(issue: z.core.$ZodIssue, document: InputDocument, schema: z.ZodType): Diagnostic[] {
  const name = formatField(issue.path) || 'the document';
  if (issue.code !== 'unrecognized_keys')
    return [errorAt(document.locate(issue.path), `${name} ${describeIssue(issue)}`)];
  const known = listKnownFields(schema, issue.path);
  return issue.keys.map((key) => {
    const hint = didYouMean(key, known) || ` Remove it; the fields here are ${known.join(', ')}.`;
    return errorAt(document.locate([...issue.path, key], 'key'), `${name} has the unknown field "${key}".${hint}`);
  });
}

function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code === 'invalid_value') {
    const allowed = issue.values.map(String);
    const hint = typeof issue.input === 'string' ? didYouMean(issue.input, allowed) : '';
    return `must be ${allowed.length > 1 ? 'one of ' : ''}${allowed.join(', ')}.${hint}`;
  }
  if (issue.code === 'invalid_key') return `is not a valid name: ${issue.issues[0]?.message}.`;
  if (issue.code !== 'invalid_type') return `is not valid: ${issue.message}.`;
  const wanted = TYPE_LABELS[issue.expected] ?? issue.expected;
  if (issue.input === undefined) return `is missing. Add it, as ${wanted}.`;
  return `must be ${wanted}, but is ${describeType(issue.input)}.${suggestFix(issue)}`;
}

function suggestFix({ input, expected }: z.core.$ZodIssueInvalidType): string {
  if (input === null) return ' Give it a value, or remove it.';
  if (expected === 'string') return ' Put the value in quotes.';
  if (expected === 'array') return ' Write it as [first, second].';
  return expected === 'number' && typeof input === 'string' ? ' Write digits alone, without quotes or a unit.' : '';
}

function listKnownFields(schema: z.core.$ZodType | undefined, field: FieldPath): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault) {
    return listKnownFields(schema.unwrap(), field);
  }
  if (schema instanceof z.ZodPipe) {
    return listKnownFields(schema.in instanceof z.ZodTransform ? schema.out : schema.in, field);
  }
  if (schema instanceof z.ZodArray) return listKnownFields(schema.element, field.slice(1));
  if (schema instanceof z.ZodRecord) return listKnownFields(schema.valueType, field.slice(1));
  if (!(schema instanceof z.ZodObject)) return [];
  const shape: Record<string, z.ZodType> = schema.shape;
  return field.length === 0 ? Object.keys(shape) : listKnownFields(shape[String(field[0])], field.slice(1));
}
