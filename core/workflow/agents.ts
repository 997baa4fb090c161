// Resolves and checks a workflow's agents: inline ones, `spec.model`, reviewers, delegates and fallbacks.
import { isSetOnStep, toItemReference, type FieldReference, type LocatedFields } from '../api/graph.ts';
import type { WorkflowSpec } from '../api/manifest.ts';
import { findCallableAgents, type PlanGrants, type StepSpec, type UnpinnedStep } from '../api/step.ts';
import { findFieldConflicts, resolveModelName, resolveProvider, type Agent, type AgentType } from '../catalog/agent.ts';
import type { Catalog, CatalogAgent } from '../catalog/catalog.ts';
import { createAgentLayer, mergeCatalogs } from '../catalog/layers.ts';
import type { Diagnostics, FieldPath } from '../parse/diagnostics.ts';
import { didYouMean } from '../text.ts';
import { checkAgentExists, type ResolveContext } from './lookup.ts';

/** The id of the implicit agent that `spec.model` creates for steps that name none. */
export const MODEL_AGENT = '_model';

/** Returns the catalog with the workflow's inline agents added, and `spec.model` applied to every agent. */
export function withInlineAgents(catalog: Catalog, spec: WorkflowSpec, diagnostics: Diagnostics): Catalog {
  const own = new Map<string, CatalogAgent>();
  for (const [index, agent] of (spec.agents ?? []).entries()) {
    const at = ['agents', index];
    if (own.has(agent.id)) diagnostics.error([...at, 'id'], `two agents have the id "${agent.id}". Rename one.`);
    for (const { field, message } of findFieldConflicts(agent)) diagnostics.error([...at, field], message, 'key');
    own.set(agent.id, agent);
  }
  const { model } = spec;
  const withAgents = (agents: CatalogAgent[]): Catalog => mergeCatalogs([catalog, createAgentLayer(agents)]);
  if (model === undefined) return own.size > 0 ? withAgents([...own.values()]) : catalog;
  const supplied = spec.defaults?.agent === undefined ? [[MODEL_AGENT, { id: MODEL_AGENT }] as const] : [];
  const all = new Map([...supplied, ...catalog.agents, ...own]);
  return withAgents([...all.values()].map((agent) => withModel(agent, model)));
}

/** The agent for a step that neither names nor inherits one. Planned steps get theirs from the planner. */
export function getImplicitAgent(spec: WorkflowSpec): string | undefined {
  return spec.model === undefined ? spec.planner : MODEL_AGENT;
}

/** Drops the base URL and API key if the provider changes: they must never be sent to another provider. */
function withModel({ price, ...agent }: CatalogAgent, choice: string): CatalogAgent {
  const [type, ...name] = choice.split('/') as [AgentType, ...string[]];
  const { baseUrl: _address, apiKeyEnv: _key, model: _model, command, ...persona } = agent;
  const chosen = { type, ...(name.length > 0 && { model: name.join('/') }) };
  if (command !== undefined) {
    const warning = `Agent "${agent.id}" is a coding agent, and the model ${choice} replaces it. It has only the tools that its steps name.`;
    return { ...persona, ...chosen, warnings: [...(agent.warnings ?? []), warning] };
  }
  const sameProvider = resolveProvider(agent) === resolveProvider(chosen);
  const changed = { ...(sameProvider ? agent : persona), ...chosen };
  if (!price || (type === 'echo' && !sameProvider)) return changed;
  if (sameProvider && resolveModelName(agent) === resolveModelName(chosen)) return { ...changed, price };
  const warning = `The price of agent "${agent.id}" is that of another model, and is not used for ${choice}.`;
  return { ...changed, warnings: [...(agent.warnings ?? []), warning] };
}

/** A plan may use the shell or a coding agent only if the workflow's author granted it. */
export function getPlanGrants({ agents = [], defaults = {} }: WorkflowSpec): PlanGrants {
  const named = [...agents.map(({ id }) => id), ...(defaults.agent === undefined ? [] : [defaults.agent])];
  return { agents: [...new Set(named)], shell: defaults.tools?.includes('shell') ?? false };
}

type OtherAgents = Pick<StepSpec, 'reviewer' | 'delegates'>;

export function resolveReviewerAndDelegates(step: LocatedFields, context: ResolveContext): OtherAgents {
  const { reviewer, delegates = [], tools = [] } = step;
  checkReviewerAndDelegates(step, context);
  const mayDelegate = tools.includes('delegate');
  if (!mayDelegate && delegates.length > 0 && isSetOnStep(step, 'delegates')) {
    const { field, owner } = step.origin('delegates');
    const message = `${owner} has delegates, but not the tool that calls them. Add delegate to its tools.`;
    context.diagnostics.error(field, message, 'key');
  }
  return {
    ...(reviewer !== undefined && { reviewer }),
    ...(mayDelegate && delegates.length > 0 && { delegates: [...new Set(delegates)] }),
  };
}

export function checkReviewerAndDelegates(fields: LocatedFields, context: ResolveContext): void {
  const { reviewer, delegates = [], origin } = fields;
  const check = (id: string, role: string, reference: FieldReference): void => {
    checkAgentExists(id, reference, context);
    if (context.catalog.agents.get(id)?.type !== 'command') return;
    const message = `${reference.owner} names the coding agent "${id}" as a ${role}, which must be a model. Name another.`;
    context.diagnostics.error(reference.field, message);
  };
  if (reviewer !== undefined) check(reviewer, 'reviewer', origin('reviewer'));
  for (const [index, id] of delegates.entries()) check(id, 'delegate', toItemReference(origin('delegates'), index));
}

/** Reports each callable agent whose fallback is invalid, or whose cost the budget can't count. */
export function checkCallableAgents(spec: WorkflowSpec, steps: UnpinnedStep[], context: ResolveContext): void {
  const { catalog, diagnostics } = context;
  const own = new Map((spec.agents ?? []).map(({ id }, index) => [id, index]));
  const { reviewer = [], delegates = [] } = spec.defaults ?? {};
  const forPlan = steps.flatMap(({ work }) =>
    work.kind === 'plan' ? [work.defaultAgent ?? [], [...own.keys()], reviewer, delegates].flat() : [],
  );
  const used = findCallableAgents(steps, catalog, forPlan);
  const cycles = findFallbackCycles(catalog);
  for (const id of new Set([...used, ...own.keys()])) {
    const agent = catalog.agents.get(id);
    if (!agent) continue;
    const at = (inAgent: string[], otherwise: FieldPath): FieldPath =>
      own.has(id) ? ['agents', own.get(id) ?? 0, ...inAgent] : otherwise;
    const broken = checkFallback(agent, catalog, cycles);
    if (broken) diagnostics.error(at(['fallback'], []), broken);
    const budgetError = used.has(id) && checkBudgetSupport(agent, spec);
    if (budgetError) diagnostics.error(at([], ['budget']), budgetError);
  }
}

/** Removes the agents that `checkCallableAgents` would reject, so that the planner can't choose them. */
export function withoutUnusableAgents(catalog: Catalog, spec: WorkflowSpec): { catalog: Catalog; warnings: string[] } {
  const cycles = findFallbackCycles(catalog);
  const all = [...catalog.agents.values()];
  const broken = all.filter((agent) => checkFallback(agent, catalog, cycles));
  const unusable = new Set([...broken, ...all.filter((agent) => checkBudgetSupport(agent, spec))].map(({ id }) => id));
  for (const id of unusable) for (const agent of all) if (agent.fallback === id) unusable.add(agent.id);
  if (unusable.size === 0) return { catalog, warnings: [] };
  const why = `${spec.budget ? "the budget can't count their cost, or " : ''}their fallback can't be used`;
  const details = broken.flatMap((agent) => checkFallback(agent, catalog, cycles) ?? []);
  return {
    catalog: { ...catalog, agents: new Map([...catalog.agents].filter(([id]) => !unusable.has(id))) },
    warnings: [...details, `The planner is not offered these agents, as ${why}: ${[...unusable].join(', ')}.`],
  };
}

/** Maps the first agent of each fallback cycle to the ids in that cycle. */
function findFallbackCycles({ agents }: Catalog): Map<string, string[]> {
  const cycles = new Map<string, string[]>();
  const visited = new Set<string>();
  for (const start of agents.keys()) {
    const path: string[] = [];
    let id: string | undefined = start;
    for (; id !== undefined && !visited.has(id); id = agents.get(id)?.fallback) {
      visited.add(id);
      path.push(id);
    }
    if (id !== undefined && path.includes(id)) cycles.set(id, [...path.slice(path.indexOf(id)), id]);
  }
  return cycles;
}

function checkFallback({ id, fallback }: Agent, catalog: Catalog, cycles: Map<string, string[]>): string | undefined {
  if (fallback === undefined) return undefined;
  const other = catalog.agents.get(fallback);
  if (!other) {
    const others = [...catalog.agents.keys()].filter((one) => one !== id);
    const hint = ' Define it in spec.agents or the catalog; a fallback is an agent id, not a model name.';
    return `agent "${id}" falls back on "${fallback}", which is not an agent.${didYouMean(fallback, others) || hint}`;
  }
  if (other.type === 'command') {
    return `agent "${id}" falls back on the coding agent "${fallback}", which can't take over a model's turns. Name a model.`;
  }
  const cycle = cycles.get(id)?.join(' → ');
  return cycle && `agent "${id}" falls back on itself, in the cycle ${cycle}. Remove one of these fallbacks.`;
}

function checkBudgetSupport(agent: Agent, { budget, model }: WorkflowSpec): string | undefined {
  if (!budget) return undefined;
  if (agent.type === 'command') {
    return `the budget can't limit the coding agent "${agent.id}", whose tokens and cost Skillwave does not see. Use a model, or remove spec.budget.`;
  }
  if (budget.usd === undefined || agent.price) return undefined;
  const name = `${resolveProvider(agent)}/${resolveModelName(agent)}`;
  const price = '"price: {input: 0.5, output: 1.5}", in dollars a million tokens (0 for a free model)';
  const fix = model ? 'In place of --model or spec.model, name an agent with that model and' : 'Give the agent';
  const owner = agent.id === MODEL_AGENT ? '' : ` of agent "${agent.id}"`;
  return `a budget in dollars needs a price, and none is known for the model ${name}${owner}. ${fix} ${price}, or use budget.tokens.`;
}
