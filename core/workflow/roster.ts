import { modelNameOf, providerOf } from '../catalog/agent.ts';
import type { Agent } from '../catalog/agent.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { FieldPath } from '../input/document.ts';
import { didYouMean } from '../input/problem.ts';
import { MODEL_AGENT } from './agents.ts';
import type { Lookup } from './lookup.ts';
import type { WorkflowSpec } from './manifest.ts';
import type { Unpinned } from './resolve.ts';

/** The ids of every agent that these steps can call: their own, reviewers, delegates, and whoever those fall back on. */
export function agentsOf(steps: readonly Unpinned[], catalog: Catalog, others: readonly string[] = []): Set<string> {
  const named = steps.flatMap(({ spec }) => [spec.agent ?? [], spec.reviewer ?? [], spec.delegates ?? []].flat());
  const ids = new Set([...named, ...others]);
  for (const id of ids) {
    const fallback = catalog.agents.get(id)?.fallback;
    if (fallback !== undefined) ids.add(fallback);
  }
  return ids;
}

/** Refuses each agent that the run is sure to be able to call, and whose fallback is broken or that its budget can't hold. */
export function checkRoster(spec: WorkflowSpec, steps: readonly Unpinned[], { catalog, findings }: Lookup): void {
  const own = new Map((spec.agents ?? []).map(({ id }, index) => [id, index]));
  const { reviewer = [], delegates = [] } = spec.defaults ?? {};
  const forPlan = steps.flatMap(({ work }) =>
    work.kind === 'plan' ? [work.defaultAgent ?? [], [...own.keys()], reviewer, delegates].flat() : [],
  );
  const used = agentsOf(steps, catalog, forPlan);
  const looping = loopsIn(catalog);
  for (const id of new Set([...used, ...own.keys()])) {
    const agent = catalog.agents.get(id);
    if (!agent) continue;
    const at = (inAgent: string[], otherwise: FieldPath): FieldPath =>
      own.has(id) ? ['agents', own.get(id) ?? 0, ...inAgent] : otherwise;
    const broken = fallbackFault(agent, catalog, looping);
    if (broken) findings.error(at(['fallback'], []), broken);
    const uncounted = used.has(id) && budgetFault(agent, spec);
    if (uncounted) findings.error(at([], ['budget']), uncounted);
  }
}

/** The catalog without the agents that `checkRoster` would refuse, so that a planner can't choose one. */
export function withoutUnfit(catalog: Catalog, spec: WorkflowSpec): { catalog: Catalog; warnings: string[] } {
  const looping = loopsIn(catalog);
  const all = [...catalog.agents.values()];
  const broken = new Map(
    all.flatMap((agent) => [fallbackFault(agent, catalog, looping) ?? []].flat().map((why) => [agent.id, why])),
  );
  const unfit = new Set([...broken.keys(), ...all.filter((agent) => budgetFault(agent, spec)).map(({ id }) => id)]);
  for (const id of unfit) for (const agent of all) if (agent.fallback === id) unfit.add(agent.id);
  if (unfit.size === 0) return { catalog, warnings: [] };
  const why = spec.budget
    ? "the budget can't count their cost, or their fallback can't be used"
    : "their fallback can't be used";
  return {
    catalog: { ...catalog, agents: new Map([...catalog.agents].filter(([id]) => !unfit.has(id))) },
    warnings: [...broken.values(), `The planner is not offered these agents, as ${why}: ${[...unfit].join(', ')}.`],
  };
}

/** For the first agent of each loop of fallbacks, the ids in that loop. */
function loopsIn({ agents }: Catalog): Map<string, string[]> {
  const loops = new Map<string, string[]>();
  const visited = new Set<string>();
  for (const start of agents.keys()) {
    const path: string[] = [];
    let id: string | undefined = start;
    for (; id !== undefined && !visited.has(id); id = agents.get(id)?.fallback) {
      visited.add(id);
      path.push(id);
    }
    if (id !== undefined && path.includes(id)) loops.set(id, [...path.slice(path.indexOf(id)), id]);
  }
  return loops;
}

function fallbackFault({ id, fallback }: Agent, { agents }: Catalog, loops: Map<string, string[]>): string | undefined {
  if (fallback === undefined) return undefined;
  const other = agents.get(fallback);
  if (!other) {
    const others = [...agents.keys()].filter((one) => one !== id);
    const mend =
      didYouMean(fallback, others) || ' Define it in spec.agents or the catalog; a fallback is no model name.';
    return `agent "${id}" falls back on "${fallback}", which is no agent.${mend}`;
  }
  if (other.type === 'command') {
    return `agent "${id}" falls back on the coding agent "${fallback}", which can't take over a model's turns. Name a model.`;
  }
  const loop = loops.get(id);
  return loop && `agent "${id}" falls back on itself, in the cycle ${loop.join(' → ')}. Remove one of these fallbacks.`;
}

function budgetFault(agent: Agent, { budget, model }: WorkflowSpec): string | undefined {
  if (!budget) return undefined;
  if (agent.type === 'command') {
    return `the budget can't hold the coding agent "${agent.id}", whose tokens and cost Skillwave does not see. Use a model, or remove spec.budget.`;
  }
  if (budget.usd === undefined || agent.price) return undefined;
  const name = `${providerOf(agent)}/${modelNameOf(agent)}`;
  const price = '"price: {input: 0.5, output: 1.5}", in dollars a million tokens (0 for a free model)';
  const mend =
    model === undefined
      ? `Give the agent ${price}`
      : `In place of --model or spec.model, name an agent with that model and ${price}`;
  const owner = agent.id === MODEL_AGENT ? '' : ` of agent "${agent.id}"`;
  return `a budget in dollars needs a price, and none is known for the model ${name}${owner}. ${mend}, or use budget.tokens.`;
}
