import type { Catalog, CatalogAgent, Entry } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { makeOffer, planningOf } from '../plan/offer.ts';
import { buildingRouter } from '../routing/router.ts';
import type { Difference } from '../run/reuse.ts';
import { stepOf } from '../run/run.ts';
import type { Run } from '../run/run.ts';
import type { Sliced } from '../slices.ts';
import { PLAN_STEP } from '../workflow/step.ts';
import { differencesBetween } from './ingredient.ts';
import type { Ingredient, Side } from './ingredient.ts';

/**
 * How what a planner would be told of the catalog differs from what it was. The order of its shortlist is left out:
 * an edit to any skill's body may shift that, and a new plan would leave nothing to compare.
 */
export function* comparingOffers(now: Side, past: Side): Sliced<Difference[]> {
  return differencesBetween(yield* offerOf(past, past.run), yield* offerOf(now, past.run));
}

function* offerOf({ run, catalog }: Side, past: Run): Sliced<Ingredient[]> {
  const { spec, work } = stepOf(run, PLAN_STEP).step;
  const planner = catalog.agents.get(spec.agent ?? '');
  if (work.kind !== 'plan' || !planner) return [];
  // It is given no skills, as it would index them all at once.
  const given = { inputs: run.started?.inputs ?? {}, catalog: { ...catalog, skills: new Map() }, env: {}, planner };
  const planning = { ...planningOf(work, given), catalog, router: yield* buildingRouter(catalog) };
  // Only a worker knows which gates are open, so this takes what is offered with none and with all of them.
  const offers = [planning, { ...planning, env: openingEveryGate(catalog) }].map(makeOffer);
  const offered = offers.flatMap(({ skills, agents, mcpServers, tools }) => [
    ...skills.map((entry) => ofEntry('skill', entry)),
    ...agents.map(ofAgent),
    ...mcpServers.map((entry) => ofEntry('MCP server', entry)),
    ...tools.map((entry) => ofEntry('tool', entry)),
  ]);
  return [...new Map([...offered, ...stillThere(past, catalog)].map((each) => [each.label, each])).values()];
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
function stillThere(past: Run, catalog: Catalog): Ingredient[] {
  const named = (what: string, ids: readonly string[], among: ReadonlyMap<string, unknown>): Ingredient[] =>
    ids.filter((id) => among.has(id)).map((id) => ({ ...offer(what, id, ''), label: `the plan's ${what} "${id}"` }));
  return [...past.steps.values()].flatMap(({ step: { spec } }) => [
    ...named('skill', spec.skills, catalog.skills),
    ...named('agent', spec.agent === undefined ? [] : [spec.agent], catalog.agents),
    ...named('MCP server', spec.mcpProviders, catalog.mcpServers),
  ]);
}
