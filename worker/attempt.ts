import type { Environment } from '../core/environment.ts';
import type { Assignment, Failure, SkillUse } from '../core/run/assignment.ts';
import type { Checkpoint, Usage } from '../core/run/transcript.ts';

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
  checkpoint(checkpoint: Checkpoint, usage?: Usage): Promise<void>;
  /** Says what the step is busy with, such as `model gpt-4o-mini` or `tool shell`. Cheap, and not stored. */
  progress(activity: string): void;
  /** Kept with the run. A repeated warning is kept once. */
  warn(message: string): void;
}

export interface Result {
  output: string;
  skills?: SkillUse;
  /** The step's own file changes, as a patch. */
  changes?: string;
}

/** Ends an attempt with a reason. Any other error is a crash, and spends a retry. */
export class StepFailure extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(failure.message);
    this.name = 'StepFailure';
    this.failure = failure;
  }

  /** A failure that another attempt would only repeat. */
  static lasting(reason: string, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: false });
  }

  static passing(reason: string, message: string): StepFailure {
    return new StepFailure({ reason, message, retryable: true });
  }
}

/** A checkpoint that nothing waits for, so that it can share a write with what follows. */
export function checkpointInPassing(attempt: Attempt, checkpoint: Checkpoint, usage?: Usage): void {
  // It rejects only on abort, which the signal tells as well.
  attempt.checkpoint(checkpoint, usage).catch(() => undefined);
}

/** What to call at each sign of life. It reports the activity at most once a second. */
export function signOfLife(attempt: Pick<Attempt, 'progress'>, activity: string): () => void {
  let toldAt = -Infinity;
  return () => {
    if (performance.now() - toldAt < 1000) return;
    toldAt = performance.now();
    attempt.progress(activity);
  };
}
