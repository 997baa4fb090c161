// The oracle's model of a step, and the scheduling rules as it understands them.
import type { Step } from '../../core/api/step.ts';

/** Records a violation of the invariant unless `holds` is truthy. */
export type Check = (holds: unknown, invariant: string) => void;

export interface ExpectedStep {
  step: Step;
  /** For a fan item, the step that fanned out. */
  fanStep?: ExpectedStep;
  items?: ExpectedStep[];
  dependencies: ExpectedStep[];
  attempts: ExpectedAttempt[];
  turns: number;
  retriesUsed: number;
  end?: 'Succeeded' | 'Failed' | 'Skipped' | 'Cancelled';
  output?: string;
  /** Whether the step counts toward the run's parallelism. */
  holdsSlot: boolean;
  /** Why the step is waiting, if it is. */
  wait?: string;
  conditionMet?: boolean;
  approved?: boolean;
  /** The steps that a user rejected or never approved: this step itself, or those that kept it from running. */
  rejections?: ExpectedStep[];
  /** How many times the step has waited for a user. */
  waitCount?: number;
}

export interface ExpectedAttempt {
  step: string;
  number: number;
  worker: number;
  instance?: string;
  /** How many of its reports the log contains. */
  reports: number;
  open: boolean;
  /** Whether it ended by suspending its step, which must not lose a turn. */
  suspended?: boolean;
  /** Whether it holds a reservation for a model call that has not ended. */
  reserved?: boolean;
}

export const unblocksDependents = ({ end, step }: ExpectedStep) =>
  end === 'Succeeded' || end === 'Skipped' || (end === 'Failed' && step.onFailure === 'Continue');

export const failsRun = (state: ExpectedStep) => state.end === 'Failed' && !state.fanStep && !unblocksDependents(state);

export const listFailedItems = ({ items = [] }: ExpectedStep) => items.filter(({ end }) => end === 'Failed');

export const hasTooManyFailures = (fan: ExpectedStep) => listFailedItems(fan).length > (fan.step.maxFailedItems ?? 0);

/** Evaluates a scenario's condition without CEL. Returns undefined for the one whose evaluation fails. */
export function evaluateWhen({ step, dependencies }: ExpectedStep) {
  const { source = '', reads: [read] = [] } = step.when ?? {};
  if (read === undefined) return { true: true, false: false }[source];
  return source.endsWith(`"${dependencies.find((each) => each.step.spec.id === read)?.end}"`);
}

export const listUpstreamRejections = ({ dependencies }: ExpectedStep) =>
  dependencies.flatMap(({ rejections = [] }) => rejections);

/** Returns the upstream rejections that the step's condition does not handle. */
function findBlockingRejections(state: ExpectedStep) {
  const { when } = state.step;
  if (when?.source === 'true') return [];
  const read = state.dependencies
    .filter((each) => when?.reads.includes(each.step.spec.id))
    .flatMap(({ rejections = [] }) => rejections);
  return listUpstreamRejections(state).filter((rejection) => !read.includes(rejection));
}

/** Returns what must happen to the step next, if anything can. */
export function getNextAction(state: ExpectedStep) {
  const { step, fanStep, items, dependencies, end, holdsSlot, wait, conditionMet, approved } = state;
  if (end || holdsSlot || wait) return undefined;
  if (fanStep) return 'launch';
  if (items) return items.every((item) => item.end) ? 'gather' : undefined;
  if (!dependencies.every(unblocksDependents)) return undefined;
  if (findBlockingRejections(state).length > 0) return 'skip';
  if (step.when && !conditionMet) return 'when';
  const declared = dependencies.filter((each) => each.step.work.kind !== 'plan');
  if (!step.when && declared.length > 0 && declared.every((each) => each.end === 'Skipped')) return 'skip';
  if (step.approval !== undefined && !approved) return 'approval';
  if (step.work.kind === 'approval') return 'approved';
  return step.forEach ? 'fan out' : 'launch';
}
