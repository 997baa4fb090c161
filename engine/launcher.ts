import type { Step } from '../core/api/step.ts';
import type { CatalogPin } from '../core/catalog/pin.ts';
import type { WorkspaceSource } from '../core/run/assignment.ts';
import type { Cause } from '../core/run/report.ts';

/**
 * Starts and stops one run's workers, as Jobs or as child processes.
 *
 * No method blocks or throws: the launcher keeps retrying, and reports obstacles through `onStatus`. A new controller
 * requests the same workers again, so `launch` must be idempotent.
 */
export interface Launcher {
  launch(request: LaunchRequest): void;
  /** Signals that an attempt is now waiting for a prewarmed worker. */
  markNeeded(worker: number): void;
  stop(worker: number): void;
}

/** A request to start a worker that the log lists. */
export interface LaunchRequest {
  worker: number;
  /** Absent, like `attempt`, for a shared worker, which serves any step that needs no tool container. */
  step?: Step;
  attempt?: number;
  /** Looks up another step of the run by id. */
  findStep?: (id: string) => Step | undefined;
  /** No attempt is waiting for this worker yet. A needed worker may preempt it, and its status is then `lost`. */
  prewarmed: boolean;
  pin: CatalogPin;
  workspace?: WorkspaceSource;
  image?: string;
  /** The pod or process that already holds the attempt. If set, the launcher watches it and starts no other. */
  instance?: string;
  /** Called with each change of the worker's status, until the worker is stopped. */
  onStatus: (status: WorkerStatus) => void;
}

/** A worker's status as the launcher sees it. It explains waits and failures, and never decides a result. */
export type WorkerStatus =
  | { state: 'starting' }
  | { state: 'running' }
  | { state: 'blocked'; cause: Cause }
  /** Removed from outside, for example by an eviction. */
  | { state: 'lost'; cause: Cause }
  | { state: 'crashed'; cause: Cause; retryable: boolean };

/** Whether the worker needs a working directory of its own. Most steps use no files. */
export function needsFolders({ step, workspace }: LaunchRequest): boolean {
  return step?.toolContainer !== undefined || workspace !== undefined;
}
