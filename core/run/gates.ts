import { isTask } from '../workflow/step.ts';
import { tasksBefore } from './run.ts';
import type { Run, StepState } from './run.ts';

/**
 * What the controller settles by itself for a step whose dependencies have ended, in this order:
 * to skip it after skipped ones, its `when`, whether a rerun reuses it, to ask for its approval,
 * to end an approval that stands alone, its `forEach`, and to gather its fan's outputs.
 */
export type Gate = 'skip' | 'when' | 'reuse' | 'approval' | 'approved' | 'forEach' | 'gather';

/** Nothing for a step that is a worker's to do. An item has passed its gates with its fan, but is reused by itself. */
export function gateOf(run: Run, state: StepState): Gate | undefined {
  const { step, item, cleared, fan, differences } = state;
  const reuse = run.started?.rerun && !differences ? 'reuse' : undefined;
  if (item || !isTask(step)) return reuse;
  if (fan) return 'gather';
  if (step.when && !cleared) return 'when';
  const before = step.when ? [] : tasksBefore(run, step);
  if (before.length > 0 && before.every(({ phase }) => phase === 'Skipped')) return 'skip';
  if (reuse) return reuse;
  // A fan without differences only reuses its items, which leaves nothing to approve.
  if (step.approval !== undefined && !isApproved(state) && differences?.length !== 0) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach && 'forEach';
}

export function isApproved({ replies }: StepState): boolean {
  return replies.some(({ to }) => to === 'AwaitingApproval');
}

export function hasTooManyFailures({ step, fan }: StepState): boolean {
  return fan !== undefined && fan.failed > (step.maxFailedItems ?? 0);
}
