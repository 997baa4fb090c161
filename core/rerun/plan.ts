import type { Catalog, CatalogAgent, Entry } from '../catalog/catalog.ts';
import type { Pin } from '../catalog/pin.ts';
import type { Environment } from '../environment.ts';
import { makeOffer, planningOf } from '../plan/offer.ts';
import { buildingRouter } from '../routing/router.ts';
import type { Difference } from '../run/reuse.ts';
import { stepOf } from '../run/run.ts';
import type { Run } from '../run/run.ts';
import type { Sliced } from '../slices.ts';
import { PLAN_STEP } from '../workflow/step.ts';
import type { Step, StepSpec } from '../workflow/step.ts';
import { differencesBetween } from './ingredient.ts';
import type { Ingredient } from './ingredient.ts';

/** What decides a planner's offer besides the catalog, as plain data. */
export interface OfferInput {
  pin: Pin;
  step: Step;
  inputs: Record<string, string>;
}

export interface OfferComparison {
  now: OfferInput;
  past: OfferInput;
  /** The past run's steps. */
  planned: StepSpec[];
}

export function offerComparison(now: Run, past: Run): OfferComparison {
  const inputOf = (run: Run): OfferInput => {
    if (!run.pin) throw new Error('a run without a catalog has no planner');
    return { pin: run.pin, step: stepOf(run, PLAN_STEP).step, inputs: run.started?.inputs ?? {} };
  };
  return { now: inputOf(now), past: inputOf(past), planned: [...past.steps.values()].map(({ step }) => step.spec) };
}

/**
 * How what a planner would be told of the catalog differs from what it was. The order of its shortlist is left out:
 * an edit to any skill's body may shift that, and a new plan would leave nothing to compare.
 */
export function* comparingOffers(
  { now, past, planned }: OfferComparison,
  catalogs: Record<'now' | 'past', Catalog>,
): Sliced<Difference[]> {
  return differencesBetween(yield* offerOf(past, catalogs.past, planned), yield* offerOf(now, catalogs.now, planned));
}

function* offerOf({ step, inputs }: OfferInput, catalog: Catalog, planned: readonly StepSpec[]): Sliced<Ingredient[]> {
  const { spec, work } = step;
  const planner = catalog.agents.get(spec.agent ?? '');
  if (work.kind !== 'plan' || !planner) return [];
  // It is given no skills, as it would index them all at once.
  const given = { inputs, catalog: { ...catalog, skills: new Map() }, env: {}, planner };
  const planning = { ...planningOf(work, given), catalog, router: yield* buildingRouter(catalog) };
  // Only a worker knows which gates are open, so this takes what is offered with none and with all of them.
  const offers = [planning, { ...planning, env: openingEveryGate(catalog) }].map(makeOffer);
  const offered = offers.flatMap(({ skills, agents, mcpServers, tools }) => [
    ...skills.map((entry) => ofEntry('skill', entry)),
    ...agents.map(ofAgent),
    ...mcpServers.map((entry) => ofEntry('MCP server', entry)),
    ...tools.map((entry) => ofEntry('tool', entry)),
  ]);
  return [...new Map([...offered, ...stillThere(planned, catalog)].map((each) => [each.label, each])).values()];
}

function openingEveryGate({ skills, mcpServers, tools }: Catalog): Environment {
  const entries = [...skills.values(), ...mcpServers.values(), ...tools.values()];
  const names = entries.flatMap(({ gates }) => [...gates.requiredEnv, ...gates.requiredEnvAny]);
  return Object.fromEntries(names.map((name) => [name, 'set']));
}

function offer(what: string, id: string, value: Ingredient['value']): Ingredient {
  return { kind: 'Offer', name: id, label: `what the planner is told of ${what} "${id}"`, value };
}

function ofEntry(
  what: string,
  { id, summary, description, capabilities, goodFor, plannerHint, gates }: Entry,
): Ingredient {
  return offer(what, id, { description: summary ?? description, capabilities, goodFor, plannerHint, gates });
}

function ofAgent({ id, role, goal, plannerHint }: CatalogAgent): Ingredient {
  return offer('agent', id, { role, goal, plannerHint });
}

/** A plan may name what it was not offered, and can't be reused without it. */
function stillThere(planned: readonly StepSpec[], catalog: Catalog): Ingredient[] {
  const named = (what: string, ids: readonly string[], among: ReadonlyMap<string, unknown>): Ingredient[] =>
    ids.filter((id) => among.has(id)).map((id) => ({ ...offer(what, id, ''), label: `the plan's ${what} "${id}"` }));
  return planned.flatMap((spec) => [
    ...named('skill', spec.skills, catalog.skills),
    ...named('agent', spec.agent === undefined ? [] : [spec.agent], catalog.agents),
    ...named('MCP server', spec.mcpProviders, catalog.mcpServers),
  ]);
}
