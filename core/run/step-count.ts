import type { StepPhase } from './run.ts';

interface Counted {
  id: string;
  phase: StepPhase;
  itemOf?: string;
}

/** Leaves out each fan whose items are listed. A fan of ten items is ten steps, not eleven. */
export function withoutFans<T extends Counted>(steps: readonly T[]): T[] {
  const fans = new Set(steps.map(({ itemOf }) => itemOf));
  return steps.filter(({ id }) => !fans.has(id));
}

export function countSteps(steps: readonly Counted[]): { done: number; total: number } {
  const counted = withoutFans(steps);
  const done = counted.filter(({ phase }) => phase === 'Succeeded' || phase === 'Skipped');
  return { done: done.length, total: counted.length };
}
