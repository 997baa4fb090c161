import type { FieldPath } from '../input/document.ts';
import type { PlaceOf } from './findings.ts';
import { workflowSpecSchema } from './manifest.ts';
import type { WorkflowSpec } from './manifest.ts';

/** `over` wins input by input, entry by entry and default by default. Fields come in the schema's order. */
export function overlay(under: WorkflowSpec, over: WorkflowSpec): WorkflowSpec {
  const merged: Record<string, unknown> = {
    ...under,
    ...over,
    inputs: { ...under.inputs, ...over.inputs },
    agents: laid(under.agents, over.agents),
    mcpProviders: laid(under.mcpProviders, over.mcpProviders),
    budget: { ...under.budget, ...over.budget },
    defaults: { ...under.defaults, ...over.defaults },
  };
  const fields = Object.keys(workflowSpecSchema.shape).map((key) => [key, merged[key]] as const);
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  // An empty workspace is still a workspace.
  return Object.fromEntries(
    fields.filter(([key, value]) => value !== undefined && (key === 'workspace' || !isEmpty(value))),
  );
}

/** The items of `under` that `over` does not replace, with their positions. */
function left<T extends { id: string }>(
  under: readonly T[] = [],
  over: readonly T[] = [],
): { item: T; index: number }[] {
  const replaced = new Set(over.map(({ id }) => id));
  return under.flatMap((item, index) => (replaced.has(item.id) ? [] : [{ item, index }]));
}

function laid<T extends { id: string }>(under: readonly T[] = [], over: readonly T[] = []): T[] {
  return [...over, ...left(under, over).map(({ item }) => item)];
}

/** The places of `overlay(under.spec, outer)`. */
export function overlayPlaces(
  under: { spec: WorkflowSpec; placeOf: PlaceOf },
  outer: WorkflowSpec,
  outerPlaceOf: PlaceOf,
): PlaceOf {
  const kept = {
    agents: left(under.spec.agents, outer.agents),
    mcpProviders: left(under.spec.mcpProviders, outer.mcpProviders),
  };
  const fieldUnder = (field: FieldPath): FieldPath | undefined => {
    const [top = '', key, ...rest] = field;
    if (key !== undefined && (top === 'agents' || top === 'mcpProviders')) {
      const origin = kept[top][Number(key) - (outer[top]?.length ?? 0)];
      return origin && [top, origin.index, ...rest];
    }
    if (key !== undefined && (top === 'inputs' || top === 'defaults')) {
      return Object.hasOwn(outer[top] ?? {}, key) ? undefined : field;
    }
    return Object.hasOwn(under.spec, top) && !Object.hasOwn(outer, top) ? field : undefined;
  };
  return (field, part) => {
    const below = fieldUnder(field);
    return below ? under.placeOf(below, part) : outerPlaceOf(field, part);
  };
}
