import { pairItems } from '../../core/rerun/compare.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { isShown } from '../../core/run/summary.ts';
import { itemId } from '../../core/workflow/step.ts';
import type { Both } from './comparison.ts';

/** A step in both runs, or in one. `id` is its id in the later run, if that has it. */
export interface Pair extends Partial<Both<StepState>> {
  id: string;
}

/** Steps by id, each fan followed by its items. The checkout and the patch show where either run shows them. */
export function pairSteps({ before, after }: Both<Run>): Pair[] {
  const ids = [after, before].flatMap(({ steps }) => [...steps].flatMap(([id, { item }]) => (item ? [] : id)));
  return [...new Set(ids)]
    .map((id) => ({ id, before: before.steps.get(id), after: after.steps.get(id) }))
    .filter((pair) => [pair.before, pair.after].some((state) => state && isShown(state)))
    .flatMap((pair) => [pair, ...itemsOf(pair, before)]);
}

/** Items by value, so that a case which is put into a list moves no other. Those left over are paired by their place. */
function itemsOf({ id, before, after }: Pair, past: Run): Pair[] {
  const [earlier, later] = [before?.fan?.items ?? [], after?.fan?.items ?? []];
  const equals = pairItems(
    id,
    later.map(({ item }) => item?.value ?? ''),
    past,
  );
  const unpaired = new Set<StepState | undefined>(earlier);
  for (const state of equals) unpaired.delete(state);
  const pairs = later.map((state, at) => {
    const placed = earlier[at];
    const other = equals[at] ?? (unpaired.delete(placed) ? placed : undefined);
    return { id: itemId(id, at), before: other, after: state };
  });
  const removed = earlier.filter((state) => unpaired.has(state));
  return [...pairs, ...removed.map((state) => ({ id: state.step.spec.id, before: state }))];
}
