import type { Entry } from '../catalog/catalog.ts';
import { unmetGates } from '../catalog/gates.ts';
import { didYouMean } from '../input/problem.ts';
import { quote } from './draft.ts';
import { isGrantedTool } from './grants.ts';
import type { Planning } from './offer.ts';
import type { PlannedStep } from './plan.ts';

/** Something that a plan names and can't have. */
export interface Unusable {
  list: 'skills' | 'mcpProviders' | 'tools';
  id: string;
  message: string;
}

/** Looking for a near name costs a pass over the catalog. */
const WITH_SUGGESTIONS = 30;

export function unusableIn(steps: readonly PlannedStep[], { catalog, env, grants }: Planning): Unusable[] {
  const troubleWith = (entries: ReadonlyMap<string, Entry>, id: string, at: number): string | undefined => {
    const entry = entries.get(id);
    if (!entry) return `is not in the catalog.${at < WITH_SUGGESTIONS ? didYouMean(id, entries.keys()) : ''}`;
    const lacking = unmetGates(entry, env);
    return lacking.length > 0 ? `is gated off: it lacks ${lacking.join(' and ')}.` : undefined;
  };
  const among = (
    list: Unusable['list'],
    noun: string,
    judge: (id: string, at: number) => string | undefined,
  ): Unusable[] =>
    [...new Set(steps.flatMap((step) => step[list] ?? []))].flatMap((id, at) => {
      const trouble = judge(id, at);
      return trouble ? [{ list, id, message: `the ${noun} ${quote(id)} ${trouble}` }] : [];
    });
  return [
    ...among('skills', 'skill', (id, at) =>
      catalog.skills.get(id)?.modelInvocable === false
        ? 'has disable-model-invocation, so only a person may choose it.'
        : troubleWith(catalog.skills, id, at),
    ),
    ...among('mcpProviders', 'MCP server', (id, at) => troubleWith(catalog.mcpServers, id, at)),
    ...among('tools', 'tool', (id, at) =>
      !isGrantedTool(id, grants)
        ? 'is not granted: spec.defaults.tools does not name it.'
        : troubleWith(catalog.tools, id, at),
    ),
  ];
}

/** The planner never sees the Workflow's defaults, so a list that ends up empty must not switch them off. */
export function without(unusable: readonly Unusable[], steps: readonly PlannedStep[]): PlannedStep[] {
  const dropped = new Set(unusable.map(({ list, id }) => `${list} ${id}`));
  return steps.map((step) => {
    const kept = (list: Unusable['list']): string[] | undefined => {
      const ids = step[list]?.filter((id) => !dropped.has(`${list} ${id}`));
      return ids?.length ? ids : undefined;
    };
    return { ...step, skills: kept('skills'), mcpProviders: kept('mcpProviders'), tools: kept('tools') };
  });
}
