import type { Catalog } from '../catalog/catalog.ts';
import { unmetGates } from '../catalog/gates.ts';
import type { Environment } from '../environment.ts';
import { createRouter } from './router.ts';
import type { Match } from './router.ts';

export interface RoutedSkill extends Match {
  /** Whether `skills: auto` would inject it. */
  chosen: boolean;
  /** Why the step would run without it, although the router picks it. */
  leftOut?: string;
  /** What it is injected only with, where the workers' variables are not known. */
  needs?: string[];
}

/** The router's ranking, with what a run would do with each skill. `env` is the workers', where that is known. */
export function predictRouting(catalog: Catalog, task: string, env: Environment | undefined): RoutedSkill[] {
  const router = createRouter(catalog);
  const picked = new Set(router.choose(task).map(({ id }) => id));
  return router.route(task).map((match): RoutedSkill => {
    const skill = catalog.skills.get(match.id);
    if (!skill || !picked.has(match.id)) return { ...match, chosen: false };
    const lacks = unmetGates(skill, env ?? {});
    if (lacks.length === 0) return { ...match, chosen: true };
    if (!env) return { ...match, chosen: true, needs: lacks };
    return { ...match, chosen: false, leftOut: `it is gated off, as it lacks ${lacks.join(' and ')}` };
  });
}
