import { tasksBefore } from '../run/run.ts';
import type { Run, StepState } from '../run/run.ts';

/** Why a step is not run a second time unasked: it is a script, or it needed somebody's approval. */
export type Effect = 'script' | 'approval';

/** Nothing for a step that may simply run again, or that never ran. An item has its fan's. */
export function effectOf(state: StepState, run: Run, past: Run | undefined): Effect | undefined {
  const listed = state.item?.of ?? state;
  const { spec, work, approval } = listed.step;
  if (work.kind !== 'agent' && work.kind !== 'script') return undefined;
  if (followsPastApproval(listed, run)) return 'approval';
  const before = past?.steps.get(spec.id);
  // A script without an approval can be rejected before it starts only in a rerun, so it ran in a run before that.
  const wasDeclined = approval === undefined && before?.rejections?.has(spec.id);
  if (past && !before?.reused && before?.startedAt === undefined && !wasDeclined) return undefined;
  if (approval !== undefined) return 'approval';
  return work.kind === 'script' ? 'script' : undefined;
}

/** Whether an approval that stands alone lets it start, and was given in the past run only, for what was done there. */
function followsPastApproval({ step }: StepState, run: Run): boolean {
  const earlier = new Set(tasksBefore(run, step));
  for (const state of earlier) {
    if (state.step.work.kind !== 'approval') for (const next of tasksBefore(run, state.step)) earlier.add(next);
    else if (state.reused || (state.phase === 'Pending' && !state.differences)) return true;
  }
  return false;
}
