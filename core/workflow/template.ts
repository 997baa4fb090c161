import { z } from 'zod';
import { formatField } from '../input/document.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { templatesOf } from './inputs.ts';
import { API_VERSION, workflowSpecSchema } from './manifest.ts';
import type { WorkflowSpec } from './manifest.ts';
import { metadataSchema } from './metadata.ts';
import { overlay } from './overlay.ts';
import { barePlaceholdersIn, inputVariable, isOfItem, placeholdersIn } from './placeholders.ts';
import { scheduleSchema } from './schedule.ts';

export const templateSpecSchema = workflowSpecSchema.omit({ templateRef: true, rerun: true }).extend({
  schedule: scheduleSchema.optional().describe('Starts a run at set times. Every input then needs a default.'),
});

export const workflowTemplateSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal('WorkflowTemplate').describe('A workflow that is kept, for runs to name.'),
  metadata: metadataSchema.describe('The name, and other Kubernetes metadata.'),
  spec: templateSpecSchema.describe('What its runs do. It has exactly one of steps, source and goal.'),
  status: z.unknown().optional().describe('Written by the controller, and ignored in a file.'),
});

export type TemplateSpec = z.infer<typeof templateSpecSchema>;
export type WorkflowTemplate = z.infer<typeof workflowTemplateSchema>;

/**
 * The spec that a Workflow with `templateRef` runs: its own fields laid over the template's, without `templateRef`
 * and `schedule`. Throws an `InputError` for an input that the template lacks, or requires and does not get.
 */
export function applyTemplate(
  workflow: WorkflowSpec,
  template: TemplateSpec,
  placeOf: PlaceOf = (field) => ({ path: formatField(['spec', ...field]) }),
): WorkflowSpec {
  const findings = new Findings(placeOf);
  const spec = layOver(workflow, template, findings);
  for (const name of requiredInputs(spec)) {
    const mend = `Give it under spec.inputs, or with --input ${name}=TEXT.`;
    findings.error(['inputs'], `${nameOf(workflow)} requires the input "${name}". ${mend}`, 'key');
  }
  findings.settle();
  return spec;
}

/** As `applyTemplate`, but a required input may stay without a value. */
export function layOver(workflow: WorkflowSpec, stored: TemplateSpec, findings: Findings): WorkflowSpec {
  const template = withRequired(stored, Object.keys(workflow.inputs ?? {}));
  const { templateRef: _name, ...own } = workflow;
  for (const key of (['steps', 'source', 'goal'] as const).filter((one) => own[one] !== undefined)) {
    findings.error([key], `spec has both templateRef and ${key}. Keep one.`, 'key');
  }
  // A source brings the one input of its format.
  const declared = new Set([
    ...Object.keys(template.inputs ?? {}),
    ...(template.source === undefined ? [] : ['topic']),
  ]);
  for (const name of Object.keys(own.inputs ?? {}).filter((one) => !declared.has(one))) {
    const known = `It has ${[...declared].join(', ') || 'none'}.`;
    const mend = findings.suggest(name, declared) || ` ${known} Remove this one, or add it to the template's inputs.`;
    findings.error(['inputs', name], `${nameOf(workflow)} has no input "${name}".${mend}`, 'key');
  }
  return overlay(template, own);
}

/**
 * `kubectl apply` drops a field that is null, and with it the mark of a required input. So an input that the template
 * uses and lacks is required too: any that its texts hold, and those of `given` that a script or an expression reads.
 */
function withRequired(template: TemplateSpec, given: string[]): TemplateSpec {
  const { goal = '', defaults = {}, steps = [] } = template;
  const inTexts = templatesOf(template).flatMap(({ text, isAddress }) =>
    isAddress ? placeholdersIn(text) : barePlaceholdersIn(text),
  );
  const code = [defaults, ...steps].flatMap(({ run, verify, when, forEach }) => [run, verify, when, forEach]).join(' ');
  const words = new Set(code.split(/\W+/));
  const fields = new Set(Array.from(code.matchAll(/inputs(?:\.|\[["'])([\w-]+)/g), ([, name]) => name));
  const isRead = (name: string): boolean =>
    placeholdersIn(goal).includes(name) || words.has(inputVariable(name)) || fields.has(name);
  const used = [...inTexts.filter((name) => !isOfItem(name)), ...given.filter(isRead)];
  if (used.length === 0) return template;
  return { ...template, inputs: { ...Object.fromEntries(used.map((name) => [name, null])), ...template.inputs } };
}

export function requiredInputs({ inputs = {} }: WorkflowSpec): string[] {
  return Object.keys(inputs).filter((name) => inputs[name] === null);
}

function nameOf({ templateRef }: WorkflowSpec): string {
  return templateRef ? `the template "${templateRef.name}"` : 'the template';
}
