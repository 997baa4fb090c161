import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import type { AttemptId, Caller, Report, SentText } from '../engine/decision.ts';
import type { Brief } from './brief.ts';

/** One stream from a worker, whatever carries it. Calls after its end do nothing. */
export interface Peer extends Caller {
  /** Whether it fetches an assignment's long texts. */
  takesBlobs: boolean;
  /** This and `sendChunk` resolve once the message has left the controller's memory. */
  assign(brief: Brief): Promise<void>;
  sendChunk(chunk: BlobChunk): Promise<void>;
  requestBlob(name: string): void;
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
  report(report: Report<SentText>): void;
  progress(step: string, activity: string): void;
  blobRequested(name: string): void;
  chunk(chunk: BlobChunk): void;
  close(): void;
}
