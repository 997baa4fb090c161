import type { Pin } from '../../core/catalog/pin.ts';
import type { WorkspaceSource } from '../../core/run/assignment.ts';
import type { Step } from '../../core/workflow/step.ts';
import type { Sighting } from '../engine/decision.ts';

/** A worker that the log calls for. */
export interface Order {
  worker: number;
  /** The one step and attempt that it is for. A shared worker has neither: it serves any step that needs no tool container. */
  step?: Step;
  attempt?: number;
  /** Finds another step of the run by its id. */
  findStep?: (id: string) => Step | undefined;
  /** No work waits for it yet. It gives way to any worker that is needed, and is then sighted as lost. */
  early: boolean;
  pin: Pin;
  workspace?: WorkspaceSource;
  image?: string;
  /** The pod or process that holds the attempt. Where there is one, it is watched, and no other is started. */
  instance?: string;
  /** Told what becomes of the worker, until it is stopped. */
  sighted: (sighting: Sighting) => void;
}

/**
 * Starts and stops one run's workers: as Jobs, or as child processes.
 * No call waits or fails; the launcher keeps trying, and reports what holds it up as a sighting.
 * A new controller orders the same workers again, and that starts none twice.
 */
export interface Launcher {
  launch(order: Order): void;
  /** Work now waits for a worker that was ordered early. */
  need(worker: number): void;
  stop(worker: number): void;
}

/** Whether the worker needs a folder to work in, and one that is its own. Most steps touch no file. */
export function needsFolders({ step, workspace }: Order): boolean {
  return step?.toolContainer !== undefined || workspace !== undefined;
}
