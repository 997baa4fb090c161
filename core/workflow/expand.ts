// Expands a workflow into the graph of steps that a run executes. Most runs have their whole graph at the start
// (`expandWorkflow`). A plan or a repository's skills add the rest later (`expandPlan`, `expandCheckout`).
import { parseDurationMs } from '../api/field-schemas.ts';
import {
  buildWorkflow,
  definesWork,
  stepIdSchema,
  workflowDefaults,
  type Workflow,
  type WorkflowSpec,
  type WorkflowStep,
} from '../api/manifest.ts';
import { getKindInfo, isShareable } from '../api/step-kinds.ts';
import { findCallableAgents, pinStep, PLAN_STEP, type Step, type UnpinnedStep } from '../api/step.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { mergeCatalogs } from '../catalog/layers.ts';
import { takeCatalogSnapshot, type CatalogSelection } from '../catalog/pack/write.ts';
import type { CatalogSnapshot } from '../catalog/pin.ts';
import { limits } from '../limits.ts';
import {
  Diagnostics,
  formatDiagnostic,
  formatField,
  getErrorMessage,
  InputError,
  isErrorDiagnostic,
  type FieldLocator,
} from '../parse/diagnostics.ts';
import { toObjectDocument } from '../parse/document.ts';
import { validateDocument } from '../parse/validate.ts';
import { isGrantedAgent, isGrantedTool, planSchema, toWorkflowSteps } from '../planner/plan.ts';
import { withListPrice } from '../pricing/list-prices.ts';
import type { WorkspaceSource } from '../run/assignment.ts';
import type { RunPolicy } from '../run/events.ts';
import { runToCompletion, type SlicedWork } from '../slices.ts';
import { formatCount } from '../text.ts';
import { checkCallableAgents, getPlanGrants, MODEL_AGENT, withInlineAgents, withoutUnusableAgents } from './agents.ts';
import type { WorkflowDefinition } from './definition.ts';
import { buildLiteralInputs, checkScriptInputs, resolveInputs, resolveWorkspace } from './inputs.ts';
import type { ResolveContext } from './lookup.ts';
import { overlaySpec } from './overlay.ts';
import { resolveSteps } from './resolve.ts';
import { checkExpandedSize } from './size-limit.ts';
import { readRepositorySkills } from './skills.ts';
import { appendPatchStep, buildCheckoutStep, placeAfterCheckout, resolvePlanStep } from './system-steps.ts';
import { withWorkflowMcpServers } from './tools.ts';

/** Everything a run needs from its workflow and catalog. Neither is read again after this. */
export interface ExpandedWorkflow {
  /** In manifest order. A goal has only its planning step. A workspace adds a checkout step and a patch step. */
  steps: Step[];
  snapshot: CatalogSnapshot;
  inputs: Record<string, string>;
  parallelism: number;
  policy?: RunPolicy;
  workspace?: WorkspaceSource;
  /**
   * With `workspace.skills`, `steps` holds only the checkout. This has the steps that will follow it, resolved without
   * the repository's skills, and the skill ids and globs that the repository must supply.
   */
  provisional?: { steps: Step[]; uncheckedSkills: string[] };
  /** All the run's warnings, including the definition's. */
  warnings: string[];
}

const MAX_CATALOG_ERRORS_SHOWN = 10;

/**
 * Validates a definition against a catalog, resolves its steps, and pins the catalog entries that they use. Throws an
 * `InputError` that lists every error. Only a cluster's catalog has a name.
 */
export function expandWorkflow(definition: WorkflowDefinition, base: Catalog, catalogName?: string): ExpandedWorkflow {
  return runToCompletion(expandWorkflowInSlices(definition, base, catalogName));
}

/** `expandWorkflow` as a generator that yields regularly, because routing and compiling schemas can take minutes. */
export function* expandWorkflowInSlices(
  definition: WorkflowDefinition,
  base: Catalog,
  catalogName?: string,
): SlicedWork<ExpandedWorkflow> {
  const { spec } = definition;
  checkTemplateIsApplied(definition);
  checkRerunIsApplied(definition);
  const diagnostics = new Diagnostics(definition.locate);
  const withAgents = withListPrices(withInlineAgents(base, spec, diagnostics));
  const catalog = withWorkflowMcpServers(withAgents, spec, diagnostics);
  const inputs = resolveInputs(spec, diagnostics);
  checkScriptInputs(spec, diagnostics);
  checkExpandedSize(spec, definition.locate);
  const workspace = spec.workspace && resolveWorkspace(spec.workspace, inputs, diagnostics);
  // A repository's skills may add or replace any id, so skills are checked after the checkout.
  const defersSkills = workspace?.skills !== undefined;
  const skillDiagnostics = defersSkills ? new Diagnostics(definition.locate) : diagnostics;
  const graph = yield* resolveGraph(spec, { catalog, catalogName, diagnostics, skillDiagnostics });
  checkCallableAgents(spec, graph, { catalog, diagnostics });
  if (spec.pods === 'Shared' && spec.goal === undefined && !graph.some(isShareable)) {
    diagnostics.warn(['pods'], 'no pod is shared, as each step has a tool container or a profile, or needs no pod.');
  }
  if (catalogName === undefined && (spec.catalog ?? 'default') !== 'default') {
    const message = `the catalog "${spec.catalog}" is only read in a cluster. For a local run, use --catalog DIR.`;
    diagnostics.warn(['catalog'], message);
  }
  const warnings = [...definition.warnings, ...diagnostics.finish()].map(formatDiagnostic);

  const offered = spec.goal === undefined ? { catalog, warnings: [] } : withoutUnusableAgents(catalog, spec);
  const snapshot = takeCatalogSnapshot(offered.catalog, defersSkills ? 'all' : findCatalogUse(graph, catalog));
  const pin = (steps: readonly UnpinnedStep[]): Step[] => steps.map((step) => pinStep(step, snapshot.pin.digest));
  const policy = buildPolicy(definition);
  const agentWarnings = listAgentWarnings(catalog, findCallableAgents(graph, catalog));
  return {
    steps: pin([...(workspace?.git ? [buildCheckoutStep(spec)] : []), ...(defersSkills ? [] : graph)]),
    snapshot,
    inputs,
    parallelism: spec.parallelism ?? workflowDefaults.parallelism,
    ...(Object.keys(policy).length > 0 && { policy }),
    ...(workspace && { workspace }),
    ...(defersSkills && { provisional: { steps: pin(graph), uncheckedSkills: findMissingSkills(spec, catalog) } }),
    warnings: [...warnings, ...agentWarnings, ...offered.warnings, ...listCatalogWarnings(base)],
  };
}

/** Resolves every step that is known before planning, except the checkout. */
function* resolveGraph(spec: WorkflowSpec, context: ResolveContext): SlicedWork<UnpinnedStep[]> {
  if (spec.goal !== undefined) return placeAfterCheckout([resolvePlanStep(spec, spec.goal, context)], spec);
  return appendPatchStep(placeAfterCheckout(yield* resolveSteps(spec, context), spec), spec);
}

function checkTemplateIsApplied({ spec: { templateRef }, locate }: WorkflowDefinition): void {
  if (!templateRef) return;
  const hint = 'Put it in this file, after a line with ---, or run this Workflow in a cluster with "skillwave submit".';
  const message = `the WorkflowTemplate "${templateRef.name}" is not available here. ${hint}`;
  throw InputError.at(locate(['templateRef', 'name']), message);
}

function checkRerunIsApplied({ spec, locate }: WorkflowDefinition): void {
  if (!spec.rerun || definesWork(spec)) return;
  const message = `the steps are those of the run "${spec.rerun.of}", which is not available here. "skillwave rerun ${spec.rerun.of} --dry-run" checks them.`;
  throw InputError.at(locate(['rerun', 'of']), message);
}

function withListPrices(catalog: Catalog): Catalog {
  return { ...catalog, agents: new Map([...catalog.agents].map(([id, agent]) => [id, withListPrice(agent)])) };
}

function buildPolicy({ spec: { timeout, budget, pods }, template }: WorkflowDefinition): RunPolicy {
  return {
    ...(timeout !== undefined && { timeoutMs: parseDurationMs(timeout) }),
    ...(budget && { budget }),
    ...(pods === 'Shared' && { pods }),
    ...(template !== undefined && { template }),
  };
}

/** The catalog entries that these steps use. A plan may use any entry. */
function findCatalogUse(steps: readonly UnpinnedStep[], catalog: Catalog): CatalogSelection | 'all' {
  if (steps.some((step) => getKindInfo(step).readsWholeCatalog)) return 'all';
  return {
    agents: findCallableAgents(steps, catalog),
    skills: steps.flatMap(({ spec }) => [...spec.skills, ...spec.skillsOnDemand]),
    mcpServers: steps.flatMap(({ spec }) => spec.mcpProviders),
    tools: steps.flatMap(({ spec }) => spec.tools).filter((id) => catalog.tools.has(id)),
  };
}

function findMissingSkills({ defaults = {}, steps = [] }: WorkflowSpec, catalog: Catalog): string[] {
  const named = [defaults, ...steps].flatMap(({ skills = [], skillsOnDemand = [] }) => [
    ...(skills === 'auto' ? [] : skills),
    ...skillsOnDemand,
  ]);
  return [...new Set(named)].filter((id) => !catalog.skills.has(id));
}

function listAgentWarnings(catalog: Catalog, ids: Iterable<string>): string[] {
  return [...new Set(ids)].flatMap((id) => catalog.agents.get(id)?.warnings ?? []);
}

/** Reports catalog files that failed to load, because one may be an override that the user believes is active. */
function listCatalogWarnings(catalog: Catalog): string[] {
  const errors = catalog.problems.filter(isErrorDiagnostic);
  const shown = errors.slice(0, MAX_CATALOG_ERRORS_SHOWN).map(formatDiagnostic);
  const more = errors.length - shown.length;
  if (more === 0) return shown;
  return [...shown, `The catalog has ${formatCount(more, 'more problem')}; "skillwave catalog list" shows them all.`];
}

/** A plan whose gates have been converted to Workflow steps. */
type ParsedPlan = { summary?: string; steps: WorkflowStep[] };

type AddedSteps = { steps: Step[]; warnings: string[] };

/** The steps that a plan adds. `pin` is the digest of `catalog`, the run's snapshot. Throws an `InputError`. */
export function* expandPlan(spec: WorkflowSpec, output: string, catalog: Catalog, pin: string): SlicedWork<AddedSteps> {
  const plan = parsePlan(output, spec);
  const locate: FieldLocator = (field) => ({ path: formatField([field[0] === 'steps' ? 'plan' : 'spec', ...field]) });
  const diagnostics = new Diagnostics(locate);
  const planned = { ...spec, steps: plan.steps };
  checkExpandedSize(planned, locate);
  checkGrants(plan, spec, { catalog, diagnostics });
  const resolved = yield* resolveSteps(planned, { catalog, diagnostics });
  checkCallableAgents(spec, resolved, { catalog, diagnostics });
  const placed = resolved.map((step, index) => placeAfterPlanStep(step, plan.steps[index]?.skills));
  const steps = appendPatchStep(placed, spec).map((step) => pinStep(step, pin));
  const agents = [...findCallableAgents(steps, catalog)].filter((id) => id !== (spec.planner ?? spec.defaults?.agent));
  return { steps, warnings: [...diagnostics.finish().map(formatDiagnostic), ...listAgentWarnings(catalog, agents)] };
}

/**
 * Returns the steps that follow a checkout which read the repository's skills, and the new snapshot that they pin.
 * `catalog` is the run's first snapshot, with all its parts. Throws an `InputError`.
 */
export function* expandCheckout(
  spec: WorkflowSpec,
  output: string,
  catalog: Catalog,
): SlicedWork<AddedSteps & { snapshot: CatalogSnapshot }> {
  const { layer, warnings } = readRepositorySkills(parseJson(output, 'checkout'), spec.workspace?.skills ?? '.');
  const merged = mergeCatalogs([catalog, layer]);
  const locate: FieldLocator = (field) => ({ path: formatField(['spec', ...field]) });
  const [diagnostics, skillDiagnostics] = [new Diagnostics(locate), new Diagnostics(locate)];
  const graph = yield* resolveGraph(spec, { catalog: merged, diagnostics, skillDiagnostics });
  // Discard these warnings: they were reported when the run started.
  diagnostics.finish();
  const skillWarnings = skillDiagnostics.finish().map(formatDiagnostic);
  const snapshot = takeCatalogSnapshot(merged, findCatalogUse(graph, merged));
  const steps = graph.map((step) => pinStep(step, snapshot.pin.digest));
  return { steps, warnings: [...warnings, ...listCatalogWarnings(layer), ...skillWarnings], snapshot };
}

function checkGrants({ steps }: ParsedPlan, spec: WorkflowSpec, { catalog, diagnostics }: ResolveContext): void {
  const grants = getPlanGrants(spec);
  for (const [index, { id, agent, tools }] of steps.entries()) {
    const reject = (name: string, what: string): void => {
      const message = `the planned step "${id}" names ${what}, which the workflow does not grant.`;
      diagnostics.error(['steps', index, name], message);
    };
    if (tools?.some((tool) => !isGrantedTool(tool, grants))) reject('tools', 'the tool "shell"');
    const named = catalog.agents.get(agent ?? '');
    if (named && !isGrantedAgent(named, grants)) reject('agent', `the coding agent "${named.id}"`);
  }
}

/** Converts a plan to an editable Workflow that runs the same steps. */
export function planToWorkflow(name: string, spec: WorkflowSpec, output: string): Workflow {
  const { summary, steps } = parsePlan(output, spec);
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
  const metadata = { name, ...(summary && { annotations: { 'kubernetes.io/description': summary } }) };
  return buildWorkflow(metadata, overlaySpec({ ...planned, inputs: buildLiteralInputs(planned) }, kept));
}

function placeAfterPlanStep(step: UnpinnedStep, chosen: WorkflowStep['skills']): UnpinnedStep {
  const routed = step.spec.skills.map((id) => ({ id, why: 'chosen by the planner' }));
  return {
    ...step,
    ...(chosen && step.work.kind === 'agent' && { work: { ...step.work, routed } }),
    dependsOn: step.dependsOn.length > 0 ? step.dependsOn : [PLAN_STEP],
    wave: step.wave + 1,
  };
}

/** The worker has already validated the plan, but the controller does not trust a worker's output. */
function parsePlan(output: string, { defaults }: WorkflowSpec): ParsedPlan {
  const plan = validateDocument(toObjectDocument(parseJson(output, 'plan')), planSchema).value;
  const steps = toWorkflowSteps(plan.steps, defaults);
  if (steps.length >= limits.steps) {
    const message = `with the planner's own step, it is over the limit of ${formatCount(limits.steps, 'step')} a run.`;
    throw InputError.at('plan', `${message} Split the goal.`);
  }
  for (const [index, { id }] of plan.steps.entries()) {
    const [issue] = stepIdSchema.safeParse(id).error?.issues ?? [];
    if (issue) throw InputError.at(`plan.steps[${index}].id`, `"${id}" is not valid: ${issue.message}.`);
  }
  return { ...plan, steps };
}

function parseJson(output: string, name: string): unknown {
  try {
    return JSON.parse(output);
  } catch (error) {
    throw InputError.at(name, `is not JSON: ${getErrorMessage(error)}.`);
  }
}
