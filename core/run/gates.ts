import { isTask } from '../workflow/step.ts';
import { tasksBefore } from './run.ts';
import type { Run, StepState } from './run.ts';

/**
 * What the controller settles by itself for a step whose dependencies have ended, in this order:
 * to skip it after skipped ones, its `when`, to ask for its approval, to end an approval that stands alone,
 * its `forEach`, and to gather its fan's outputs.
 */
export type Gate = 'skip' | 'when' | 'approval' | 'approved' | 'forEach' | 'gather';

/** Nothing for a step that is a worker's to do. An item has passed its gates with its fan. */
export function gateOf(run: Run, { step, item, cleared, replies, fan }: StepState): Gate | undefined {
  if (item || !isTask(step)) return undefined;
  if (fan) return 'gather';
  if (step.when && !cleared) return 'when';
  const before = step.when ? [] : tasksBefore(run, step);
  if (before.length > 0 && before.every(({ phase }) => phase === 'Skipped')) return 'skip';
  if (step.approval !== undefined && !replies.some(({ to }) => to === 'AwaitingApproval')) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach && 'forEach';
}

export function hasTooManyFailures({ step, fan }: StepState): boolean {
  return fan !== undefined && fan.failed > (step.maxFailedItems ?? 0);
}
