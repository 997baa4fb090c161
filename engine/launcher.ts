import type { Step } from '../core/api/step.ts';
import type { CatalogPin } from '../core/catalog/pin.ts';
import type { WorkspaceSource } from '../core/run/assignment.ts';
import type { Cause } from '../core/run/report.ts';

/** A worker that the log calls for. */
export interface LaunchRequest {
  worker: number;
  /** The one step and attempt that it is for. A shared worker has neither: it serves any step that needs no tool container. */
  step?: Step;
  attempt?: number;
  /** Finds another step of the run by its id. */
  findStep?: (id: string) => Step | undefined;
  /** No work waits for it yet. It gives way to any worker that is needed, and is then sighted as lost. */
  prewarmed: boolean;
  pin: CatalogPin;
  workspace?: WorkspaceSource;
  image?: string;
  /** The pod or process that holds the attempt. Where there is one, it is watched, and no other is started. */
  instance?: string;
  /** Told what becomes of the worker, until it is stopped. */
  onStatus: (status: WorkerStatus) => void;
}

/**
 * Starts and stops one run's workers: as Jobs, or as child processes.
 * No call waits or fails; the launcher keeps trying, and reports what holds it up as a sighting.
 * A new controller orders the same workers again, and that starts none twice.
 */
export interface Launcher {
  launch(request: LaunchRequest): void;
  /** Work now waits for a worker that was ordered early. */
  markNeeded(worker: number): void;
  stop(worker: number): void;
}

/** Whether the worker needs a folder to work in, and one that is its own. Most steps touch no file. */
export function needsFolders({ step, workspace }: LaunchRequest): boolean {
  return step?.toolContainer !== undefined || workspace !== undefined;
}

/** What the launcher sees of a worker. It only ever explains a wait or a failure. */
export type WorkerStatus =
  | { state: 'starting' }
  | { state: 'running' }
  | { state: 'heldUp'; cause: Cause }
  /** Taken away, as by an eviction. */
  | { state: 'lost'; cause: Cause }
  | { state: 'crashed'; cause: Cause; retryable: boolean };
