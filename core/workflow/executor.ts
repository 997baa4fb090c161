import { isSetOnStep, type DefaultedStep, type StepField } from '../api/graph.ts';
import { isBuiltInTool, isContainerTool } from '../catalog/tools.ts';
import type { Diagnostics } from '../parse/diagnostics.ts';

/** Who or what performs a step. It decides which manifest fields apply. */
export type ExecutorKind = 'model' | 'coding agent' | 'script' | 'person';

const AGENT_FIELDS: readonly StepField[] = [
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

const WORKER_FIELDS: readonly StepField[] = [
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

/** The fields that have no meaning for each executor. */
const UNSUPPORTED_FIELDS: Record<ExecutorKind, readonly StepField[]> = {
  model: ['run'],
  'coding agent': ['run', 'tools', 'delegates', 'mcpProviders', 'maxTurns'],
  script: AGENT_FIELDS,
  person: [...AGENT_FIELDS, ...WORKER_FIELDS],
};

/**
 * Whether the step is only an approval. A default agent does not make it an agent step, but a default description or
 * script does.
 */
export function isStandaloneApproval(step: DefaultedStep): boolean {
  return (
    isSetOnStep(step, 'approval') &&
    !isSetOnStep(step, 'agent') &&
    step.description === undefined &&
    step.run === undefined
  );
}

/** The step's own fields decide whether it is a script. The defaults decide only if those don't. */
export function isScriptStep(step: DefaultedStep, diagnostics: Diagnostics): boolean {
  if (step.run === undefined) return false;
  if (isSetOnStep(step, 'run')) return true;
  if (isSetOnStep(step, 'description') || isSetOnStep(step, 'agent')) return false;
  if (step.description !== undefined) {
    const message = `step "${step.id}" inherits both run and description. Give it one of its own.`;
    diagnostics.error(step.origin('id').field, message);
  }
  return true;
}

/**
 * Removes the fields that don't apply to the executor. Inherited ones are dropped silently, and the step's own are
 * reported.
 */
export function dropUnsupportedFields(
  step: DefaultedStep,
  executor: ExecutorKind,
  diagnostics: Diagnostics,
): DefaultedStep {
  // A script may list skills to get their files on disk. Default skills are meant for prompts, so it does not inherit
  // them.
  const hasOwnSkills = isSetOnStep(step, 'skills') && step.skills !== 'auto';
  const unsupported: StepField[] = [
    ...UNSUPPORTED_FIELDS[executor],
    ...(executor === 'script' && !hasOwnSkills ? (['skills'] as const) : []),
  ];
  const narrowed = { ...step };
  for (const name of unsupported) {
    const value = step[name];
    narrowed[name] = undefined;
    if (!isSetOnStep(step, name) || (Array.isArray(value) && value.length === 0)) continue;
    const { field, owner } = step.origin(name);
    const conflict = describeConflict(step, name, executor);
    if (conflict) diagnostics.error(field, `${owner} ${conflict}`, 'key');
    else
      diagnostics.warn(field, `${name} has no effect on ${owner}, which is done by a ${executor}. Remove it.`, 'key');
  }
  return narrowed;
}

/** Returns an error for fields that the author relies on, where a warning would not be enough. */
function describeConflict({ tools = [] }: DefaultedStep, name: StepField, executor: ExecutorKind): string | undefined {
  if (name === 'agent') return "has both run and agent. Keep one; to check an agent's work, use verify.";
  if (name === 'forEach') return 'has forEach, but no work to do for each item. Give it a description or run.';
  const modelTool = name === 'tools' && tools.find((id) => isBuiltInTool(id) && !isContainerTool(id));
  if (!modelTool && name !== 'delegates') return undefined;
  const what = modelTool ? `the tool "${modelTool}"` : name;
  return `is done by a ${executor}, which can't have ${what}. Remove it, or give the step to a model.`;
}
