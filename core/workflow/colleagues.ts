import { isOwn } from './doer.ts';
import type { Inheriting } from './graph.ts';
import { checkAgent, itemOf } from './lookup.ts';
import type { Lookup, Mention } from './lookup.ts';
import type { StepFields } from './manifest.ts';
import type { StepSpec } from './step.ts';

/** The agents that work on a step beside its own. */
export function colleaguesOf(step: Inheriting, lookup: Lookup): Pick<StepSpec, 'reviewer' | 'delegates'> {
  const { reviewer, delegates = [], tools = [] } = step;
  checkColleagues(step, (name) => step.origin(name), lookup);
  const mayDelegate = tools.includes('delegate');
  if (!mayDelegate && delegates.length > 0 && isOwn(step, 'delegates')) {
    const { field, owner } = step.origin('delegates');
    lookup.findings.error(
      field,
      `${owner} has delegates, but not the tool that calls them. Add delegate to its tools.`,
      'key',
    );
  }
  return {
    ...(reviewer !== undefined && { reviewer }),
    ...(mayDelegate && delegates.length > 0 && { delegates: [...new Set(delegates)] }),
  };
}

/** The checks that hold for the defaults as for a step. */
export function checkColleagues(
  { reviewer, delegates = [] }: StepFields,
  origin: (name: keyof StepFields) => Mention,
  lookup: Lookup,
): void {
  const check = (id: string, role: string, mention: Mention): void => {
    checkAgent(id, mention, lookup);
    if (lookup.catalog.agents.get(id)?.type !== 'command') return;
    const message = `${mention.owner} names the coding agent "${id}" as a ${role}, which must be a model. Name another.`;
    lookup.findings.error(mention.field, message);
  };
  if (reviewer !== undefined) check(reviewer, 'reviewer', origin('reviewer'));
  for (const [index, id] of delegates.entries()) check(id, 'delegate', itemOf(origin('delegates'), index));
}
