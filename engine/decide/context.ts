import type { RunEvent } from '../../core/run/events.ts';
import type { Cause, PlannedCall } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { CallReservation } from '../../core/run/spending.ts';
import type { WorkerStatus } from '../launcher.ts';

/** The input of each stage of `decide`. A stage requests wake-ups and derivations through it. */
export interface DecisionContext {
  run: Run;
  observed: ObservedState;
  now: number;
  wake: (at: number) => void;
  /** Returns the derived events if they are ready. Otherwise it requests the derivation and returns none. */
  derive: (derivation: Derivation) => RunEvent[];
}

/** Whether the given time has been reached. If not, it schedules a wake-up for that time. */
export function isDue(at: number, { now, wake }: DecisionContext): boolean {
  if (now < at) wake(at);
  return now >= at;
}

/** Current state that is not in the log. A new controller starts with none of it. */
export interface ObservedState {
  workers: ReadonlyMap<number, ObservedWorker>;
  /** Derived events by `toDerivationKey`. The value is undefined while the derivation is in progress. */
  derived: ReadonlyMap<string, RunEvent[] | undefined>;
  /** Pending permit requests by step id, oldest first. */
  requests: ReadonlyMap<string, CallRequest>;
  /** Returns the recent calls of other runs that share this rate limit, or undefined while they are not all known. */
  getOtherRunsCalls(key: string): Iterable<CallReservation> | undefined;
  /** If set, no step may start. */
  schedulingPause?: Cause;
  /** If set, the run fails with this cause once its attempts end, so that the usage of calls in flight is counted. */
  failing?: Cause;
}

/** What this controller has observed of a worker that it launched. */
export interface ObservedWorker {
  status?: WorkerStatus;
  /** The pod or process that is connected to this controller. */
  instance?: string;
  /** Since when the worker has had no stream. Undefined while it is connected. */
  disconnectedAt?: number;
  /** When the worker first reconnected to this controller while holding an attempt. */
  reconnectedAt?: number;
}

export interface AttemptId {
  step: string;
  attempt: number;
}

/** An attempt's request for a permit to call a model. */
export interface CallRequest extends AttemptId {
  sequence: number;
  call: PlannedCall;
  since: number;
}

/** A computation on step outputs. It runs outside `decide`, because the outputs may have to be read from blobs. */
export interface Derivation {
  task: 'expand' | 'when' | 'reuse' | 'forEach' | 'gather';
  step: string;
}

export const toDerivationKey = ({ task, step }: Derivation): string => `${task} ${step}`;
