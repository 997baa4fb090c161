import { getKindInfo, isUserStep } from '../api/step-kinds.ts';
import { getStep, getTaskDependencies, type Run, type StepState } from './run.ts';

/**
 * What the controller resolves without a worker once a step's dependencies have ended, in this order: skipping it after
 * rejected or skipped dependencies, its `when`, reuse in a rerun, requesting its approval, completing a standalone
 * approval, its `forEach`, and gathering its fan's outputs.
 */
type Precondition = 'rejected' | 'skip' | 'when' | 'reuse' | 'approval' | 'approved' | 'forEach' | 'gather';

/** Returns undefined if the step is ready for a worker. An item shares its fan's preconditions, except reuse. */
export function findPrecondition(run: Run, state: StepState): Precondition | undefined {
  const { step, item, conditionMet, fan, differences } = state;
  const reuse = run.started?.rerun && !differences ? 'reuse' : undefined;
  if (item) return reuse;
  // A step that has an approval always asks for it, whatever its kind.
  if (!isUserStep(step) && step.approval === undefined) return reuse;
  if (fan) return 'gather';
  if (findBlockingRejections(run, state).size > 0) return 'rejected';
  if (step.when && !conditionMet) return 'when';
  const before = step.when ? [] : getTaskDependencies(run, step);
  if (before.length > 0 && before.every(({ phase }) => phase === 'Skipped')) return 'skip';
  if (reuse) return reuse;
  // A fan with no differences only reuses its items, so there is nothing to approve.
  if (step.approval !== undefined && !isApproved(state) && differences?.length !== 0) return 'approval';
  if (getKindInfo(step).performedBy === 'person') return 'approved';
  return step.forEach && 'forEach';
}

/**
 * Returns the ids of the rejected steps that stop this step from running. Its `when` overrides a rejection only if it
 * reads the rejected step or a step skipped because of it, or is the constant `true`. A condition on anything else,
 * such as an input, was not written to overrule a user.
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
