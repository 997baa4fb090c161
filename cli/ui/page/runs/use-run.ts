import type { ShownWave } from '../../../runs/shown.ts';
import { groupWaves } from '../../../runs/waves.ts';
import type { RunHead, RunUpdate, StepNode } from '../../api.ts';
import { api, call } from '../client.ts';
import { useLoad } from '../load.ts';
import type { Loading } from '../load.ts';

/** The page's copy of a run. A step that an update leaves out stays the same object. */
export interface Run extends RunHead {
  revision: string;
  byId: ReadonlyMap<string, StepNode>;
  /** By wave, with each fan's items after it. */
  steps: StepNode[];
  waves: ShownWave[];
  /** The last update as it came, by which one without news is known. */
  told: string;
}

/** A run, kept up with what changes. Several can be used side by side. */
export function useRun(name: string): Loading<Run> {
  const load = async (last?: Run): Promise<Run> =>
    updated(last, await call<RunUpdate>('GET', api`/runs/${name}?since=${last?.revision ?? ''}`));
  return useLoad(name, load, { everyMs: 750 });
}

function updated(last: Run | undefined, update: RunUpdate): Run {
  const { whole, steps, gone, waves, ...head } = update;
  const told = JSON.stringify(head);
  if (last && !whole && steps.length + gone.length === 0)
    return told === last.told ? last : { ...head, told, byId: last.byId, steps: last.steps, waves: last.waves };
  const byId = new Map(whole ? [] : last?.byId);
  for (const step of steps) byId.set(step.id, step);
  for (const id of gone) byId.delete(id);
  return { ...head, told, byId, steps: inOrder(byId), waves: waves ?? groupWaves(byId.values()) };
}

function inOrder(byId: ReadonlyMap<string, StepNode>): StepNode[] {
  const places = new Map([...byId.keys()].map((id, place) => [id, place]));
  const placeOf = ({ id, itemOf = id }: StepNode): number => places.get(itemOf) ?? places.get(id) ?? 0;
  return [...byId.values()].sort((a, b) => a.wave - b.wave || placeOf(a) - placeOf(b));
}
