import type { Catalog } from '../catalog/catalog.ts';
import { mergeCatalogs } from '../catalog/layers.ts';
import type { Snapshot } from '../catalog/pin.ts';
import { takeSnapshot } from '../catalog/snapshot.ts';
import { formatField, objectDocument } from '../input/document.ts';
import { formatProblem, InputError, messageOf } from '../input/problem.ts';
import { parseShape } from '../input/shape.ts';
import { count } from '../input/text.ts';
import { limits } from '../limits.ts';
import { stepsOfPlan } from '../plan/gates.ts';
import { isGrantedAgent, isGrantedTool } from '../plan/grants.ts';
import { planSchema } from '../plan/plan.ts';
import type { Sliced } from '../slices.ts';
import { grantsOf, MODEL_AGENT } from './agents.ts';
import { Findings } from './findings.ts';
import type { PlaceOf } from './findings.ts';
import { withPatch } from './frame.ts';
import { checkGrowth } from './growth.ts';
import { inputsOf, literalInputs } from './inputs.ts';
import type { Lookup } from './lookup.ts';
import { API_VERSION, stepIdSchema } from './manifest.ts';
import type { Workflow, WorkflowSpec, WorkflowStep } from './manifest.ts';
import { agentWarnings, catalogWarnings, resolvingGraph, useOf } from './materialize.ts';
import { overlay } from './overlay.ts';
import { repositoryLayer } from './repository-skills.ts';
import { pinned, resolvingSteps } from './resolve.ts';
import type { Unpinned } from './resolve.ts';
import { agentsOf, checkRoster } from './roster.ts';
import { PLAN_STEP } from './step.ts';
import type { Step } from './step.ts';

/** A plan with its gates written out. */
interface ReadPlan {
  summary?: string;
  steps: WorkflowStep[];
}

/** The steps that a plan adds to its run. `catalog` is the run's snapshot. Throws an `InputError`. */
export function* expandingPlan(
  spec: WorkflowSpec,
  output: string,
  catalog: Catalog,
  digest: string,
): Sliced<{ steps: Step[]; warnings: string[] }> {
  const plan = readPlan(output, spec);
  const placeOf: PlaceOf = (field) => ({ path: formatField([field[0] === 'steps' ? 'plan' : 'spec', ...field]) });
  const findings = new Findings(placeOf);
  const inputs = inputsOf(spec);
  const planned = { ...spec, steps: plan.steps };
  checkGrowth(planned, inputs, placeOf);
  checkGrants(plan, spec, { catalog, findings });
  const resolved = yield* resolvingSteps(planned, inputs, { catalog, findings });
  checkRoster(spec, resolved, { catalog, findings });
  const placed = resolved.map((step, index) => afterPlanning(step, plan.steps[index]?.skills));
  const steps = withPatch(placed, spec).map((step) => pinned(step, digest));
  const agents = [...agentsOf(steps, catalog)].filter((id) => id !== (spec.planner ?? spec.defaults?.agent));
  return { steps, warnings: [...findings.settle().map(formatProblem), ...agentWarnings(catalog, agents)] };
}

/**
 * The steps that follow a checkout which read the workspace's skills, and the snapshot that they pin.
 * `catalog` is the run's first snapshot, with all its parts. Throws an `InputError`.
 */
export function* expandingCheckout(
  spec: WorkflowSpec,
  output: string,
  catalog: Catalog,
): Sliced<{ steps: Step[]; warnings: string[]; snapshot: Snapshot }> {
  const { layer, warnings } = repositoryLayer(parseJson(output, 'checkout'), spec.workspace?.skills ?? '.');
  const merged = mergeCatalogs([catalog, layer]);
  const placeOf: PlaceOf = (field) => ({ path: formatField(['spec', ...field]) });
  const [findings, skillFindings] = [new Findings(placeOf), new Findings(placeOf)];
  const graph = yield* resolvingGraph(spec, inputsOf(spec), { catalog: merged, findings, skillFindings });
  // Its warnings were given when the run started.
  findings.settle();
  const aboutSkills = skillFindings.settle().map(formatProblem);
  const snapshot = takeSnapshot(merged, useOf(graph, merged));
  return {
    steps: graph.map((step) => pinned(step, snapshot.pin.digest)),
    warnings: [...warnings, ...catalogWarnings(layer), ...aboutSkills],
    snapshot,
  };
}

function checkGrants({ steps }: ReadPlan, spec: WorkflowSpec, { catalog, findings }: Lookup): void {
  const grants = grantsOf(spec);
  for (const [index, { id, agent, tools }] of steps.entries()) {
    const refuse = (name: string, what: string): void =>
      findings.error(
        ['steps', index, name],
        `the planned step "${id}" names ${what}, which the workflow does not grant.`,
      );
    if (tools?.some((tool) => !isGrantedTool(tool, grants))) refuse('tools', 'the tool "shell"');
    const named = catalog.agents.get(agent ?? '');
    if (named && !isGrantedAgent(named, grants)) refuse('agent', `the coding agent "${named.id}"`);
  }
}

/** A plan as a Workflow that runs the same steps, for a person to edit. */
export function plannedWorkflow(name: string, spec: WorkflowSpec, output: string): Workflow {
  const { summary, steps } = readPlan(output, spec);
  const { goal: _goal, planner, ...kept } = spec;
  const planned: WorkflowSpec = {
    steps: steps.map(({ id, dependsOn = [], agent, ...rest }) => ({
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

function afterPlanning(step: Unpinned, chosen: WorkflowStep['skills']): Unpinned {
  const routed = step.spec.skills.map((id) => ({ id, why: 'chosen by the planner' }));
  return {
    ...step,
    ...(chosen && step.work.kind === 'agent' && { work: { ...step.work, routed } }),
    dependsOn: step.dependsOn.length > 0 ? step.dependsOn : [PLAN_STEP],
    wave: step.wave + 1,
  };
}

/** A worker has checked the plan already, but a worker's word is not taken for what the controller commits. */
function readPlan(output: string, { defaults }: WorkflowSpec): ReadPlan {
  const plan = parseShape(objectDocument(parseJson(output, 'plan')), planSchema).value;
  const steps = stepsOfPlan(plan.steps, defaults);
  if (steps.length >= limits.steps) {
    const message = `with the planner's own step, it is over the limit of ${count(limits.steps, 'step')} a run.`;
    throw InputError.at('plan', `${message} Split the goal.`);
  }
  for (const [index, { id }] of plan.steps.entries()) {
    const [fault] = stepIdSchema.safeParse(id).error?.issues ?? [];
    if (fault) throw InputError.at(`plan.steps[${index}].id`, `"${id}" is not valid: ${fault.message}.`);
  }
  return { ...plan, steps };
}

function parseJson(output: string, name: string): unknown {
  try {
    return JSON.parse(output);
  } catch (error) {
    throw InputError.at(name, `is not JSON: ${messageOf(error)}.`);
  }
}
