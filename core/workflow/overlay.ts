// Merges one spec over another: a Workflow over its template, its imported source or a past run.
import { workflowSpecSchema, type WorkflowSpec } from '../api/manifest.ts';
import type { TemplateSpec } from '../api/template.ts';
import { Diagnostics, formatField, type FieldLocator, type FieldPath } from '../parse/diagnostics.ts';
import { findPlaceholders, isItemPlaceholder, toInputVariable } from '../parse/placeholders.ts';
import { findRequiredPlaceholders, listTextFields } from './inputs.ts';

/** Merges two specs. `over` wins for each input, entry and default separately. The result is in schema order. */
export function overlaySpec(under: WorkflowSpec, over: WorkflowSpec): WorkflowSpec {
  const merged: Record<string, unknown> = {
    ...under,
    ...over,
    inputs: { ...under.inputs, ...over.inputs },
    agents: mergeById(under.agents, over.agents),
    mcpProviders: mergeById(under.mcpProviders, over.mcpProviders),
    budget: { ...under.budget, ...over.budget },
    defaults: { ...under.defaults, ...over.defaults },
  };
  const fields = Object.keys(workflowSpecSchema.shape).map((key) => [key, merged[key]] as const);
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  // An empty workspace is still a workspace.
  const kept = fields.filter(([key, value]) => value !== undefined && (key === 'workspace' || !isEmpty(value)));
  return Object.fromEntries(kept);
}

/** The items of `under` that `over` does not replace, with their indexes. */
function findUnreplaced<T extends { id: string }>(under: T[] = [], over: T[] = []): { item: T; index: number }[] {
  const replaced = new Set(over.map(({ id }) => id));
  return under.flatMap((item, index) => (replaced.has(item.id) ? [] : [{ item, index }]));
}

function mergeById<T extends { id: string }>(under: T[] = [], over: T[] = []): T[] {
  return [...over, ...findUnreplaced(under, over).map(({ item }) => item)];
}

/** Returns the locator for `overlaySpec(under.spec, outer)`. */
export function overlayLocators(
  under: { spec: WorkflowSpec; locate: FieldLocator },
  outer: WorkflowSpec,
  locateOuter: FieldLocator,
): FieldLocator {
  const kept = {
    agents: findUnreplaced(under.spec.agents, outer.agents),
    mcpProviders: findUnreplaced(under.spec.mcpProviders, outer.mcpProviders),
  };
  const fieldUnder = (field: FieldPath): FieldPath | undefined => {
    const [top = '', key, ...rest] = field;
    if (key !== undefined && (top === 'agents' || top === 'mcpProviders')) {
      const origin = kept[top][Number(key) - (outer[top]?.length ?? 0)];
      return origin && [top, origin.index, ...rest];
    }
    if (key !== undefined && (top === 'inputs' || top === 'defaults')) {
      return Object.hasOwn(outer[top] ?? {}, key) ? undefined : field;
    }
    return Object.hasOwn(under.spec, top) && !Object.hasOwn(outer, top) ? field : undefined;
  };
  return (field, part) => {
    const below = fieldUnder(field);
    return below ? under.locate(below, part) : locateOuter(field, part);
  };
}

/**
 * Returns the spec that a Workflow with `templateRef` runs: its own fields merged over the template's, without
 * `templateRef` and `schedule`. Throws an `InputError` for an input that the template does not declare, or requires and
 * does not get.
 */
export function applyTemplate(
  workflow: WorkflowSpec,
  template: TemplateSpec,
  locate: FieldLocator = (field) => ({ path: formatField(['spec', ...field]) }),
): WorkflowSpec {
  const diagnostics = new Diagnostics(locate);
  const spec = mergeWithTemplate(workflow, template, diagnostics);
  for (const name of listRequiredInputs(spec)) {
    const hint = `Give it under spec.inputs, or with --input ${name}=TEXT.`;
    diagnostics.error(['inputs'], `${describeTemplate(workflow)} requires the input "${name}". ${hint}`, 'key');
  }
  diagnostics.finish();
  return spec;
}

/** Like `applyTemplate`, but a required input may remain unset. */
export function mergeWithTemplate(workflow: WorkflowSpec, base: TemplateSpec, diagnostics: Diagnostics): WorkflowSpec {
  const template = withImpliedInputs(base, Object.keys(workflow.inputs ?? {}));
  const { templateRef: _name, ...own } = workflow;
  for (const key of (['steps', 'source', 'goal'] as const).filter((one) => own[one] !== undefined)) {
    diagnostics.error([key], `spec has both templateRef and ${key}. Keep one.`, 'key');
  }
  const declared = new Set(Object.keys(template.inputs ?? {}));
  // An imported source implicitly declares the input `topic`.
  if (template.source !== undefined) declared.add('topic');
  for (const name of Object.keys(own.inputs ?? {}).filter((one) => !declared.has(one))) {
    const fix = ` It has ${[...declared].join(', ') || 'none'}. Remove this one, or add it to the template's inputs.`;
    const hint = diagnostics.suggest(name, declared) || fix;
    diagnostics.error(['inputs', name], `${describeTemplate(workflow)} has no input "${name}".${hint}`, 'key');
  }
  return overlaySpec(template, own);
}

/**
 * `kubectl apply` drops null fields, and null is what marks an input as required. So an undeclared input is required
 * too if the template uses it: any placeholder in its texts, and any of `given` that a script or an expression reads.
 */
function withImpliedInputs(template: TemplateSpec, given: string[]): TemplateSpec {
  const { goal = '', defaults = {}, steps = [] } = template;
  const inTexts = listTextFields(template).flatMap(findRequiredPlaceholders);
  const code = [defaults, ...steps].flatMap(({ run, verify, when, forEach }) => [run, verify, when, forEach]).join(' ');
  const words = new Set(code.split(/\W+/));
  const fields = new Set(Array.from(code.matchAll(/inputs(?:\.|\[["'])([\w-]+)/g), ([, name]) => name));
  const isRead = (name: string): boolean =>
    findPlaceholders(goal).includes(name) || words.has(toInputVariable(name)) || fields.has(name);
  const used = [...inTexts.filter((name) => !isItemPlaceholder(name)), ...given.filter(isRead)];
  if (used.length === 0) return template;
  return { ...template, inputs: { ...Object.fromEntries(used.map((name) => [name, null])), ...template.inputs } };
}

export function listRequiredInputs({ inputs = {} }: WorkflowSpec): string[] {
  return Object.keys(inputs).filter((name) => inputs[name] === null);
}

function describeTemplate({ templateRef }: WorkflowSpec): string {
  return templateRef ? `the template "${templateRef.name}"` : 'the template';
}
