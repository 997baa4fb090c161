import type { Assignment } from '../../core/run/assignment.ts';
import type { AttemptId, Caller, Report } from '../engine/decision.ts';

/** One stream from a worker, whatever carries it. Calls after its end do nothing. */
export interface Peer extends Caller {
  assign(assignment: Assignment): void;
  acknowledge(report: AttemptId & { sequence: number }): void;
  /** Tells the worker to stop one attempt. */
  revoke(attempt: AttemptId): void;
  suspend(suspended: boolean): void;
  /** Tells the worker to stop, and ends the stream. */
  dismiss(reason: string): void;
  /** Ends the stream, so that the worker dials again and resends what is not acknowledged. */
  drop(): void;
}

/** What the transport tells the run of that stream, in the order in which it happened. */
export interface Line {
  report(report: Report<string>): void;
  progress(step: string, activity: string): void;
  close(): void;
}
