import { count } from '../input/text.ts';
import type { Cause } from './report.ts';
import type { Run, StepState } from './run.ts';

/** Worst first. */
export const healths = ['Failed', 'Stalled', 'Blocked', 'Concern', 'Healthy', 'Waiting', 'Complete'] as const;
export type Health = (typeof healths)[number];

export interface Standing extends Partial<Cause> {
  health: Health;
}

export function worstOf<T extends Standing>(standings: readonly T[]): T | undefined {
  let worst = standings[0];
  for (const each of standings)
    if (healths.indexOf(each.health) < healths.indexOf(worst?.health ?? 'Complete')) worst = each;
  return worst;
}

/** A fan at work is as healthy as its least healthy item, but a failed item that it allows for is only a Concern. */
export function healthOf(state: StepState, run: Run): Standing {
  const { phase, live, wait, cause, trouble, fan, item } = state;
  if (wait) return { health: 'Blocked', reason: wait.reason, message: wait.message };
  switch (phase) {
    case 'Succeeded':
      return trouble ?? { health: 'Complete' };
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
      if (fan) return healthOfFan(fan.items, run);
      if (live?.heldUp) return { health: 'Blocked', ...live.heldUp };
      return live ? (trouble ?? { health: 'Healthy', ...cause }) : healthWithoutAttempt(state, run);
  }
}

function healthOfFan(items: readonly StepState[], run: Run): Standing {
  const failed = items.filter(({ phase }) => phase === 'Failed').length;
  const open = items.filter(({ phase }) => phase === 'Pending' || phase === 'Running');
  const standings = open.map((item) => healthOf(item, run));
  if (failed > 0)
    standings.push({ health: 'Concern', reason: 'ItemsFailed', message: `${count(failed, 'item')} failed` });
  return worstOf(standings) ?? { health: 'Healthy' };
}

function healthWithoutAttempt(state: StepState, run: Run): Standing {
  const between = run.running.has(state);
  if (run.failed.size > 0 && !between) {
    return { health: 'Waiting', reason: 'NotStarted', message: 'another step failed first' };
  }
  if (state.unmet > 0) return { health: 'Waiting' };
  if (run.suspended) return { health: 'Waiting', reason: 'Suspended', message: 'the run is suspended' };
  if (run.held) return { health: 'Blocked', ...run.held };
  if (run.unfunded.size > 0) return { health: 'Blocked', reason: 'BudgetSpent', message: "the run's budget is spent" };
  return between ? (state.trouble ?? { health: 'Healthy', ...state.cause }) : { health: 'Waiting' };
}
