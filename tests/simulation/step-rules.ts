import type { Step } from '../../core/api/step.ts';
import type { Attempt } from './log-invariants.ts';

/** A step, as the simulation reckons it. */
export interface ExpectedStep {
  step: Step;
  /** Its fan's, for an item. */
  fanStep?: ExpectedStep;
  items?: ExpectedStep[];
  dependencies: ExpectedStep[];
  attempts: Attempt[];
  turns: number;
  /** Retries that are used up. */
  retriesUsed: number;
  end?: 'Succeeded' | 'Failed' | 'Skipped' | 'Cancelled';
  output?: string;
  holdsSlot: boolean;
  wait?: string;
  conditionMet?: boolean;
  approved?: boolean;
  /** The steps that a person did not let through, and that this one is or did not run after. */
  rejections?: ExpectedStep[];
  /** How many times it has waited for a person. */
  waitCount?: number;
}

export const unblocksDependents = ({ end, step }: ExpectedStep) =>
  end === 'Succeeded' || end === 'Skipped' || (end === 'Failed' && step.onFailure === 'Continue');

export const failsRun = (state: ExpectedStep) => state.end === 'Failed' && !state.fanStep && !unblocksDependents(state);

export const failedItems = ({ items = [] }: ExpectedStep) => items.filter(({ end }) => end === 'Failed');

export const hasTooManyFailures = (fan: ExpectedStep) => failedItems(fan).length > (fan.step.maxFailedItems ?? 0);

/** What the scenario's conditions come to, without CEL. Nothing for the one that can't be worked out. */
export function evaluateWhen({ step, dependencies }: ExpectedStep) {
  const { source = '', reads: [read] = [] } = step.when ?? {};
  if (read === undefined) return { true: true, false: false }[source];
  return source.endsWith(`"${dependencies.find((each) => each.step.spec.id === read)?.end}"`);
}

export const upstreamRejections = ({ dependencies }: ExpectedStep) =>
  dependencies.flatMap(({ rejections = [] }) => rejections);

/** The vetoes that reach the step, and that its condition does not deal with. */
export function blockingRejections(state: ExpectedStep) {
  const { when } = state.step;
  if (when?.source === 'true') return [];
  const read = state.dependencies
    .filter((each) => when?.reads.includes(each.step.spec.id))
    .flatMap(({ rejections = [] }) => rejections);
  return upstreamRejections(state).filter((rejection) => !read.includes(rejection));
}

/** What must happen to a step next, if anything can. */
export function nextAction(state: ExpectedStep) {
  const { step, fanStep, items, dependencies, end, holdsSlot, wait, conditionMet, approved } = state;
  if (end || holdsSlot || wait) return undefined;
  if (fanStep) return 'launch';
  if (items) return items.every((item) => item.end) ? 'gather' : undefined;
  if (!dependencies.every(unblocksDependents)) return undefined;
  if (blockingRejections(state).length > 0) return 'skip';
  if (step.when && !conditionMet) return 'when';
  const written = dependencies.filter((each) => each.step.work.kind !== 'plan');
  if (!step.when && written.length > 0 && written.every((each) => each.end === 'Skipped')) return 'skip';
  if (step.approval !== undefined && !approved) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach ? 'fan out' : 'launch';
}
