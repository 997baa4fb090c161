import type { Catalog, CatalogAgent, Skill } from '../catalog/catalog.ts';
import { unmetGates } from '../catalog/gates.ts';
import type { Environment } from '../environment.ts';
import { createRanker } from '../routing/rank.ts';
import type { Match, Router } from '../routing/router.ts';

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
}

/** What the planner is shown, likeliest first. It may still name anything in the catalog. */
export interface Offer {
  skills: Skill[];
  agents: CatalogAgent[];
  /** The skills that fit the goal and can be used. */
  matches: Match[];
  warnings: string[];
}

const MOST_SKILLS = 24;
const MOST_AGENTS = 12;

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
function offerAgents({ goal, catalog, planner, defaultAgent }: Planning): CatalogAgent[] {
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
  const likeliest = new Set([defaultAgent, planner.id, ...[...suited, ...agents].map(({ id }) => id)]);
  return [...likeliest]
    .flatMap((id) => catalog.agents.get(id) ?? [])
    .filter(({ type }) => type !== 'echo')
    .slice(0, MOST_AGENTS);
}
