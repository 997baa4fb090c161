import type { SkillUse } from '../../core/catalog/fingerprint.ts';
import type { Environment } from '../../core/environment.ts';
import type { Assignment, AttemptFailure } from '../../core/run/assignment.ts';
import type { Cause, PlannedCall, StepProblem, StepStats, TimedCall } from '../../core/run/report.ts';
import type { Checkpoint, ModelUsage } from '../../core/run/transcript.ts';

/** One attempt at a step, as the code that does the work sees it. The session supplies it. */
export interface Attempt {
  assignment: Assignment;
  env: Environment;
  /** Aborts when the attempt is cancelled, timed out or superseded. */
  signal: AbortSignal;
  /**
   * Adds to the transcript. `usage` is that of the model call which these messages came from.
   * It resolves once the controller has committed this and everything before it, and rejects only on abort.
   * It need not be awaited: order is kept, and the result follows it in the same write where it can.
   */
  checkpoint(checkpoint: Checkpoint, usage?: ModelUsage): Promise<void>;
  /**
   * Leave for one model request: await it before every try. It waits for the budget and the rate limit, and rejects
   * with a `Pause` where the run is suspended. An attempt has one call at a time, and reports a call's usage with a
   * checkpoint before it asks again; without usage or `unspent`, the call counts at its greatest cost.
   */
  requestPermit(call: PlannedCall): Promise<ModelCallPermit>;
  /** A sign of progress, with what the step is busy with, such as `model gpt-4o-mini` or `tool shell`. It is cheap. */
  progress(activity: string): void;
  /** Names the activity, but is no progress: a request that has no answer yet, or a pause before the next try. */
  setActivity(activity: string): void;
  /** The time until this settles does not count towards a stall, as with a pause that a server asked for. */
  withoutStallTimeout<T>(wait: Promise<T>): Promise<T>;
  /** Called once the step has made no progress for its `stallTimeout`. Returns what removes the listener. */
  onStall(listener: () => void): () => void;
  /** If the attempt is stopped by a stall or a timeout, `read` gives its failure's output. Returns what removes it. */
  setOutputReader(read: () => string): () => void;
  /** Sets the step's health for what the work itself has noticed, such as a loop. It holds until called without one. */
  setHealth(setHealth?: StepProblem): void;
  /** Goes with the next checkpoint. */
  recordStats(vitals: StepStats): void;
  /** Goes with the next report. */
  recordCall(call: TimedCall): void;
  /** Kept with the run. A repeated warning is kept once. */
  warn(message: string): void;
}

export interface ModelCallPermit {
  /** The server refused the request, or was not reached, so that nothing is billed. */
  refund(): void;
}

/** Ends an attempt, and its pod, until the step can go on from its checkpoints. It spends no retry. */
export class StepPause extends Error {
  readonly reason: 'AwaitingAnswer' | 'Suspended';

  /** For `AwaitingAnswer` the message is the question. */
  constructor(reason: StepPause['reason'], message: string) {
    super(message);
    this.name = 'Pause';
    this.reason = reason;
  }
}

export interface StepResult {
  output: string;
  /** Why the result is suspect, though it is accepted. */
  concern?: Cause;
  skills?: SkillUse;
  /** The step's own file changes, as a patch. */
  changes?: string;
  /** The files that the step started from, which spare later steps the replay of its ancestors' changes. */
  snapshot?: string;
  /** A secret was masked in the output. */
  masked?: boolean;
  /** What identifies each server that the step used, by the server's name. */
  services?: Record<string, string>;
}

/** Ends an attempt with a reason. Any other error is a crash, and spends a retry. */
export class StepFailure extends Error {
  readonly failure: AttemptFailure;

  constructor(failure: AttemptFailure) {
    super(failure.message);
    this.name = 'StepFailure';
    this.failure = failure;
  }

  /** A failure that another attempt would only repeat. */
  static permanent(reason: string, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: false });
  }

  static retryable(reason: string, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: true });
  }
}

/** A checkpoint that nothing waits for, so that it can share a write with what follows. */
export function checkpointInBackground(attempt: Attempt, checkpoint: Checkpoint, usage?: ModelUsage): void {
  // It rejects only on abort, which the signal tells as well.
  attempt.checkpoint(checkpoint, usage).catch(() => undefined);
}
