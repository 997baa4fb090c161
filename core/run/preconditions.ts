import { isUserStep } from '../api/step-kinds.ts';
import { getStep, getTaskDependencies, type Run, type StepState } from './run.ts';

/** The reason why a step is skipped after a rejected one. */
export const DEPENDENCY_REJECTED = 'DependencyRejected';

/**
 * What the controller settles by itself for a step whose dependencies have ended, in this order:
 * to skip it after rejected or skipped ones, its `when`, whether a rerun reuses it, to ask for its approval,
 * to end an approval that stands alone, its `forEach`, and to gather its fan's outputs.
 */
export type Precondition = 'rejected' | 'skip' | 'when' | 'reuse' | 'approval' | 'approved' | 'forEach' | 'gather';

/** Nothing for a step that is a worker's to do. An item has passed its gates with its fan, but is reused by itself. */
export function findPrecondition(run: Run, state: StepState): Precondition | undefined {
  const { step, item, conditionMet, fan, differences } = state;
  const reuse = run.started?.rerun && !differences ? 'reuse' : undefined;
  if (item || !isUserStep(step)) return reuse;
  if (fan) return 'gather';
  if (findBlockingRejections(run, state).size > 0) return 'rejected';
  if (step.when && !conditionMet) return 'when';
  const before = step.when ? [] : getTaskDependencies(run, step);
  if (before.length > 0 && before.every(({ phase }) => phase === 'Skipped')) return 'skip';
  if (reuse) return reuse;
  // A fan without differences only reuses its items, which leaves nothing to approve.
  if (step.approval !== undefined && !isApproved(state) && differences?.length !== 0) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach && 'forEach';
}

/**
 * The ids of the rejected steps that keep this one from running. Its `when` takes over the choice only where it
 * reads the rejected step or one that was skipped for it, or is the constant `true`. A condition on anything else,
 * such as an input, was not written to overrule a person.
 */
export function findBlockingRejections(run: Run, { step }: StepState): Set<string> {
  const blocking = new Set(step.when?.source.trim() === 'true' ? [] : collectRejections(run, step.dependsOn));
  for (const id of collectRejections(run, step.when?.reads ?? [])) blocking.delete(id);
  return blocking;
}

export function collectRejections(run: Run, ids: readonly string[]): string[] {
  return ids.flatMap((id) => [...(getStep(run, id).rejections ?? [])]);
}

export function isApproved({ replies }: StepState): boolean {
  return replies.some(({ to }) => to === 'AwaitingApproval');
}

export function hasTooManyFailures({ step, fan }: StepState): boolean {
  return fan !== undefined && fan.failed > (step.maxFailedItems ?? 0);
}
