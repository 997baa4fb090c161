import { PLAN_STEP, type Step, type StepSpec } from '../../core/api/step.ts';
import type { Catalog, CatalogEntry } from '../../core/catalog/catalog.ts';
import type { CatalogPin } from '../../core/catalog/pin.ts';
import type { Environment } from '../../core/environment.ts';
import { buildPlannerOffer, createPlanningContext } from '../../core/planner/offer.ts';
import { buildRouterInSlices } from '../../core/routing/router.ts';
import type { ReuseDifference } from '../../core/run/events.ts';
import { getStep, type Run } from '../../core/run/run.ts';
import type { SlicedWork } from '../../core/slices.ts';
import { diffCacheKeys, type KeyPart } from './cache-key.ts';

/** The inputs of a planner's offer other than the catalog, as plain data. */
export interface OfferInput {
  pin: CatalogPin;
  step: Step;
  inputs: Record<string, string>;
}

export interface OfferComparison {
  now: OfferInput;
  past: OfferInput;
  /** The past run's steps. */
  planned: StepSpec[];
}

export function buildOfferComparison(now: Run, past: Run): OfferComparison {
  const toOfferInput = (run: Run): OfferInput => {
    if (!run.pin) throw new Error('a run without a catalog has no planner');
    return { pin: run.pin, step: getStep(run, PLAN_STEP).step, inputs: run.started?.inputs ?? {} };
  };
  const planned = [...past.steps.values()].map(({ step }) => step.spec);
  return { now: toOfferInput(now), past: toOfferInput(past), planned };
}

/**
 * Compares what the planner would be offered from the catalog with what it was offered. The order of the shortlist is
 * ignored: an edit to any skill's body can change it, and a new plan would leave nothing to compare.
 */
export function* compareOffersInSlices(
  { now, past, planned }: OfferComparison,
  catalogs: Record<'now' | 'past', Catalog>,
): SlicedWork<ReuseDifference[]> {
  const pastKey = yield* buildOfferKey(past, catalogs.past, planned);
  return diffCacheKeys(pastKey, yield* buildOfferKey(now, catalogs.now, planned));
}

function* buildOfferKey({ step, inputs }: OfferInput, catalog: Catalog, planned: StepSpec[]): SlicedWork<KeyPart[]> {
  const { spec, work } = step;
  const planner = catalog.agents.get(spec.agent ?? '');
  if (work.kind !== 'plan' || !planner) return [];
  // Pass no skills here, because they would all be indexed in one synchronous call.
  const given = { inputs, catalog: { ...catalog, skills: new Map() }, env: {}, planner };
  const planning = { ...createPlanningContext(work, given), catalog, router: yield* buildRouterInSlices(catalog) };
  // Only a worker knows which required variables are set, so compute the offer both with none and with all of them.
  const offers = [planning, { ...planning, env: satisfyAllRequirements(catalog) }].map(buildPlannerOffer);
  const offered = offers.flatMap(({ skills, agents, mcpServers, tools }) => [
    ...skills.map((entry) => entryPart('skill', entry)),
    ...agents.map(({ id, role, goal, plannerHint }) => offerPart('agent', id, { role, goal, plannerHint })),
    ...mcpServers.map((entry) => entryPart('MCP server', entry)),
    ...tools.map((entry) => entryPart('tool', entry)),
  ]);
  return [...new Map([...offered, ...plannedEntryParts(planned, catalog)].map((each) => [each.label, each])).values()];
}

function satisfyAllRequirements({ skills, mcpServers, tools }: Catalog): Environment {
  const entries = [...skills.values(), ...mcpServers.values(), ...tools.values()];
  const names = entries.flatMap(({ gates }) => [...gates.requiredEnv, ...gates.requiredEnvAny]);
  return Object.fromEntries(names.map((name) => [name, 'set']));
}

function offerPart(what: string, id: string, value: KeyPart['value']): KeyPart {
  return { kind: 'Offer', name: id, label: `what the planner is told of ${what} "${id}"`, value };
}

function entryPart(what: string, entry: CatalogEntry): KeyPart {
  const { id, summary, description, capabilities, goodFor, plannerHint, gates } = entry;
  return offerPart(what, id, { description: summary ?? description, capabilities, goodFor, plannerHint, gates });
}

/** A plan may name catalog entries that it was not offered, and it cannot be reused if they are gone. */
function plannedEntryParts(planned: readonly StepSpec[], catalog: Catalog): KeyPart[] {
  const named = (what: string, ids: readonly string[], among: ReadonlyMap<string, unknown>): KeyPart[] =>
    ids.flatMap((id) => (among.has(id) ? { ...offerPart(what, id, ''), label: `the plan's ${what} "${id}"` } : []));
  return planned.flatMap((spec) => [
    ...named('skill', spec.skills, catalog.skills),
    ...named('agent', spec.agent === undefined ? [] : [spec.agent], catalog.agents),
    ...named('MCP server', spec.mcpProviders, catalog.mcpServers),
  ]);
}
