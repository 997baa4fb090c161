import { isSetOnStep, type DefaultedStep, type StepField } from '../api/graph.ts';
import type { StepKind } from '../api/step-kinds.ts';
import { isBuiltInTool, isContainerTool } from '../catalog/tools.ts';
import type { Diagnostics } from '../parse/diagnostics.ts';

/** The kinds of step that users write and that have no agent. A kind that only Skillwave adds is excluded here. */
type AgentlessKind = Exclude<StepKind, 'agent' | 'plan' | 'checkout' | 'patch'>;

/** Who or what performs a step. It decides which manifest fields apply. */
export type ExecutorKind = 'model' | 'coding agent' | AgentlessKind;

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

/** The fields for Skillwave's own agent loop, which a coding agent replaces. */
const LOOP_FIELDS: readonly StepField[] = ['tools', 'delegates', 'mcpProviders', 'maxTurns'];

/** `name` is for messages, and `unsupported` lists the fields that have no meaning for the executor. */
type ExecutorInfo = { name: string; needsContainer: boolean; unsupported: readonly StepField[] };

export const executors: Record<ExecutorKind, ExecutorInfo> = {
  model: { name: 'model', needsContainer: false, unsupported: ['run'] },
  'coding agent': { name: 'coding agent', needsContainer: true, unsupported: ['run', ...LOOP_FIELDS] },
  script: { name: 'script', needsContainer: true, unsupported: AGENT_FIELDS },
  approval: { name: 'person', needsContainer: false, unsupported: [...AGENT_FIELDS, ...WORKER_FIELDS] },
};

/** A manifest does not name a step's kind, so these infer it from the step's fields. The first match wins. */
const KIND_TESTS: Record<AgentlessKind, (step: DefaultedStep, diagnostics: Diagnostics) => boolean> = {
  approval: isStandaloneApproval,
  script: isScriptStep,
};

/** Returns undefined for an agent step. */
export function findAgentlessKind(step: DefaultedStep, diagnostics: Diagnostics): AgentlessKind | undefined {
  return (Object.keys(KIND_TESTS) as AgentlessKind[]).find((kind) => KIND_TESTS[kind](step, diagnostics));
}

/** A default agent does not turn an approval into an agent step. A default description or script gives it work. */
function isStandaloneApproval(step: DefaultedStep): boolean {
  const hasWork = isSetOnStep(step, 'agent') || step.description !== undefined || step.run !== undefined;
  return isSetOnStep(step, 'approval') && !hasWork;
}

/** The step's own fields decide whether it is a script. The defaults decide only if those don't. */
function isScriptStep(step: DefaultedStep, diagnostics: Diagnostics): boolean {
  if (step.run === undefined) return false;
  if (isSetOnStep(step, 'run')) return true;
  if (isSetOnStep(step, 'description') || isSetOnStep(step, 'agent')) return false;
  if (step.description !== undefined) {
    const message = `step "${step.id}" inherits both run and description. Give it one of its own.`;
    diagnostics.error(step.origin('id').field, message);
  }
  return true;
}

/** Removes the fields that don't apply to the executor. Reports the step's own, and not the inherited ones. */
export function dropUnsupported(step: DefaultedStep, executor: ExecutorKind, diagnostics: Diagnostics): DefaultedStep {
  const { name: performer, unsupported } = executors[executor];
  // A script may list skills to get their files on disk. It does not inherit them, as the defaults are for prompts.
  const dropsSkills = executor === 'script' && (!isSetOnStep(step, 'skills') || step.skills === 'auto');
  const narrowed = { ...step };
  for (const name of unsupported.concat(dropsSkills ? ['skills'] : [])) {
    narrowed[name] = undefined;
    if (!isFilledOnStep(step, name)) continue;
    const { field, owner } = step.origin(name);
    const conflict = describeConflict(step, name, performer);
    const ignored = `${name} has no effect on ${owner}, which is done by a ${performer}. Remove it.`;
    if (conflict) diagnostics.error(field, `${owner} ${conflict}`, 'key');
    else diagnostics.warn(field, ignored, 'key');
  }
  return narrowed;
}

/** Whether the step sets the field itself, to anything but an empty list. */
export function isFilledOnStep(step: DefaultedStep, name: StepField): boolean {
  const value = step[name];
  return isSetOnStep(step, name) && !(Array.isArray(value) && value.length === 0);
}

/** Returns an error for fields that the author relies on, where a warning would not be enough. */
function describeConflict({ tools = [] }: DefaultedStep, name: StepField, performer: string): string | undefined {
  if (name === 'agent') return "has both run and agent. Keep one; to check an agent's work, use verify.";
  if (name === 'forEach') return 'has forEach, but no work to do for each item. Give it a description or run.';
  const modelTool = name === 'tools' && tools.find((id) => isBuiltInTool(id) && !isContainerTool(id));
  if (!modelTool && name !== 'delegates') return undefined;
  const what = modelTool ? `the tool "${modelTool}"` : name;
  return `is done by a ${performer}, which can't have ${what}. Remove it, or give the step to a model.`;
}
