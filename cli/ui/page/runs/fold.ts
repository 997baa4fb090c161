import { healths, worstOf } from '../../../../core/run/health.ts';
import type { Health } from '../../../../core/run/health.ts';
import { countSteps } from '../../../../core/run/step-count.ts';
import type { ShownWave } from '../../../runs/shown.ts';
import { statusLabel, worstLabel } from '../../../runs/status-label.ts';
import type { StatusLabel } from '../../../runs/status-label.ts';
import type { StepNode } from '../../api.ts';

const MOST_WAVES = 10;
const MOST_BOXES = 6;

/** One step, or several that are folded together. A fan is one step, and stands for its items. */
export interface Box {
  key: string;
  steps: StepNode[];
  health: Health;
  label: StatusLabel;
  done: number;
}

/** One wave, or a stretch of them. */
export interface Column {
  from: number;
  to: number;
  health: Health;
  label: StatusLabel;
  done: number;
  total: number;
  boxes: Box[];
}

export interface Folded {
  columns: Column[];
  /** Between the keys of boxes. */
  edges: [from: string, to: string][];
}

/** 0 for the worst. */
const rankOf = (health: Health): number => healths.indexOf(health);

export const isUnwell = ({ health }: { health: Health }): boolean => rankOf(health) <= rankOf('Concern');

export const worstFirst = (a: { health: Health }, b: { health: Health }): number => rankOf(a.health) - rankOf(b.health);

const worstIn = (all: readonly { health: Health }[]): Health => worstOf(all)?.health ?? 'Complete';

/** A graph of any size as a few dozen boxes. What is least healthy, and the chosen step, are the last to be folded. */
export function foldGraph(steps: readonly StepNode[], waves: readonly ShownWave[], chosen?: StepNode): Folded {
  const ids = new Set(steps.map(({ id }) => id));
  const tops = steps.filter(({ itemOf }) => itemOf === undefined || !ids.has(itemOf));
  const columns = stretchesOf(waves, chosen?.wave).map((stretch): Column => {
    const [from = 0, to = 0] = [stretch[0]?.wave, stretch.at(-1)?.wave];
    const its = tops.filter(({ wave }) => wave >= from && wave <= to);
    const sum = (field: 'done' | 'total'): number => stretch.reduce((total, wave) => total + wave[field], 0);
    const boxes = from === to ? boxesOf(its, chosen?.itemOf ?? chosen?.id) : [boxOf(`waves ${from}`, its)];
    const held = boxes.filter((box) => box.steps.length > 0);
    const label = worstLabel(stretch.map((wave) => wave.label));
    return { from, to, health: worstIn(stretch), label, done: sum('done'), total: sum('total'), boxes: held };
  });
  return { columns, edges: edgesOf(columns.flatMap(({ boxes }) => boxes)) };
}

function stretchesOf(waves: readonly ShownWave[], chosen: number | undefined): ShownWave[][] {
  if (waves.length <= MOST_WAVES) return waves.map((wave) => [wave]);
  const notable = waves.filter(({ health }) => rankOf(health) <= rankOf('Healthy')).sort(worstFirst);
  const front = waves.find(({ done, total }) => done < total);
  const open = new Set([waves[0], waves.at(-1), front, ...notable.slice(0, 4)].map((each) => each?.wave)).add(chosen);
  const stretches: ShownWave[][] = [];
  for (const wave of waves) {
    const last = stretches.at(-1);
    if (last && !open.has(wave.wave) && !open.has(last[0]?.wave)) last.push(wave);
    else stretches.push([wave]);
  }
  return stretches;
}

function boxesOf(steps: StepNode[], chosen: string | undefined): Box[] {
  if (steps.length <= MOST_BOXES) return steps.map((step) => boxOf(`step ${step.id}`, [step]));
  const first = steps.toSorted((a, b) => Number(b.id === chosen) - Number(a.id === chosen) || worstFirst(a, b));
  const open = new Set(first.slice(0, MOST_BOXES - 1));
  const rest = steps.filter((step) => !open.has(step));
  const kept = steps.filter((step) => open.has(step));
  return [...boxesOf(kept, chosen), boxOf(`rest ${rest[0]?.wave}`, rest)];
}

const boxOf = (key: string, steps: StepNode[]): Box => ({
  key,
  steps,
  health: worstIn(steps),
  label: worstLabel(steps.map(statusLabel)),
  done: countSteps(steps).done,
});

function edgesOf(boxes: readonly Box[]): Folded['edges'] {
  const keys = new Map(boxes.flatMap(({ key, steps }) => steps.map(({ id }) => [id, key])));
  return boxes.flatMap(({ key, steps }) => {
    const before = new Set(steps.flatMap(({ dependsOn = [] }) => dependsOn.flatMap((id) => keys.get(id) ?? [])));
    return [...before].filter((from) => from !== key).map((from): [string, string] => [from, key]);
  });
}
