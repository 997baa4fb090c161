import type { CatalogAgent } from '../catalog/catalog.ts';
import type { StepState } from '../run/run.ts';
import { placeholdersIn } from '../workflow/placeholders.ts';
import { agentsOf } from '../workflow/roster.ts';
import type { Step, Work } from '../workflow/step.ts';
import type { Ingredient, Side, Subject } from './ingredient.ts';
import { answeredAtOnce, skillIngredients } from './skills.ts';
import { upstreamIngredients } from './upstream.ts';

/**
 * All that a step's result can depend on, but for a planner's offer, and for what `checkOutside` looks at.
 * `past` is the result in question, and tells what never came into play.
 */
export function recipeOf(subject: Subject, side: Side, past: StepState): Ingredient[] {
  const { step } = subject;
  const agents = agentsAtWork(step, side, past);
  return [
    ofTask(subject),
    ofTools(step),
    ...ofInputs(step, agents, side),
    ...agents.map(ofAgent),
    ...skillIngredients(subject, side, past),
    ...ofServers(step, side),
    ...upstreamIngredients(subject, side.run),
  ];
}

function ofTask({ step, item }: Subject): Ingredient {
  const { scope, approval } = item?.of.step ?? step;
  return { kind: 'Task', label: 'its task', value: { ...step.work, routed: undefined, scope, approval } };
}

function ofTools({ spec, toolContainer, profile }: Step): Ingredient {
  const { image, secrets = [] } = toolContainer ?? {};
  const { tools, agent, delegates } = spec;
  return { kind: 'Tools', label: 'its equipment', value: { agent, tools, delegates, image, secrets, profile } };
}

/** A reviewer is only called for a suspect result. */
export function agentsAtWork(step: Step, { catalog }: Side, past: StepState): CatalogAgent[] {
  const wasSuspect = past.trouble !== undefined || ((past.reused ?? past).turns > 0 && !answeredAtOnce(past));
  const spec = { ...step.spec, reviewer: wasSuspect ? step.spec.reviewer : undefined };
  return [...agentsOf([{ ...step, spec }], catalog)].flatMap((id) => catalog.agents.get(id) ?? []);
}

function ofAgent({ id, ...agent }: CatalogAgent): Ingredient {
  const unseen = { price: undefined, rateLimit: undefined, plannerHint: undefined, warnings: undefined };
  return { kind: 'Agent', name: id, label: `agent "${id}"`, value: { ...agent, ...unseen } };
}

/** A command finds every input among its variables. A model sees those that its texts name. */
function ofInputs(step: Step, agents: readonly CatalogAgent[], { run }: Side): Ingredient[] {
  const personas = agents.flatMap(({ role = '', goal = '', backstory = '' }) => [role, goal, backstory]);
  const named = new Set([...textsOf(step.work), ...personas].flatMap(placeholdersIn));
  return Object.entries(run.started?.inputs ?? {})
    .filter(([name]) => named.has(name) || runsCommands(step))
    .map(([name, value]) => ({ kind: 'Input', name, label: `input "${name}"`, value }));
}

function textsOf(work: Work): string[] {
  if (work.kind === 'agent') return [work.description, work.expectedOutput ?? '', ...work.acceptance];
  return work.kind === 'plan' ? [work.goal] : [];
}

export function runsCommands({ spec, work, toolContainer }: Step): boolean {
  if (!toolContainer || (work.kind !== 'agent' && work.kind !== 'script')) return false;
  return (
    work.kind === 'script' || work.verify !== undefined || toolContainer.modelShell || spec.mcpProviders.length > 0
  );
}

function ofServers({ spec }: Step, { catalog }: Side): Ingredient[] {
  return spec.mcpProviders.map((name) => {
    const { transport, gates } = catalog.mcpServers.get(name) ?? {};
    return { kind: 'McpProvider', name, label: `MCP server "${name}"`, value: { ...transport, gates } };
  });
}
