import type { Catalog, CatalogAgent, Entry, Skill } from '../catalog/catalog.ts';
import { unmetGates } from '../catalog/gates.ts';
import type { Environment } from '../environment.ts';
import { createRanker } from '../routing/rank.ts';
import { createRouter } from '../routing/router.ts';
import type { Match, Router } from '../routing/router.ts';
import { INLINE_SOURCE } from '../workflow/mcp.ts';
import { fillInputs } from '../workflow/placeholders.ts';
import type { Grants, Work } from '../workflow/step.ts';
import { isGrantedAgent, isGrantedTool, NO_GRANTS } from './grants.ts';

/** What planning depends on. */
export interface Planning {
  /** With its inputs filled. */
  goal: string;
  /** With its `{name}`s. */
  writtenGoal: string;
  inputs: Readonly<Record<string, string>>;
  catalog: Catalog;
  router: Router;
  env: Environment;
  planner: CatalogAgent;
  /** The id of the agent that does a step which names none. */
  defaultAgent: string;
  grants: Grants;
}

export function planningOf(
  work: Extract<Work, { kind: 'plan' }>,
  given: Pick<Planning, 'inputs' | 'catalog' | 'env' | 'planner'>,
): Planning {
  return {
    ...given,
    goal: fillInputs(work.goal, given.inputs),
    writtenGoal: work.goal,
    router: createRouter(given.catalog),
    defaultAgent: work.defaultAgent ?? given.planner.id,
    grants: work.grants ?? NO_GRANTS,
  };
}

/** What the planner is shown, likeliest first. It may still name anything in the catalog. */
export interface Offer {
  skills: Skill[];
  agents: CatalogAgent[];
  mcpServers: Entry[];
  tools: Entry[];
  /** The skills that fit the goal and can be used. */
  matches: Match[];
  warnings: string[];
}

const MOST_SKILLS = 24;
const MOST_AGENTS = 12;
const MOST_SERVERS = 12;

export function makeOffer(planning: Planning): Offer {
  const { goal, catalog, router, env } = planning;
  const lacks = (id: string): string[] => {
    const skill = catalog.skills.get(id);
    return skill ? unmetGates(skill, env) : [];
  };
  const isUsable = (id: string): boolean => lacks(id).length === 0;
  const usable = router.shortlist(goal, Infinity).filter(isUsable);
  return {
    skills: usable.slice(0, MOST_SKILLS).flatMap((id) => catalog.skills.get(id) ?? []),
    agents: offerAgents(planning),
    mcpServers: offerServers(planning),
    tools: [...catalog.tools.values()].filter(
      (tool) => isGrantedTool(tool.id, planning.grants) && unmetGates(tool, env).length === 0,
    ),
    matches: router.route(goal).filter(({ id }) => isUsable(id)),
    warnings: router
      .choose(goal)
      .filter(({ id }) => !isUsable(id))
      .map(
        ({ id }) =>
          `The skill "${id}" fits the goal but was not offered to the planner: it lacks ${lacks(id).join(' and ')}.`,
      ),
  };
}

/** The keys in the environment play no part: having one must never choose a model. */
function offerAgents({ goal, catalog, planner, defaultAgent, grants }: Planning): CatalogAgent[] {
  const agents = [...catalog.agents.values()];
  const profiles = agents.map(({ id, role = '', goal: aim = '', plannerHint = '', backstory = '' }) => ({
    id,
    description: [role, aim, plannerHint],
    body: [backstory],
    keywords: [],
    table: [],
    usage: [],
    avoid: [],
  }));
  const suited = createRanker(profiles)(goal).filter(({ namesSubject }) => namesSubject);
  const own = new Set([defaultAgent, planner.id, ...grants.agents]);
  const likeliest = new Set([...own, ...[...suited, ...agents].map(({ id }) => id)]);
  return [...likeliest]
    .flatMap((id) => catalog.agents.get(id) ?? [])
    .filter((agent) => agent.type !== 'echo' && isGrantedAgent(agent, grants))
    .filter(({ id }, position) => own.has(id) || position < MOST_AGENTS);
}

/** Those whose gates are met. The workflow's own are always among them. */
function offerServers({ goal, catalog, env }: Planning): Entry[] {
  const servers = [...catalog.mcpServers.values()].filter((server) => unmetGates(server, env).length === 0);
  const profiles = servers.map(({ id, description, capabilities = '', goodFor = '', plannerHint = '', keywords }) => ({
    id,
    description: [description, capabilities, goodFor, plannerHint],
    body: [],
    keywords,
    table: [],
    usage: [],
    avoid: [],
  }));
  const suited = createRanker(profiles)(goal).flatMap(({ id }) => catalog.mcpServers.get(id) ?? []);
  const own = servers.filter(({ source }) => source === INLINE_SOURCE);
  return [...new Set([...own, ...suited, ...servers])].slice(0, Math.max(own.length, MOST_SERVERS));
}
