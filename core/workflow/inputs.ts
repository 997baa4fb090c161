// Checks a workflow's inputs against the placeholders in its texts and the variables in its scripts.
import { gitRefSchema, gitUrlSchema } from '../api/field-schemas.ts';
import type { StepFields, WorkflowSpec } from '../api/manifest.ts';
import { validateGitRef, validateGitUrl } from '../git/url.ts';
import type { Diagnostics, FieldPath } from '../parse/diagnostics.ts';
import {
  fillInputs,
  findBarePlaceholders,
  findMissingItemFields,
  findPlaceholders,
  INPUT_NAME,
  isItemPlaceholder,
  isLiteralInput,
  ITEM_INPUT,
  toInputVariable,
  type InputValues,
} from '../parse/placeholders.ts';
import type { WorkspaceSource } from '../run/assignment.ts';

interface TextField {
  field: FieldPath;
  /** The step or agent that it belongs to, for messages. */
  owner: string;
  text: string;
  /** A git URL or ref. It is not prose, so every `{name}` in it is an input, even after a slash. */
  isGitField?: boolean;
  /** Only steps with `forEach` use this text, so `{item}` in it is not an input. */
  inFan?: boolean;
}

/** Lists every text field of the spec in which inputs are filled, except the goal. */
export function listTextFields({ agents = [], defaults = {}, steps = [], workspace }: WorkflowSpec): TextField[] {
  const pick = <K extends string>(from: { [_ in K]?: string }, keys: K[], at: FieldPath, owner: string): TextField[] =>
    keys.map((key) => ({ field: [...at, key], owner, text: from[key] ?? '' }));
  const isFan = (step: StepFields): boolean => (step.forEach ?? defaults.forEach) !== undefined;
  const isAgentStep = ({ run, description = defaults.description }: StepFields): boolean =>
    !run && Boolean(description);
  const reachesOnlyFans = (step: StepFields, name: PropertyKey | undefined): boolean => {
    const inheriting = step === defaults ? steps.filter((one) => !(String(name) in one) && isAgentStep(one)) : [];
    return inheriting.length > 0 ? inheriting.every(isFan) : isFan(step);
  };
  const listStepFields = (step: StepFields, at: FieldPath, owner: string): TextField[] => {
    const texts = [
      ...pick(step, ['description', 'expectedOutput'], at, owner),
      ...(step.acceptance ?? []).map((text, index) => ({ field: [...at, 'acceptance', index], owner, text })),
    ];
    const mayHoldItem = ({ text, field }: TextField): boolean =>
      text.includes(`{${ITEM_INPUT}`) && reachesOnlyFans(step, field[at.length]);
    return [...texts.map((one) => ({ ...one, inFan: mayHoldItem(one) })), ...pick(step, ['approval'], at, owner)];
  };
  const addresses = pick(workspace?.git ?? {}, ['url', 'ref'], ['workspace', 'git'], 'spec.workspace');
  return [
    ...agents.flatMap((agent, at) => pick(agent, ['role', 'goal', 'backstory'], ['agents', at], `agent "${agent.id}"`)),
    ...addresses.map((textField) => ({ ...textField, isGitField: true })),
    ...listStepFields(defaults, ['defaults'], 'spec.defaults'),
    ...steps.flatMap((step, at) => listStepFields(step, ['steps', at], `step "${step.id}"`)),
  ];
}

/** The placeholders of a field that must be inputs. */
export function findRequiredPlaceholders({ text, isGitField }: Pick<TextField, 'text' | 'isGitField'>): string[] {
  return isGitField ? findPlaceholders(text) : findBarePlaceholders(text);
}

/** The names of all placeholders in the spec. */
export function findSpecPlaceholders(spec: WorkflowSpec): Set<string> {
  return new Set([spec.goal ?? '', ...listTextFields(spec).map(({ text }) => text)].flatMap(findPlaceholders));
}

/** Maps each `{name}` in the spec to itself, so that braces stay literal in text not written for a manifest. */
export function buildLiteralInputs(spec: WorkflowSpec): Record<string, string> {
  const names = listTextFields(spec).flatMap(({ text, inFan }) =>
    findBarePlaceholders(text).filter((name) => INPUT_NAME.test(name) && !(inFan && name === ITEM_INPUT)),
  );
  return Object.fromEntries(names.map((name) => [name, `{${name}}`]));
}

/** Returns the inputs that have values. Each missing input is reported once, at its first use. */
export function resolveInputs(spec: WorkflowSpec, diagnostics: Diagnostics): Record<string, string> {
  const declared = new Map(Object.entries(spec.inputs ?? {}));
  const reported = new Set<string>();
  checkItemPlaceholder(spec, diagnostics);
  for (const { field, owner, text, isGitField, inFan } of listTextFields(spec)) {
    const bare = new Set(findRequiredPlaceholders({ text, isGitField }));
    for (const name of findPlaceholders(text)) {
      if (isItemPlaceholder(name) && (inFan || declared.get(name) !== null)) continue;
      const required = declared.get(name) === null;
      if (reported.has(name) || !(required || (bare.has(name) && !declared.has(name)))) continue;
      reported.add(name);
      const hint = required
        ? ` Give it with --input ${name}=TEXT, or under spec.inputs.`
        : `${diagnostics.suggest(name, declared.keys())} Give it with --input ${name}=TEXT or under spec.inputs; to keep {${name}} as text, put it in backticks.`;
      diagnostics.error(field, `${owner} uses the input "${name}", which is missing.${hint}`);
    }
  }
  const inputs: Record<string, string> = {};
  for (const [name, value] of declared) {
    if (value !== null) inputs[name] = value;
    else if (!reported.has(name)) {
      const hint = `Give it here, or with --input ${name}=TEXT.`;
      diagnostics.error(['inputs', name], `the input "${name}" is missing. ${hint}`);
    }
  }
  return inputs;
}

type Workspace = NonNullable<WorkflowSpec['workspace']>;

/** Fills the inputs into the workspace's URL and ref, and validates the results like literal values. */
export function resolveWorkspace(
  { git, skills }: Workspace,
  inputs: InputValues,
  diagnostics: Diagnostics,
): WorkspaceSource {
  if (!git) {
    const message =
      'an empty workspace has no skills to read. Give spec.workspace.git, or run it with --workspace DIR.';
    if (skills !== undefined) diagnostics.error(['workspace', 'skills'], message);
    return {};
  }
  const fill = (name: 'url' | 'ref', text: string): string => {
    const filled = fillInputs(text, inputs).trim();
    if (findPlaceholders(text).some((input) => isLiteralInput(input, inputs[input]))) return filled;
    const [issue] = (name === 'url' ? gitUrlSchema : gitRefSchema).safeParse(filled).error?.issues ?? [];
    const unusable = (name === 'url' ? validateGitUrl : validateGitRef)(filled);
    const error = issue ? `is not valid with its inputs: ${issue.message}.` : unusable;
    if (error) diagnostics.error(['workspace', 'git', name], `spec.workspace.git.${name} ${error}`);
    return filled;
  };
  return {
    git: { ...git, url: fill('url', git.url), ...(git.ref !== undefined && { ref: fill('ref', git.ref) }) },
    ...(skills !== undefined && { skills }),
  };
}

/** `{item}` is the current item in a fan's task. It can be an ordinary input only in a workflow without fans. */
function checkItemPlaceholder(spec: WorkflowSpec, diagnostics: Diagnostics): void {
  const { inputs = {}, defaults = {}, steps = [] } = spec;
  const isInput = Object.hasOwn(inputs, ITEM_INPUT);
  const hasFan = [defaults, ...steps].some(({ forEach }) => forEach !== undefined);
  if (isInput && hasFan && !isLiteralInput(ITEM_INPUT, inputs[ITEM_INPUT])) {
    const message = `the input "${ITEM_INPUT}" has the name that forEach gives its items. Rename it.`;
    diagnostics.error(['inputs', ITEM_INPUT], message, 'key');
  }
  const given = getInputValues(spec);
  for (const { field, owner, text, isGitField } of listTextFields(spec).filter(({ inFan }) => !inFan)) {
    const why =
      field.at(-1) === 'approval'
        ? 'an approval is asked once, for all the items. Reword it'
        : 'only the task of a step with forEach has an item. Add a forEach';
    if (!isInput && findRequiredPlaceholders({ text, isGitField }).includes(ITEM_INPUT)) {
      const hint = `${why}, give an input of that name, or put {${ITEM_INPUT}} in backticks to keep it as text.`;
      diagnostics.error(field, `${owner} uses {${ITEM_INPUT}}, but ${hint}`);
    }
    for (const name of findMissingItemFields(text, given)) {
      diagnostics.warn(field, `{${name}} stays as text in ${owner}, as ${why}, or put it in backticks.`);
    }
  }
}

/** Gives each required input its own placeholder as a value, so that a template can be checked without a run. */
export function withPlaceholderInputs(spec: WorkflowSpec): WorkflowSpec {
  const inputs = Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? `{${name}}`] as const);
  return { ...spec, inputs: Object.fromEntries(inputs) };
}

/** The input values without validation. A missing one is empty; in a run that has started, none is missing. */
export function getInputValues(spec: WorkflowSpec): Record<string, string> {
  return Object.fromEntries(Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? '']));
}

/** Inputs are never substituted into scripts, because a value would then run as code. */
function listScripts({ defaults = {}, steps = [] }: WorkflowSpec): TextField[] {
  const list = (fields: StepFields, at: FieldPath, owner: string): TextField[] => {
    const inFan = (fields.forEach ?? defaults.forEach) !== undefined;
    return (['run', 'verify'] as const).map((key) => ({ field: [...at, key], owner, text: fields[key] ?? '', inFan }));
  };
  const own = steps.flatMap((step, at) => list(step, ['steps', at], `step "${step.id}"`));
  return [...list(defaults, ['defaults'], 'spec.defaults'), ...own];
}

/** Whether any script visibly reads the input, through its variable or through the context file. */
export function isInputReadByScript(spec: WorkflowSpec, name: string): boolean {
  const wanted = new Set([toInputVariable(name), 'SKILLWAVE_CONTEXT']);
  return listScripts(spec).some(({ text }) => text.split(/\W+/).some((word) => wanted.has(word)));
}

/** Reports inputs that map to the same variable, and scripts that refer to an input in a way that won't work. */
export function checkScriptInputs(spec: WorkflowSpec, diagnostics: Diagnostics): void {
  const byVariable = new Map<string, string>();
  const literals = new Set<string>();
  for (const [name, value] of Object.entries(spec.inputs ?? {})) {
    const variable = toInputVariable(name);
    const other = byVariable.get(variable);
    if (isLiteralInput(name, value)) literals.add(variable);
    else if (other === undefined) byVariable.set(variable, name);
    else {
      const message = `the inputs "${other}" and "${name}" are both $${variable} to a script. Rename one.`;
      diagnostics.error(['inputs', name], message, 'key');
    }
  }
  for (const { field, owner, text, inFan } of listScripts(spec)) {
    if (inFan && findBarePlaceholders(text).some(isItemPlaceholder)) {
      const hint = 'Read the field item of the JSON file $SKILLWAVE_CONTEXT.';
      diagnostics.warn(field, `${owner} has {item} in a script, where it is not filled. ${hint}`);
    }
    for (const name of findBarePlaceholders(text).filter((one) => byVariable.get(toInputVariable(one)) === one)) {
      const hint = `Write "$${toInputVariable(name)}".`;
      diagnostics.warn(field, `${owner} has {${name}} in a script, where inputs are not filled. ${hint}`);
    }
    const assigned = new Set(text.match(/\bINPUT_\w+(?=:?[-=])/g));
    for (const variable of text.match(/(?<=\$\{?)INPUT_\w+/g) ?? []) {
      if (byVariable.has(variable) || literals.has(variable) || assigned.has(variable)) continue;
      const hint = diagnostics.suggest(variable, byVariable.keys()) || ' Give it with --input, or under spec.inputs.';
      diagnostics.warn(field, `${owner} reads $${variable}, which no input sets.${hint}`);
    }
  }
}
