// Validates a Workflow or WorkflowTemplate manifest against its schema, and reports common YAML mistakes.
import type { z } from 'zod';
import { workflowSchema, type Workflow, type WorkflowSpec } from '../api/manifest.ts';
import { workflowTemplateSchema, type WorkflowTemplate } from '../api/template.ts';
import {
  Diagnostics,
  formatField,
  InputError,
  type Diagnostic,
  type FieldLocator,
  type FieldPath,
} from '../parse/diagnostics.ts';
import type { InputDocument } from '../parse/document.ts';
import { getField, isRecord, listChildren } from '../parse/json.ts';
import { INPUT_NAME_RULE } from '../parse/placeholders.ts';
import { validateDocument } from '../parse/validate.ts';
import { kubectlNeedsQuotes } from '../parse/yaml.ts';
import { truncate } from '../text.ts';
import { listRequiredInputs } from './overlay.ts';
import { checkWorkflowSize } from './size-limit.ts';

/** A schema-valid manifest, before templates and overrides are applied. */
export interface ParsedManifest<T> {
  manifest: T;
  name: string;
  warnings: Diagnostic[];
  /** The source location of a field of its `spec`. */
  locate: FieldLocator;
}

export function isTemplateDocument({ value }: InputDocument): boolean {
  return isRecord(value) && typeof value.kind === 'string' && /^workflow.?templ/i.test(value.kind);
}

/** Throws an `InputError`. */
export function parseWorkflowManifest(document: InputDocument): ParsedManifest<Workflow> {
  checkKind(document);
  const spec = getField(document.value, 'spec');
  if (isRecord(spec) && Object.hasOwn(spec, 'schedule')) {
    const message = 'a Workflow is one run, and has no schedule. Make its kind WorkflowTemplate.';
    throw InputError.at(document.locate(['spec', 'schedule'], 'key'), message);
  }
  return parseManifest(document, workflowSchema, ['steps', 'source', 'goal', 'templateRef']);
}

/** Throws an `InputError`. */
export function parseTemplate(document: InputDocument): ParsedManifest<WorkflowTemplate> {
  const parsed = parseManifest(document, workflowTemplateSchema, ['steps', 'source', 'goal']);
  const { spec } = parsed.manifest;
  const diagnostics = new Diagnostics(parsed.locate);
  for (const name of spec.schedule ? listRequiredInputs(spec) : []) {
    const message = `the input "${name}" is required, and a scheduled run has nobody to give it. Give it a default.`;
    diagnostics.error(['inputs', name], message, 'key');
  }
  diagnostics.finish();
  return parsed;
}

type AnyManifest = Pick<Workflow, 'metadata' | 'spec'>;

function parseManifest<T extends AnyManifest>(
  document: InputDocument,
  schema: z.ZodType<T>,
  choices: readonly (keyof WorkflowSpec)[],
): ParsedManifest<T> {
  const locate: FieldLocator = (field, part) => document.locate(['spec', ...field], part);
  checkWorkflowSize(isRecord(document.value) && document.value.spec, locate([]).path);
  checkExpressionsAreText(document);
  const { value: manifest, coerced } = validateDocument(document, schema);
  checkExactlyOne(manifest.spec, choices, locate);
  checkInputNames(document);
  const { name, generateName = '' } = manifest.metadata;
  const warnings = [...document.warnings, ...findMissingQuotes(document, manifest, coerced)];
  return { manifest, name: name ?? generateName.replace(/(?<!-)-+$/, ''), warnings, locate };
}

/** Without this, an object of another kind would get one error per field. */
function checkKind(document: InputDocument): void {
  const kind = getField(document.value, 'kind');
  if (typeof kind !== 'string' || /^workflow/i.test(kind)) return;
  const general = 'Give a manifest with "kind: Workflow" or "kind: WorkflowTemplate".';
  const hint = kind === 'List' ? 'Give one of its items by itself.' : general;
  throw InputError.at(document.locate(['kind']), `the kind is "${kind}", not Workflow. ${hint}`);
}

function checkExactlyOne(spec: WorkflowSpec, choices: readonly (keyof WorkflowSpec)[], locate: FieldLocator): void {
  const diagnostics = new Diagnostics(locate);
  const [first, second] = choices.filter((key) => spec[key] !== undefined);
  const listed = `${choices.slice(0, -1).join(', ')} and ${choices.at(-1)}`;
  if (!first && !spec.rerun) diagnostics.error([], `spec has nothing to run. Give it one of ${listed}.`, 'key');
  if (second) diagnostics.error([second], `spec has both ${first} and ${second}. Keep one.`, 'key');
  diagnostics.finish();
}

/** zod silently drops a `__proto__` key from a record. */
function checkInputNames(document: InputDocument): void {
  const inputs = getField(getField(document.value, 'spec'), 'inputs');
  if (!isRecord(inputs) || !Object.hasOwn(inputs, '__proto__')) return;
  const location = document.locate(['spec', 'inputs', '__proto__'], 'key');
  throw InputError.at(location, `spec.inputs.__proto__ is not a valid name: ${INPUT_NAME_RULE}.`);
}

/** Rejects expressions that YAML parsed as something else: a list, a map, or a tag where `!` meant "not". */
function checkExpressionsAreText(manifest: InputDocument): void {
  const spec = getField(manifest.value, 'spec');
  const diagnostics = new Diagnostics(manifest.locate);
  const check = (fields: unknown, at: FieldPath): void => {
    for (const [name, value] of listChildren(fields).filter(([key]) => key === 'when' || key === 'forEach')) {
      const field = [...at, name];
      const error = manifest.isTagged?.(field)
        ? 'starts with !, which YAML takes for a tag and drops. Put the whole expression in quotes.'
        : describeNonString(value);
      if (error) diagnostics.error(field, `${formatField(field)} ${error}`, 'key');
    }
  };
  check(getField(spec, 'defaults'), ['spec', 'defaults']);
  for (const [index, step] of listChildren(getField(spec, 'steps'))) check(step, ['spec', 'steps', index]);
  diagnostics.finish();
}

function describeNonString(value: unknown): string | undefined {
  if (isRecord(value)) return 'is a CEL expression, and YAML takes braces for a map. Write it without { } or {{ }}.';
  if (!Array.isArray(value)) return undefined;
  const quoted = `'${JSON.stringify(value).replaceAll("'", "''")}'`;
  return `is a CEL expression, not a YAML list. Write a list as text: ${truncate(quoted, 200)}`;
}

/**
 * Warns about unquoted strings that Skillwave accepts but kubectl parses as a number or a boolean, or rejects: its
 * parser ends a string at a `?` inside brackets. `coerced` lists the fields that are not strings in YAML 1.2 either.
 */
function findMissingQuotes(document: InputDocument, manifest: AnyManifest, coerced: FieldPath[]): Diagnostic[] {
  const diagnostics = new Diagnostics(document.locate);
  const warn = (field: FieldPath, part?: 'key'): void => {
    const typed = document.plainScalarText(field, part);
    if (typed === undefined) return;
    const subject = part ? `the key ${typed} in ${formatField(field.slice(0, -1))}` : formatField(field);
    diagnostics.warn(field, `${subject} is taken as text here, but kubectl needs quotes for that: "${typed}".`, part);
  };
  const needsQuotes = (text: string, field: FieldPath): boolean =>
    kubectlNeedsQuotes(text) || (text.includes('?') && Boolean(document.isInFlowCollection?.(field)));
  const visit = (value: unknown, field: FieldPath): void => {
    if (typeof value === 'string' && needsQuotes(value, field)) warn(field);
    for (const [key, child] of listChildren(value)) {
      if (typeof key === 'string' && needsQuotes(key, [...field, key])) warn([...field, key], 'key');
      visit(child, [...field, key]);
    }
  };
  for (const field of coerced) warn(field);
  visit({ metadata: manifest.metadata, spec: manifest.spec }, []);
  return diagnostics.finish();
}
