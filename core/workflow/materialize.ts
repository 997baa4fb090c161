import type { Catalog } from '../catalog/catalog.ts';
import type { Snapshot } from '../catalog/pin.ts';
import { takeSnapshot } from '../catalog/snapshot.ts';
import type { Use } from '../catalog/snapshot.ts';
import { errorAt, formatProblem, InputError, isError } from '../input/problem.ts';
import { count } from '../input/text.ts';
import { withListing } from '../money/list-prices.ts';
import type { WorkspaceSource } from '../run/assignment.ts';
import type { Policy } from '../run/policy.ts';
import { atOnce } from '../slices.ts';
import type { Sliced } from '../slices.ts';
import { withAgents } from './agents.ts';
import type { Definition } from './definition.ts';
import { durationMs } from './duration.ts';
import { Findings } from './findings.ts';
import { afterCheckout, checkoutStep, withPatch } from './frame.ts';
import { checkGrowth } from './growth.ts';
import { resolveInputs } from './inputs.ts';
import type { Lookup } from './lookup.ts';
import { builtIn, hasWork } from './manifest.ts';
import type { WorkflowSpec } from './manifest.ts';
import { withServers } from './mcp.ts';
import { pinned, resolvePlanStep, resolvingSteps } from './resolve.ts';
import type { Unpinned } from './resolve.ts';
import { agentsOf, checkRoster, withoutUnfit } from './roster.ts';
import { checkScriptInputs } from './scripts.ts';
import { isShareable } from './step.ts';
import type { Step } from './step.ts';
import { resolveWorkspace } from './workspace.ts';

/** All that a run needs of its workflow and its catalog. Neither is read again. */
export interface Materialized {
  /** In their listed order. For a goal, the one step that plans it. A workspace adds a checkout and a patch. */
  steps: Step[];
  snapshot: Snapshot;
  inputs: Record<string, string>;
  parallelism: number;
  policy?: Policy;
  workspace?: WorkspaceSource;
  /**
   * With `workspace.skills`, `steps` is the checkout alone. These are the steps that will follow it,
   * as they would be without the repository's skills, and the ids and globs that are left for those to supply.
   */
  foreseen?: { steps: Step[]; uncheckedSkills: string[] };
  /** All of the run's, the definition's among them. */
  warnings: string[];
}

const CATALOG_PROBLEMS_SHOWN = 10;

/**
 * Checks a definition against a catalog, and pins what it uses. Throws an `InputError` with every fault.
 * Only a cluster's catalog has a name.
 */
export function materialize(definition: Definition, base: Catalog, catalogName?: string): Materialized {
  return atOnce(materializing(definition, base, catalogName));
}

/** The same in slices, since routing and compiling schemas can take minutes. */
export function* materializing(definition: Definition, base: Catalog, catalogName?: string): Sliced<Materialized> {
  const { spec } = definition;
  checkTemplateIsApplied(definition);
  checkPastIsApplied(definition);
  const findings = new Findings(definition.placeOf);
  const catalog = withServers(withListings(withAgents(base, spec, findings)), spec.mcpProviders ?? [], findings);
  const inputs = resolveInputs(spec, findings);
  checkScriptInputs(spec, findings);
  checkGrowth(spec, inputs, definition.placeOf);
  const workspace = spec.workspace && resolveWorkspace(spec.workspace, inputs, findings);
  // A repository's skills may supply or replace any id, so skills are judged once it is checked out.
  const waits = workspace?.skills !== undefined;
  const skillFindings = waits ? new Findings(definition.placeOf) : findings;
  const graph = yield* resolvingGraph(spec, inputs, { catalog, catalogName, findings, skillFindings });
  checkRoster(spec, graph, { catalog, findings });
  if (spec.pods === 'Shared' && spec.goal === undefined && !graph.some((step) => isShareable(pinned(step, '')))) {
    findings.warn(['pods'], 'no pod is shared, as each step has a tool container or a profile, or needs no pod.');
  }
  if (catalogName === undefined && (spec.catalog ?? 'default') !== 'default') {
    findings.warn(
      ['catalog'],
      `the catalog "${spec.catalog}" is a cluster's, and is not read here. --catalog gives a folder.`,
    );
  }
  const warnings = [...definition.warnings, ...findings.settle()].map(formatProblem);

  const offered = spec.goal === undefined ? { catalog, warnings: [] } : withoutUnfit(catalog, spec);
  const snapshot = takeSnapshot(offered.catalog, waits ? 'all' : useOf(graph, catalog));
  const pin = (steps: readonly Unpinned[]): Step[] => steps.map((step) => pinned(step, snapshot.pin.digest));
  const policy = policyOf(definition);
  return {
    steps: pin([...(workspace?.git ? [checkoutStep(spec)] : []), ...(waits ? [] : graph)]),
    snapshot,
    inputs,
    parallelism: spec.parallelism ?? builtIn.parallelism,
    ...(Object.keys(policy).length > 0 && { policy }),
    ...(workspace && { workspace }),
    ...(waits && { foreseen: { steps: pin(graph), uncheckedSkills: skillsLacking(spec, catalog) } }),
    warnings: [
      ...warnings,
      ...agentWarnings(catalog, agentsOf(graph, catalog)),
      ...offered.warnings,
      ...catalogWarnings(base),
    ],
  };
}

function checkTemplateIsApplied({ spec: { templateRef }, placeOf }: Definition): void {
  if (!templateRef) return;
  const mend = 'Put it in this file, after a line with ---, or run this Workflow in a cluster with "skillwave submit".';
  const message = `the WorkflowTemplate "${templateRef.name}" is not at hand. ${mend}`;
  throw new InputError([errorAt(placeOf(['templateRef', 'name']), message)]);
}

function checkPastIsApplied({ spec, placeOf }: Definition): void {
  if (!spec.rerun || hasWork(spec)) return;
  const message = `the steps are those of the run "${spec.rerun.of}", which is not at hand. "skillwave rerun ${spec.rerun.of} --dry-run" checks them.`;
  throw new InputError([errorAt(placeOf(['rerun', 'of']), message)]);
}

function withListings(catalog: Catalog): Catalog {
  return { ...catalog, agents: new Map([...catalog.agents].map(([id, agent]) => [id, withListing(agent)])) };
}

function policyOf({ spec: { timeout, budget, pods }, template }: Definition): Policy {
  return {
    ...(timeout !== undefined && { timeoutMs: durationMs(timeout) }),
    ...(budget && { budget }),
    ...(pods === 'Shared' && { pods }),
    ...(template !== undefined && { template }),
  };
}

/** Every step but the checkout, as far as they are known before a plan. */
export function* resolvingGraph(
  spec: WorkflowSpec,
  inputs: Record<string, string>,
  lookup: Lookup,
): Sliced<Unpinned[]> {
  if (spec.goal !== undefined) return afterCheckout([resolvePlanStep(spec, spec.goal, lookup)], spec);
  return withPatch(afterCheckout(yield* resolvingSteps(spec, inputs, lookup), spec), spec);
}

/** What these steps need of the catalog. A plan may name anything. */
export function useOf(steps: readonly Unpinned[], catalog: Catalog): Use | 'all' {
  if (steps.some(({ work }) => work.kind === 'plan')) return 'all';
  return {
    agents: agentsOf(steps, catalog),
    skills: steps.flatMap(({ spec }) => [...spec.skills, ...spec.skillsOnDemand]),
    mcpServers: steps.flatMap(({ spec }) => spec.mcpProviders),
    tools: steps.flatMap(({ spec }) => spec.tools).filter((id) => catalog.tools.has(id)),
  };
}

function skillsLacking({ defaults = {}, steps = [] }: WorkflowSpec, catalog: Catalog): string[] {
  const named = [defaults, ...steps].flatMap(({ skills = [], skillsOnDemand = [] }) => [
    ...(skills === 'auto' ? [] : skills),
    ...skillsOnDemand,
  ]);
  return [...new Set(named)].filter((id) => !catalog.skills.has(id));
}

export function agentWarnings(catalog: Catalog, ids: Iterable<string>): string[] {
  return [...new Set(ids)].flatMap((id) => catalog.agents.get(id)?.warnings ?? []);
}

/** A file that did not load may be the override that the user believes is in force. */
export function catalogWarnings(catalog: Catalog): string[] {
  const errors = catalog.problems.filter(isError);
  const shown = errors.slice(0, CATALOG_PROBLEMS_SHOWN).map(formatProblem);
  const more = errors.length - shown.length;
  if (more === 0) return shown;
  return [...shown, `The catalog has ${count(more, 'more problem')}; "skillwave catalog list" shows them all.`];
}
