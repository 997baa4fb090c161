import { groupWaves, type WaveView } from '../../../client/runs/view.ts';
import type { RunHeader, RunUpdate, StepNode } from '../../api/responses.ts';
import { apiPath, callApi, useLoad, type LoadState } from '../state/api.ts';

/** The web UI's copy of a run. A step that an update leaves out keeps its object identity. */
export interface PolledRun extends RunHeader {
  revision: string;
  byId: ReadonlyMap<string, StepNode>;
  /** Ordered by wave, with each fan's items after it. */
  steps: StepNode[];
  waves: WaveView[];
  /** The last header as JSON, to detect an update that changes nothing. */
  headerJson: string;
}

/** Polls a run and applies the incremental updates. */
export function useRun(name: string): LoadState<PolledRun> {
  const load = async (last?: PolledRun): Promise<PolledRun> =>
    applyUpdate(last, await callApi<RunUpdate>('GET', apiPath`/runs/${name}?since=${last?.revision ?? ''}`));
  return useLoad(name, load, { everyMs: 750 });
}

function applyUpdate(last: PolledRun | undefined, update: RunUpdate): PolledRun {
  const { whole, steps, gone, waves, ...header } = update;
  const headerJson = JSON.stringify(header);
  if (last && !whole && steps.length + gone.length === 0) {
    if (headerJson === last.headerJson) return last;
    return { ...header, headerJson, byId: last.byId, steps: last.steps, waves: last.waves };
  }
  const byId = new Map(whole ? [] : last?.byId);
  for (const step of steps) byId.set(step.id, step);
  for (const id of gone) byId.delete(id);
  return { ...header, headerJson, byId, steps: sortSteps(byId), waves: waves ?? groupWaves(byId.values()) };
}

function sortSteps(byId: ReadonlyMap<string, StepNode>): StepNode[] {
  const positions = new Map([...byId.keys()].map((id, position) => [id, position]));
  const getPosition = ({ id, itemOf = id }: StepNode): number => positions.get(itemOf) ?? positions.get(id) ?? 0;
  return [...byId.values()].sort((a, b) => a.wave - b.wave || getPosition(a) - getPosition(b));
}
