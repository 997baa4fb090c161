import { isBuiltInTool, isContainerTool } from '../catalog/tools.ts';
import type { Findings } from './findings.ts';
import type { Inheriting } from './graph.ts';
import type { StepFields } from './manifest.ts';

/** What does a step's work. */
export type Doer = 'model' | 'coding agent' | 'script' | 'person';

type Field = keyof StepFields;

const OF_AGENTS: readonly Field[] = [
  'agent',
  'description',
  'expectedOutput',
  'skillsOnDemand',
  'mcpProviders',
  'tools',
  'delegates',
  'reviewer',
  'acceptance',
  'complexity',
  'maxTurns',
  'dependencyOutputs',
];

const OF_WORKERS: readonly Field[] = [
  'skills',
  'forEach',
  'maxFailedItems',
  'scope',
  'outputSchema',
  'verify',
  'retries',
  'timeout',
  'stallTimeout',
  'startTimeout',
  'image',
  'resources',
  'secrets',
  'profile',
];

/** The fields that mean nothing to each. */
const FOREIGN: Record<Doer, readonly Field[]> = {
  model: ['run'],
  'coding agent': ['run', 'tools', 'delegates', 'mcpProviders', 'maxTurns'],
  script: OF_AGENTS,
  person: [...OF_AGENTS, ...OF_WORKERS],
};

export function isOwn(step: Inheriting, name: Field): boolean {
  return step[name] !== undefined && step.origin(name).field[0] !== 'defaults';
}

/** Whether the step is an approval and nothing else. A default agent gives it no work; a default task or script does. */
export function isApprovalAlone(step: Inheriting): boolean {
  return isOwn(step, 'approval') && !isOwn(step, 'agent') && step.description === undefined && step.run === undefined;
}

/** A step's own fields say whether it is a script. Only where they don't is that left to the defaults. */
export function isScript(step: Inheriting, findings: Findings): boolean {
  if (step.run === undefined) return false;
  if (isOwn(step, 'run')) return true;
  if (isOwn(step, 'description') || isOwn(step, 'agent')) return false;
  if (step.description !== undefined) {
    const message = `step "${step.id}" inherits both run and description. Give it one of its own.`;
    findings.error(step.origin('id').field, message);
  }
  return true;
}

/** The step without the fields that are for another doer. A default is passed over; the step's own is reported. */
export function narrow(step: Inheriting, doer: Doer, findings: Findings): Inheriting {
  // A script may name skills, to have their files on disk. The default ones are meant for prompts.
  const hasOwnSkills = isOwn(step, 'skills') && step.skills !== 'auto';
  const foreign: Field[] = [...FOREIGN[doer], ...(doer === 'script' && !hasOwnSkills ? (['skills'] as const) : [])];
  const narrowed = { ...step };
  for (const name of foreign) {
    const value = step[name];
    narrowed[name] = undefined;
    if (!isOwn(step, name) || (Array.isArray(value) && value.length === 0)) continue;
    const { field, owner } = step.origin(name);
    const refusal = refusalOf(step, name, doer);
    if (refusal) findings.error(field, `${owner} ${refusal}`, 'key');
    else findings.warn(field, `${name} has no effect on ${owner}, which is done by a ${doer}. Remove it.`, 'key');
  }
  return narrowed;
}

/** For the fields that the author counts on, so that the run must not go ahead without them. */
function refusalOf({ tools = [] }: Inheriting, name: Field, doer: Doer): string | undefined {
  if (name === 'agent') return "has both run and agent. Keep one; to check an agent's work, use verify.";
  if (name === 'forEach') return 'has forEach, but no work to do for each item. Give it a description or run.';
  const ofModels = name === 'tools' && tools.find((id) => isBuiltInTool(id) && !isContainerTool(id));
  if (!ofModels && name !== 'delegates') return undefined;
  const what = ofModels ? `the tool "${ofModels}"` : name;
  return `is done by a ${doer}, which can't have ${what}. Remove it, or give the step to a model.`;
}
