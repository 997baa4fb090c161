import type { Agent } from '../catalog/agent.ts';
import type { FieldPath } from '../input/document.ts';
import type { PlaceOf } from './findings.ts';
import type { Imported } from './import/imported.ts';
import { workflowSpecSchema } from './manifest.ts';
import type { WorkflowSpec } from './manifest.ts';

/** `over` wins input by input, agent by agent and default by default. Fields come in the schema's order. */
export function overlay(under: WorkflowSpec, over: WorkflowSpec): WorkflowSpec {
  const merged: Record<string, unknown> = {
    ...under,
    ...over,
    inputs: { ...under.inputs, ...over.inputs },
    agents: [...(over.agents ?? []), ...agentsLeft(under, over).map(({ agent }) => agent)],
    defaults: { ...under.defaults, ...over.defaults },
  };
  const fields = Object.keys(workflowSpecSchema.shape).map((key) => [key, merged[key]] as const);
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined && !isEmpty(value)));
}

function agentsLeft(under: WorkflowSpec, over: WorkflowSpec): { agent: Agent; index: number }[] {
  const replaced = new Set(over.agents?.map(({ id }) => id));
  return (under.agents ?? []).flatMap((agent, index) => (replaced.has(agent.id) ? [] : [{ agent, index }]));
}

/** The places of `overlay(imported.spec, outer)`. */
export function overlayPlaces(imported: Imported, outer: WorkflowSpec, outerPlaceOf: PlaceOf): PlaceOf {
  const kept = agentsLeft(imported.spec, outer);
  const importedField = ([top, key, ...rest]: FieldPath): FieldPath | undefined => {
    if (top === undefined || key === undefined) return undefined;
    if (top === 'agents') {
      const origin = kept[Number(key) - (outer.agents?.length ?? 0)];
      return origin && [top, origin.index, ...rest];
    }
    const isOuter = (top === 'inputs' || top === 'defaults') && Object.hasOwn(outer[top] ?? {}, key);
    return isOuter ? undefined : [top, key, ...rest];
  };
  return (field, part) => {
    const inSource = importedField(field);
    return inSource ? imported.placeOf(inSource, part) : outerPlaceOf(field, part);
  };
}
