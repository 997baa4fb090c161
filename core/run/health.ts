import { formatCount } from '../text.ts';
import type { Cause } from './report.ts';
import type { Run, StepPhase, StepState } from './run.ts';

/** Worst first. */
export const healthLevels = ['Failed', 'Stalled', 'Blocked', 'Concern', 'Healthy', 'Waiting', 'Complete'] as const;
export type Health = (typeof healthLevels)[number];

export interface HealthStatus extends Partial<Cause> {
  health: Health;
}

export function findWorstHealth<T extends HealthStatus>(statuses: readonly T[]): T | undefined {
  let worst = statuses[0];
  for (const each of statuses)
    if (healthLevels.indexOf(each.health) < healthLevels.indexOf(worst?.health ?? 'Complete')) worst = each;
  return worst;
}

/**
 * A running fan has the health of its worst item, except that a failed item within `maxFailedItems` is only a Concern.
 */
export function getStepHealth(state: StepState, run: Run): HealthStatus {
  const { phase, live, wait, cause, problem, fan, item } = state;
  if (wait) return { health: 'Blocked', reason: wait.reason, message: wait.message };
  switch (phase) {
    case 'Succeeded':
      return problem ?? { health: 'Complete' };
    case 'Skipped':
      return { health: 'Complete', ...cause };
    case 'Failed':
      return { health: 'Failed', ...cause };
    case 'Cancelled': {
      const message = item && !run.finished ? 'too many other items failed' : 'the run ended first';
      return { health: 'Waiting', reason: 'Cancelled', message };
    }
    case 'Running':
    case 'Pending':
      if (fan) return getFanHealth(fan.items, run);
      if (live?.startBlocked) return { health: 'Blocked', ...live.startBlocked };
      return live ? (problem ?? { health: 'Healthy', ...cause }) : getHealthWithoutAttempt(state, run);
  }
}

function getFanHealth(items: readonly StepState[], run: Run): HealthStatus {
  const failed = items.filter(({ phase }) => phase === 'Failed').length;
  const open = items.filter(({ phase }) => phase === 'Pending' || phase === 'Running');
  const statuses = open.map((item) => getStepHealth(item, run));
  if (failed > 0)
    statuses.push({ health: 'Concern', reason: 'ItemsFailed', message: `${formatCount(failed, 'item')} failed` });
  return findWorstHealth(statuses) ?? { health: 'Healthy' };
}

function getHealthWithoutAttempt(state: StepState, run: Run): HealthStatus {
  const isBetweenAttempts = run.running.has(state);
  if (run.failed.size > 0 && !isBetweenAttempts) {
    return { health: 'Waiting', reason: 'NotStarted', message: 'another step failed first' };
  }
  if (state.unmetDependencies > 0) return { health: 'Waiting' };
  if (run.suspended) return { health: 'Waiting', reason: 'Suspended', message: 'the run is suspended' };
  if (run.schedulingPause) return { health: 'Blocked', ...run.schedulingPause };
  if (run.awaitingBudget.size > 0)
    return { health: 'Blocked', reason: 'BudgetSpent', message: "the run's budget is spent" };
  return isBetweenAttempts ? (state.problem ?? { health: 'Healthy', ...state.cause }) : { health: 'Waiting' };
}

interface CountedStep {
  id: string;
  phase: StepPhase;
  itemOf?: string;
}

/** Omits each fan whose items are listed, so that a fan of ten items counts as ten steps and not eleven. */
export function withoutFans<T extends CountedStep>(steps: readonly T[]): T[] {
  const fans = new Set(steps.map(({ itemOf }) => itemOf));
  return steps.filter(({ id }) => !fans.has(id));
}

export function countSteps(steps: readonly CountedStep[]): { done: number; total: number } {
  const counted = withoutFans(steps);
  const done = counted.filter(({ phase }) => phase === 'Succeeded' || phase === 'Skipped');
  return { done: done.length, total: counted.length };
}
