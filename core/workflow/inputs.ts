import type { FieldPath } from '../input/document.ts';
import type { Findings } from './findings.ts';
import type { StepFields, WorkflowSpec } from './manifest.ts';
import { barePlaceholdersIn, placeholdersIn } from './placeholders.ts';

export interface Template {
  field: FieldPath;
  /** Whose text it is, for messages. */
  owner: string;
  text: string;
  /** It is no prose, so every `{name}` in it means an input, even after a slash. */
  isAddress?: boolean;
}

/** Every text of a spec in which inputs are filled, but for the goal. */
export function templatesOf({ agents = [], defaults = {}, steps = [], workspace }: WorkflowSpec): Template[] {
  const pick = <K extends string>(from: { [_ in K]?: string }, keys: K[], at: FieldPath, owner: string): Template[] =>
    keys.map((key) => ({ field: [...at, key], owner, text: from[key] ?? '' }));
  const ofStep = (step: StepFields, at: FieldPath, owner: string): Template[] => [
    ...pick(step, ['description', 'expectedOutput'], at, owner),
    ...(step.acceptance ?? []).map((text, index) => ({ field: [...at, 'acceptance', index], owner, text })),
  ];
  const addresses = pick(workspace?.git ?? {}, ['url', 'ref'], ['workspace', 'git'], 'spec.workspace');
  return [
    ...agents.flatMap((agent, at) => pick(agent, ['role', 'goal', 'backstory'], ['agents', at], `agent "${agent.id}"`)),
    ...addresses.map((template) => ({ ...template, isAddress: true })),
    ...ofStep(defaults, ['defaults'], 'spec.defaults'),
    ...steps.flatMap((step, at) => ofStep(step, ['steps', at], `step "${step.id}"`)),
  ];
}

/** The names that an input would be filled in for, somewhere in the spec. */
export function placeholdersOf(spec: WorkflowSpec): Set<string> {
  return new Set([spec.goal ?? '', ...templatesOf(spec).map(({ text }) => text)].flatMap(placeholdersIn));
}

/**
 * Inputs under which every `{name}` of the spec stays as it is: each has itself for its value.
 * They let text that was not written for a manifest become one, and mean the same.
 */
export function literalInputs(spec: WorkflowSpec): Record<string, string> {
  const names = templatesOf(spec).flatMap(({ text }) => barePlaceholdersIn(text));
  return Object.fromEntries(names.map((name) => [name, `{${name}}`]));
}

/** The inputs that have values. Each that is needed and has none is reported once, where it is first used. */
export function resolveInputs(spec: WorkflowSpec, findings: Findings): Record<string, string> {
  const declared = new Map(Object.entries(spec.inputs ?? {}));
  const reported = new Set<string>();
  for (const { field, owner, text, isAddress } of templatesOf(spec)) {
    const bare = new Set(isAddress ? placeholdersIn(text) : barePlaceholdersIn(text));
    for (const name of placeholdersIn(text)) {
      const required = declared.get(name) === null;
      if (reported.has(name) || !(required || (bare.has(name) && !declared.has(name)))) continue;
      reported.add(name);
      const mend = required
        ? ` Give it with --input ${name}=TEXT, or under spec.inputs.`
        : `${findings.suggest(name, declared.keys())} Give it with --input ${name}=TEXT or under spec.inputs; to keep {${name}} as text, put it in backticks.`;
      findings.error(field, `${owner} uses the input "${name}", which is missing.${mend}`);
    }
  }
  const inputs: Record<string, string> = {};
  for (const [name, value] of declared) {
    if (value !== null) inputs[name] = value;
    else if (!reported.has(name)) {
      findings.error(['inputs', name], `the input "${name}" is missing. Give it here, or with --input ${name}=TEXT.`);
    }
  }
  return inputs;
}

/** The inputs unchecked, with a missing one empty. A run that has started has none missing. */
export function inputsOf(spec: WorkflowSpec): Record<string, string> {
  return Object.fromEntries(Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? '']));
}
