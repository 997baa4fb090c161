import type { Catalog } from '../catalog/catalog.ts';
import { formatField, objectDocument } from '../input/document.ts';
import { formatProblem, InputError, messageOf } from '../input/problem.ts';
import { parseShape } from '../input/shape.ts';
import { count } from '../input/text.ts';
import { limits } from '../limits.ts';
import { planSchema } from '../plan/plan.ts';
import type { Plan } from '../plan/plan.ts';
import { MODEL_AGENT } from './agents.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { checkGrowth } from './growth.ts';
import { literalInputs } from './inputs.ts';
import { API_VERSION, stepIdSchema } from './manifest.ts';
import type { Workflow, WorkflowSpec } from './manifest.ts';
import { agentWarnings } from './materialize.ts';
import { overlay } from './overlay.ts';
import { pinned, resolveSteps } from './resolve.ts';
import type { Unpinned } from './resolve.ts';
import { PLAN_STEP } from './step.ts';
import type { Step } from './step.ts';

/** The steps that a plan adds to its run. `catalog` is the run's snapshot. Throws an `InputError`. */
export function expandPlan(
  spec: WorkflowSpec,
  output: string,
  catalog: Catalog,
  digest: string,
): { steps: Step[]; warnings: string[] } {
  const plan = readPlan(output);
  const placeOf: PlaceOf = (field) => ({ path: formatField([field[0] === 'steps' ? 'plan' : 'spec', ...field]) });
  const findings = new Findings(placeOf);
  const inputs = Object.fromEntries(Object.entries(spec.inputs ?? {}).map(([name, value]) => [name, value ?? '']));
  const planned = { ...spec, steps: plan.steps };
  checkGrowth(planned, inputs, placeOf);
  const resolved = resolveSteps(planned, inputs, { catalog, findings });
  const steps = resolved.map((step, index) => pinned(afterPlanning(step, plan.steps[index]?.skills), digest));
  const agents = steps
    .flatMap((step) => step.spec.agent ?? [])
    .filter((id) => id !== (spec.planner ?? spec.defaults?.agent));
  return { steps, warnings: [...findings.settle().map(formatProblem), ...agentWarnings(catalog, agents)] };
}

/** A plan as a Workflow that runs the same steps, for a person to edit. */
export function plannedWorkflow(name: string, spec: WorkflowSpec, output: string): Workflow {
  const { summary, steps } = readPlan(output);
  const { goal: _goal, planner, ...kept } = spec;
  const planned: WorkflowSpec = {
    steps: steps.map(({ id, dependsOn, agent, ...rest }) => ({
      id,
      ...((dependsOn.length > 0 || spec.defaults?.dependsOn) && { dependsOn }),
      ...(agent !== undefined && agent !== MODEL_AGENT && { agent }),
      ...rest,
    })),
    ...(planner !== undefined && spec.model === undefined && { defaults: { agent: planner } }),
  };
  return {
    apiVersion: API_VERSION,
    kind: 'Workflow',
    metadata: { name, ...(summary && { annotations: { 'kubernetes.io/description': summary } }) },
    spec: overlay({ ...planned, inputs: literalInputs(planned) }, kept),
  };
}

function afterPlanning(step: Unpinned, chosen: string[] | undefined): Unpinned {
  const routed = step.spec.skills.map((id) => ({ id, why: 'chosen by the planner' }));
  return {
    ...step,
    ...(chosen && step.work.kind === 'agent' && { work: { ...step.work, routed } }),
    dependsOn: step.dependsOn.length > 0 ? step.dependsOn : [PLAN_STEP],
    wave: step.wave + 1,
  };
}

/** A worker has checked the plan already, but a worker's word is not taken for what the controller commits. */
function readPlan(output: string): Plan {
  const plan = parseShape(objectDocument(parseJson(output)), planSchema).value;
  if (plan.steps.length >= limits.steps) {
    const message = `with the planner's own step, it is over the limit of ${count(limits.steps, 'step')} a run.`;
    throw InputError.at('plan', `${message} Split the goal.`);
  }
  for (const [index, { id }] of plan.steps.entries()) {
    const [fault] = stepIdSchema.safeParse(id).error?.issues ?? [];
    if (fault) throw InputError.at(`plan.steps[${index}].id`, `"${id}" is not valid: ${fault.message}.`);
  }
  return plan;
}

function parseJson(output: string): unknown {
  try {
    return JSON.parse(output);
  } catch (error) {
    throw InputError.at('plan', `is not JSON: ${messageOf(error)}.`);
  }
}
