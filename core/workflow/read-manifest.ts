import type { z } from 'zod';
import type { InputDocument } from '../input/document.ts';
import { isFields } from '../input/fields.ts';
import { errorAt, InputError } from '../input/problem.ts';
import type { Problem } from '../input/problem.ts';
import { parseShape } from '../input/shape.ts';
import { checkExpressionsAreText } from './expression-text.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { workflowSchema } from './manifest.ts';
import type { Workflow, WorkflowSpec } from './manifest.ts';
import { INPUT_NAME_RULE } from './placeholders.ts';
import { missingQuotes } from './quotes.ts';
import { checkSize } from './raw.ts';
import { requiredInputs, workflowTemplateSchema } from './template.ts';
import type { WorkflowTemplate } from './template.ts';

/** A manifest of the right shape, as it was written. */
export interface Written<T> {
  manifest: T;
  name: string;
  warnings: Problem[];
  /** Where a field of its `spec` stands. */
  placeOf: PlaceOf;
}

export function isTemplate({ value }: InputDocument): boolean {
  return isFields(value) && typeof value.kind === 'string' && /^workflow.?templ/i.test(value.kind);
}

/** Throws an `InputError`. */
export function readWorkflow(document: InputDocument): Written<Workflow> {
  checkKind(document);
  const { spec } = isFields(document.value) ? document.value : {};
  if (isFields(spec) && Object.hasOwn(spec, 'schedule')) {
    const message = 'a Workflow is one run, and has no schedule. Make its kind WorkflowTemplate.';
    throw new InputError([errorAt(document.placeOf(['spec', 'schedule'], 'key'), message)]);
  }
  return read(document, workflowSchema, ['steps', 'source', 'goal', 'templateRef']);
}

/** Throws an `InputError`. */
export function readTemplate(document: InputDocument): Written<WorkflowTemplate> {
  const written = read(document, workflowTemplateSchema, ['steps', 'source', 'goal']);
  const { spec } = written.manifest;
  const findings = new Findings(written.placeOf);
  for (const name of spec.schedule ? requiredInputs(spec) : []) {
    const message = `the input "${name}" is required, and a scheduled run has nobody to give it. Give it a default.`;
    findings.error(['inputs', name], message, 'key');
  }
  findings.settle();
  return written;
}

function read<T extends Pick<Workflow, 'metadata' | 'spec'>>(
  document: InputDocument,
  schema: z.ZodType<T>,
  choices: readonly (keyof WorkflowSpec)[],
): Written<T> {
  const placeOf: PlaceOf = (field, part) => document.placeOf(['spec', ...field], part);
  checkSize(isFields(document.value) && document.value.spec, placeOf([]).path);
  checkExpressionsAreText(document);
  const { value: manifest, retyped } = parseShape(document, schema);
  checkChoice(manifest.spec, choices, placeOf);
  checkInputNames(document);
  const { name, generateName = '' } = manifest.metadata;
  const warnings = [...document.warnings, ...missingQuotes(document, manifest, retyped)];
  return { manifest, name: name ?? generateName.replace(/(?<!-)-+$/, ''), warnings, placeOf };
}

/** Some other object would otherwise get an error for each of its fields. */
function checkKind(document: InputDocument): void {
  const { kind } = isFields(document.value) ? document.value : {};
  if (typeof kind !== 'string' || /^workflow/i.test(kind)) return;
  const mend =
    kind === 'List'
      ? 'Give one of its items by itself.'
      : 'Give a manifest with "kind: Workflow" or "kind: WorkflowTemplate".';
  throw new InputError([errorAt(document.placeOf(['kind']), `the kind is "${kind}", not Workflow. ${mend}`)]);
}

function checkChoice(spec: WorkflowSpec, choices: readonly (keyof WorkflowSpec)[], placeOf: PlaceOf): void {
  const findings = new Findings(placeOf);
  const [first, second] = choices.filter((key) => spec[key] !== undefined);
  const listed = `${choices.slice(0, -1).join(', ')} and ${choices.at(-1)}`;
  if (!first && !spec.rerun) findings.error([], `spec has nothing to run. Give it one of ${listed}.`, 'key');
  if (second) findings.error([second], `spec has both ${first} and ${second}. Keep one.`, 'key');
  findings.settle();
}

/** zod drops this one key from a record without a word. */
function checkInputNames(document: InputDocument): void {
  const { spec } = isFields(document.value) ? document.value : {};
  if (!isFields(spec) || !isFields(spec.inputs) || !Object.hasOwn(spec.inputs, '__proto__')) return;
  const place = document.placeOf(['spec', 'inputs', '__proto__'], 'key');
  throw new InputError([errorAt(place, `spec.inputs.__proto__ is not a valid name: ${INPUT_NAME_RULE}.`)]);
}
