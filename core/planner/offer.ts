import { INLINE_MCP_SOURCE } from '../api/field-schemas.ts';
import type { PlanGrants, PlanWork } from '../api/step.ts';
import { findUnmetGates, type Catalog, type CatalogAgent, type CatalogEntry, type Skill } from '../catalog/catalog.ts';
import type { Environment } from '../environment.ts';
import { fillInputs } from '../parse/placeholders.ts';
import { createRanker } from '../routing/rank.ts';
import { createSkillRouter, type SkillMatch, type SkillRouter } from '../routing/router.ts';
import { isGrantedAgent, isGrantedTool, NO_GRANTS } from './plan.ts';

/** Everything that planning depends on. */
export interface PlanningContext {
  /** The goal with its inputs filled in. */
  goal: string;
  /** The goal with its `{name}` placeholders. */
  goalTemplate: string;
  inputs: Readonly<Record<string, string>>;
  catalog: Catalog;
  router: SkillRouter;
  env: Environment;
  planner: CatalogAgent;
  /** The id of the agent for planned steps that name none. */
  defaultAgent: string;
  grants: PlanGrants;
}

type PlannerSetup = Pick<PlanningContext, 'inputs' | 'catalog' | 'env' | 'planner'>;

export function createPlanningContext(work: PlanWork, given: PlannerSetup): PlanningContext {
  return {
    ...given,
    goal: fillInputs(work.goal, given.inputs),
    goalTemplate: work.goal,
    router: createSkillRouter(given.catalog),
    defaultAgent: work.defaultAgent ?? given.planner.id,
    grants: work.grants ?? NO_GRANTS,
  };
}

/** The catalog entries shown to the planner, most relevant first. A plan may still name any entry in the catalog. */
export interface PlannerOffer {
  skills: Skill[];
  agents: CatalogAgent[];
  mcpServers: CatalogEntry[];
  tools: CatalogEntry[];
  /** The usable skills that match the goal. */
  matches: SkillMatch[];
  warnings: string[];
}

const MAX_OFFERED_SKILLS = 24;
const MAX_OFFERED_AGENTS = 12;
const MAX_OFFERED_SERVERS = 12;
const EMPTY_PROFILE = { body: [], keywords: [], table: [], usage: [], avoid: [] };

export function buildPlannerOffer(planning: PlanningContext): PlannerOffer {
  const { goal, catalog, router, env, grants } = planning;
  const findUnmet = (id: string): string[] => {
    const skill = catalog.skills.get(id);
    return skill ? findUnmetGates(skill, env) : [];
  };
  const isUsable = (id: string): boolean => findUnmet(id).length === 0;
  const usable = router.shortlist(goal, Infinity).filter(isUsable);
  const tools = [...catalog.tools.values()].filter(({ id }) => isGrantedTool(id, grants));
  const explain = ({ id }: SkillMatch): string =>
    `The skill "${id}" fits the goal but was not offered to the planner: it lacks ${findUnmet(id).join(' and ')}.`;
  return {
    skills: usable.slice(0, MAX_OFFERED_SKILLS).flatMap((id) => catalog.skills.get(id) ?? []),
    agents: offerAgents(planning),
    mcpServers: offerServers(planning),
    tools: tools.filter((tool) => findUnmetGates(tool, env).length === 0),
    matches: router.route(goal).filter(({ id }) => isUsable(id)),
    warnings: router.choose(goal).flatMap((match) => (isUsable(match.id) ? [] : explain(match))),
  };
}

/** API keys in the environment are ignored on purpose: the presence of a key must never select a model. */
function offerAgents({ goal, catalog, planner, defaultAgent, grants }: PlanningContext): CatalogAgent[] {
  const agents = [...catalog.agents.values()];
  const profiles = agents.map(({ id, role = '', goal: aim = '', plannerHint = '', backstory = '' }) => {
    return { ...EMPTY_PROFILE, id, description: [role, aim, plannerHint], body: [backstory] };
  });
  const suited = createRanker(profiles)(goal).filter(({ namesSubject }) => namesSubject);
  const own = new Set([defaultAgent, planner.id, ...grants.agents]);
  const likeliest = new Set([...own, ...[...suited, ...agents].map(({ id }) => id)]);
  return [...likeliest]
    .flatMap((id) => catalog.agents.get(id) ?? [])
    .filter((agent) => agent.type !== 'echo' && isGrantedAgent(agent, grants))
    .filter(({ id }, position) => own.has(id) || position < MAX_OFFERED_AGENTS);
}

/** Offers servers whose requirements are met, always including the workflow's inline ones. */
function offerServers({ goal, catalog, env }: PlanningContext): CatalogEntry[] {
  const servers = [...catalog.mcpServers.values()].filter((server) => findUnmetGates(server, env).length === 0);
  const profiles = servers.map(({ id, description, capabilities = '', goodFor = '', plannerHint = '', keywords }) => {
    return { ...EMPTY_PROFILE, id, description: [description, capabilities, goodFor, plannerHint], keywords };
  });
  const suited = createRanker(profiles)(goal).flatMap(({ id }) => catalog.mcpServers.get(id) ?? []);
  const own = servers.filter(({ source }) => source === INLINE_MCP_SOURCE);
  return [...new Set([...own, ...suited, ...servers])].slice(0, Math.max(own.length, MAX_OFFERED_SERVERS));
}
