import { isDeepStrictEqual } from 'node:util';
import type { Catalog } from '../catalog/catalog.ts';
import type { Difference } from '../run/reuse.ts';
import type { Run, StepState } from '../run/run.ts';

/** A run, with the catalog that it has pinned. */
export interface Side {
  run: Run;
  catalog: Catalog;
}

/** A step, or an item that its fan has yet to give. */
export type Subject = Pick<StepState, 'step' | 'item' | 'replies'>;

/** One thing that a result was made from. Its `label` is unique among a step's. */
export interface Ingredient {
  kind: 'Task' | 'Tools' | 'Input' | 'Agent' | 'Skill' | 'McpProvider' | 'Offer' | 'Dependency' | 'Files' | 'Workspace';
  label: string;
  name?: string;
  /** A text is compared whole. Of fields, those that differ are named. */
  value: string | Record<string, unknown>;
}

const FIELDS_NAMED = 3;

export function differencesBetween(past: readonly Ingredient[], now: readonly Ingredient[]): Difference[] {
  const before = new Map(past.map((each) => [each.label, each]));
  const labels = new Set(now.map(({ label }) => label));
  return [
    ...now.flatMap((each) => {
      const old = before.get(each.label);
      const how = old ? changeOf(old.value, each.value) : 'was added';
      return how === undefined ? [] : difference(each, how);
    }),
    ...past.filter(({ label }) => !labels.has(label)).map((each) => difference(each, 'was removed')),
  ];
}

function difference({ kind, label, name }: Ingredient, how: string): Difference {
  return { reason: `${kind}Changed`, message: `${label} ${how}`, ...(name !== undefined && { name }) };
}

function changeOf(past: Ingredient['value'], now: Ingredient['value']): string | undefined {
  if (typeof past === 'string' || typeof now === 'string') return past === now ? undefined : 'changed';
  const fields = [...new Set([...Object.keys(now), ...Object.keys(past)])].filter(
    (field) => !isDeepStrictEqual(asStored(past[field]), asStored(now[field])),
  );
  if (fields.length === 0) return undefined;
  const more = fields.length > FIELDS_NAMED ? ` and ${fields.length - FIELDS_NAMED} more` : '';
  return `changed (${fields.slice(0, FIELDS_NAMED).join(', ')}${more})`;
}

/** One side has been through JSON, which drops a field that is undefined. */
function asStored(value: unknown): unknown {
  return typeof value === 'object' ? JSON.parse(JSON.stringify(value)) : value;
}
