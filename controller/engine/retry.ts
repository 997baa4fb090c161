import { backoff } from '../../core/clock.ts';
import type { Failure } from '../../core/run/assignment.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import type { StepState } from '../../core/run/run.ts';

/** So many lost workers a step spend no retry. */
const FREE_LOSSES = 10;

/** Ends the step's attempt, and gives it another if it has a retry left and one could help. */
export function failAttempt(state: StepState, failure: Failure, now: number): EntryOf<'Failed'> {
  const spent = state.failures.length - state.forgiven;
  const again = failure.retryable && spent < state.step.retries;
  return {
    kind: 'Failed',
    step: state.step.spec.id,
    attempt: state.attempts,
    failure,
    lost: false,
    retryAt: again ? now + backoff(spent + 1, 500, 30_000) : undefined,
    warnings: [],
  };
}

export function loseAttempt(state: StepState, cause: Cause, now: number): EntryOf<'Failed'> {
  const entry = failAttempt(state, { ...cause, retryable: true }, now);
  return state.losses < FREE_LOSSES ? { ...entry, lost: true, retryAt: now } : entry;
}

/** Fails a step for a cause that no worker could mend. */
export function failStep(state: StepState, cause: Cause): EntryOf<'Failed'> {
  return failAttempt(state, { ...cause, retryable: false }, 0);
}
