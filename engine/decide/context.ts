import type { RunEvent } from '../../core/run/events.ts';
import type { Cause, PlannedCall } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { CallReservation } from '../../core/run/spending.ts';
import type { WorkerStatus } from '../launcher.ts';

export interface AttemptId {
  step: string;
  attempt: number;
}

/** What this controller knows of a worker that it has had launched. */
export interface ObservedWorker {
  status?: WorkerStatus;
  /** The pod or process that has a stream to this controller. */
  instance?: string;
  /** Since when it has had no stream; absent while it has one. */
  disconnectedAt?: number;
  /** When it first came back to this controller on a new stream, with its work under way. */
  reconnectedAt?: number;
}

/** An attempt's request for leave to call a model. */
export interface CallRequest extends AttemptId {
  sequence: number;
  call: PlannedCall;
  since: number;
}

/** Entries that follow from outputs, which may have to be read from blobs first. */
export interface Derivation {
  task: 'expand' | 'when' | 'reuse' | 'forEach' | 'gather';
  step: string;
}

export const toDerivationKey = ({ task, step }: Derivation): string => `${task} ${step}`;

/** What is true now and is not in the log. A new controller starts with none of it. */
export interface ObservedState {
  workers: ReadonlyMap<number, ObservedWorker>;
  /** By `derivationKey`: the entries, or nothing while they are being made. */
  derived: ReadonlyMap<string, RunEvent[] | undefined>;
  /** By the step's id, oldest first. */
  requests: ReadonlyMap<string, CallRequest>;
  /** The recent calls of the other runs that share this one's rate limits; nothing while they are not all known. */
  getOtherRunsCalls(key: string): Iterable<CallReservation> | undefined;
  /** Why no step may start. */
  schedulingPause?: Cause;
  /** Why the run fails once its attempts have ended. They finish the calls in flight, so that those are counted. */
  failing?: Cause;
}

export type DecisionAction =
  { kind: 'launch'; worker: number } | { kind: 'stop'; worker: number } | ({ kind: 'derive' } & Derivation);

/** The actions wait until the entries are committed. */
export interface Decision {
  entries: RunEvent[];
  actions: DecisionAction[];
  wakeAt?: number;
}

/** What each part of a decision is given. It adds the actions and the wake-ups that it wants. */
export interface DecisionContext {
  run: Run;
  observed: ObservedState;
  now: number;
  wake: (at: number) => void;
  /** The entries, once they are made. Until then it has them made, and gives none. */
  derive: (derivation: Derivation) => RunEvent[];
}

/** Whether that time has come. If not, the run is woken then. */
export function isDue(at: number, { now, wake }: DecisionContext): boolean {
  if (now < at) wake(at);
  return now >= at;
}
