import type { FieldPath } from '../input/document.ts';
import type { Findings } from './findings.ts';
import type { StepFields, WorkflowSpec } from './manifest.ts';
import {
  barePlaceholdersIn,
  INPUT_NAME,
  isOfItem,
  isStandIn,
  ITEM,
  missingItemFields,
  placeholdersIn,
} from './placeholders.ts';

export interface Template {
  field: FieldPath;
  /** Whose text it is, for messages. */
  owner: string;
  text: string;
  /** It is no prose, so every `{name}` in it means an input, even after a slash. */
  isAddress?: boolean;
  /** Only steps with `forEach` have this text, so `{item}` in it is no input. */
  inFan?: boolean;
}

/** Every text of a spec in which inputs are filled, but for the goal. */
export function templatesOf({ agents = [], defaults = {}, steps = [], workspace }: WorkflowSpec): Template[] {
  const pick = <K extends string>(from: { [_ in K]?: string }, keys: K[], at: FieldPath, owner: string): Template[] =>
    keys.map((key) => ({ field: [...at, key], owner, text: from[key] ?? '' }));
  const isFan = (step: StepFields): boolean => (step.forEach ?? defaults.forEach) !== undefined;
  const isAgents = ({ run, description = defaults.description }: StepFields): boolean => !run && Boolean(description);
  const reachesOnlyFans = (step: StepFields, name: PropertyKey | undefined): boolean => {
    const heirs = step === defaults ? steps.filter((one) => !(String(name) in one) && isAgents(one)) : [];
    return heirs.length > 0 ? heirs.every(isFan) : isFan(step);
  };
  const ofStep = (step: StepFields, at: FieldPath, owner: string): Template[] => {
    const texts = [
      ...pick(step, ['description', 'expectedOutput'], at, owner),
      ...(step.acceptance ?? []).map((text, index) => ({ field: [...at, 'acceptance', index], owner, text })),
    ];
    const mayHoldItem = ({ text, field }: Template): boolean =>
      text.includes(`{${ITEM}`) && reachesOnlyFans(step, field[at.length]);
    return [...texts.map((one) => ({ ...one, inFan: mayHoldItem(one) })), ...pick(step, ['approval'], at, owner)];
  };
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
  const names = templatesOf(spec).flatMap(({ text, inFan }) =>
    barePlaceholdersIn(text).filter((name) => INPUT_NAME.test(name) && !(inFan && name === ITEM)),
  );
  return Object.fromEntries(names.map((name) => [name, `{${name}}`]));
}

/** The inputs that have values. Each that is needed and has none is reported once, where it is first used. */
export function resolveInputs(spec: WorkflowSpec, findings: Findings): Record<string, string> {
  const declared = new Map(Object.entries(spec.inputs ?? {}));
  const reported = new Set<string>();
  checkItem(spec, findings);
  for (const { field, owner, text, isAddress, inFan } of templatesOf(spec)) {
    const bare = new Set(isAddress ? placeholdersIn(text) : barePlaceholdersIn(text));
    for (const name of placeholdersIn(text)) {
      if (isOfItem(name) && (inFan || declared.get(name) !== null)) continue;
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

/** `{item}` means the item in a fan's task, and can be an input only in a workflow that has no fan. */
function checkItem(spec: WorkflowSpec, findings: Findings): void {
  const { inputs = {}, defaults = {}, steps = [] } = spec;
  const isInput = Object.hasOwn(inputs, ITEM);
  if (isInput && !isStandIn(ITEM, inputs[ITEM]) && [defaults, ...steps].some(({ forEach }) => forEach !== undefined)) {
    findings.error(
      ['inputs', ITEM],
      `the input "${ITEM}" has the name that forEach gives its items. Rename it.`,
      'key',
    );
  }
  const given = inputsOf(spec);
  for (const { field, owner, text, isAddress } of templatesOf(spec).filter(({ inFan }) => !inFan)) {
    const why =
      field.at(-1) === 'approval'
        ? 'an approval is asked once, for all the items. Reword it'
        : 'only the task of a step with forEach has an item. Add a forEach';
    if (!isInput && (isAddress ? placeholdersIn(text) : barePlaceholdersIn(text)).includes(ITEM)) {
      const mend = `${why}, give an input of that name, or put {${ITEM}} in backticks to keep it as text.`;
      findings.error(field, `${owner} uses {${ITEM}}, but ${mend}`);
    }
    for (const name of missingItemFields(text, given)) {
      findings.warn(field, `{${name}} stays as text in ${owner}, as ${why}, or put it in backticks.`);
    }
  }
}

/** The spec with a stand-in for each required input, so that a template can be checked before any run gives them. */
export function withStandIns(spec: WorkflowSpec): WorkflowSpec {
  const inputs = Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? `{${name}}`] as const);
  return { ...spec, inputs: Object.fromEntries(inputs) };
}

/** The inputs unchecked, with a missing one empty. A run that has started has none missing. */
export function inputsOf(spec: WorkflowSpec): Record<string, string> {
  return Object.fromEntries(Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? '']));
}
