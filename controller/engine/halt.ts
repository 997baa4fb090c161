import { haltOf } from '../../core/learning/halt.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';

/** Suspends a run whose debt calls for a person. One that is about to end is left to end, and is suspended if retried. */
export function haltForDebt({ run }: { run: Run }): Entry[] {
  const cause = haltOf(run.tally);
  if (!cause || run.finished || run.failed.size > 0 || !hasWorkLeft(run)) return [];
  const { reason, message: note } = cause;
  return [{ kind: 'Commanded', id: `halt-${run.commands.size}`, action: 'Suspend', reason, note }];
}

function hasWorkLeft({ running, gated, ready, asking, unfunded, unexpanded }: Run): boolean {
  for (const index of [running, gated, ready.own, ready.shared, asking, unfunded, unexpanded]) {
    for (const { step } of index) if (step.work.kind !== 'patch') return true;
  }
  return false;
}
