import type { Reason } from '../../core/api/reasons.ts';
import type { SkillUse } from '../../core/catalog/fingerprint.ts';
import type { Environment } from '../../core/environment.ts';
import type { Assignment, AttemptFailure } from '../../core/run/assignment.ts';
import type { Cause, PlannedCall, StepProblem, StepStats, TimedCall } from '../../core/run/report.ts';
import type { Checkpoint, ModelUsage } from '../../core/run/transcript.ts';

/** One attempt at a step, as the step's code sees it. The worker's session implements it. */
export interface Attempt {
  assignment: Assignment;
  env: Environment;
  /** Aborts when the attempt is cancelled, timed out or superseded. */
  signal: AbortSignal;
  /**
   * Appends to the transcript. `usage` belongs to the model call that produced these messages.
   *
   * Resolves once the controller has committed this and all earlier checkpoints, and rejects only on abort. Awaiting it
   * is optional: order is preserved, and the result is committed in the same write if possible.
   */
  checkpoint(checkpoint: Checkpoint, usage?: ModelUsage): Promise<void>;
  /**
   * Requests a permit for one model call. Await it before every try. It waits for the budget and the rate limit, and
   * rejects with a `StepPause` if the run is suspended.
   *
   * An attempt makes one call at a time, and reports that call's usage in a checkpoint before requesting the next
   * permit. A call with no usage and no `refund` is counted at its maximum cost.
   */
  requestPermit(call: PlannedCall): Promise<ModelCallPermit>;
  /** Records progress and the current activity, such as `tool shell`. Cheap enough to call often. */
  progress(activity: string): void;
  /** Sets the current activity without counting as progress, as for an unanswered request or a backoff. */
  setActivity(activity: string): void;
  /** Pauses the stall timeout until `wait` settles, as for a delay that a server requested. */
  withoutStallTimeout<T>(wait: Promise<T>): Promise<T>;
  /** Calls the listener after `stallTimeout` without progress. Returns a function that removes it. */
  onStall(listener: () => void): () => void;
  /** `read` provides the output for a failure by stall or timeout. Returns a function that removes it. */
  setOutputReader(read: () => string): () => void;
  /** Reports a problem that the step itself detected, such as a loop. With no argument, clears the problem. */
  setHealth(problem?: StepProblem): void;
  /** The values are sent with the next checkpoint. */
  recordStats(stats: StepStats): void;
  /** The call is sent with the next report. */
  recordCall(call: TimedCall): void;
  /** Stores a warning with the run. Duplicates are dropped. */
  warn(message: string): void;
}

export type ExecuteAttempt = (attempt: Attempt) => Promise<StepResult>;

export interface ModelCallPermit {
  /** Releases the reservation: the server rejected the request or was unreachable, so nothing was billed. */
  refund(): void;
}

/** Ends an attempt and its pod until the step can resume from its checkpoints. It does not use up a retry. */
export class StepPause extends Error {
  readonly reason: 'AwaitingAnswer' | 'Suspended';

  /** For `AwaitingAnswer` the message is the question. */
  constructor(reason: StepPause['reason'], message: string) {
    super(message);
    this.name = 'StepPause';
    this.reason = reason;
  }
}

export interface StepResult {
  output: string;
  /** Why the result is suspect, although it is accepted. */
  concern?: Cause;
  skills?: SkillUse;
  /** The step's own file changes, as a patch. */
  changes?: string;
  /** The files that the step started from, so that later steps need not replay its ancestors' changes. */
  snapshot?: string;
  /** A secret was masked in the output. */
  masked?: boolean;
  /** A digest that identifies each server the step used, by server name. */
  services?: Record<string, string>;
}

/** Ends an attempt with a reason. Any other error counts as a crash, and uses up a retry. */
export class StepFailure extends Error {
  readonly failure: AttemptFailure;

  constructor(failure: AttemptFailure) {
    super(failure.message);
    this.name = 'StepFailure';
    this.failure = failure;
  }

  /** A failure that a retry would only repeat. */
  static permanent(reason: Reason, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: false });
  }

  static retryable(reason: Reason, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: true });
  }
}

export function hasFailureReason(error: unknown, reasons: readonly Reason[]): error is StepFailure {
  return error instanceof StepFailure && reasons.includes(error.failure.reason);
}

/** Sends a checkpoint without waiting for it, so that it can share a write with the next report. */
export function checkpointInBackground(attempt: Attempt, checkpoint: Checkpoint, usage?: ModelUsage): void {
  // It rejects only on abort, which the attempt's signal also reports.
  attempt.checkpoint(checkpoint, usage).catch(() => undefined);
}
