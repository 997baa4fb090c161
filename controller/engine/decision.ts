import type { Failure } from '../../core/run/assignment.ts';
import type { Body, Entry, EntryOf } from '../../core/run/entry.ts';
import type { PlannedCall } from '../../core/run/policy.ts';
import type { Cause, TimedCall, Vitals } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { Reservation } from '../../core/run/spending.ts';
import type { Usage } from '../../core/run/transcript.ts';

/** A worker whose identity is proven: its number in the run, and the pod or process that it is. */
export interface Caller {
  worker: number;
  instance: string;
}

export interface AttemptId {
  step: string;
  attempt: number;
}

type ResultDetails = Pick<EntryOf<'Succeeded'>, 'masked' | 'services' | 'skills' | 'concern'>;

/** A short text, or what names a long one that the worker still holds. */
export type SentText = string | { name: string; bytes: number; packedBytes: number };

/** `Text` is a `SentText` as it arrives, and a `Body` once it is stored. A checkpoint that had no room has none. */
export interface Report<Text = Body> extends AttemptId {
  sequence: number;
  warnings: string[];
  calls?: TimedCall[];
  content:
    | { kind: 'checkpoint'; text: Text | undefined; usage?: Usage; vitals?: Vitals }
    | ({ kind: 'result'; text: Text; changes?: Text; snapshot?: Text } & ResultDetails)
    | { kind: 'failure'; failure: Failure }
    | { kind: 'pause'; question?: string }
    | { kind: 'reservation'; call: PlannedCall }
    | { kind: 'note'; news: Pick<EntryOf<'Noted'>, 'activity' | 'trouble' | 'settled'> };
}

/** What the launcher sees of a worker. It only ever explains a wait or a failure. */
export type Sighting =
  | { state: 'starting' }
  | { state: 'running' }
  | { state: 'heldUp'; cause: Cause }
  /** Taken away, as by an eviction. */
  | { state: 'lost'; cause: Cause }
  | { state: 'crashed'; cause: Cause; retryable: boolean };

/** What this controller knows of a worker that it has had launched. */
export interface WorkerFacts {
  sighting?: Sighting;
  /** The pod or process that has a stream to this controller. */
  instance?: string;
  /** Since when it has had no stream; absent while it has one. */
  silentSince?: number;
  /** When it first came back to this controller on a new stream, with its work under way. */
  returnedAt?: number;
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

export const derivationKey = ({ task, step }: Derivation): string => `${task} ${step}`;

/** What is true now and is not in the log. A new controller starts with none of it. */
export interface Facts {
  workers: ReadonlyMap<number, WorkerFacts>;
  /** By `derivationKey`: the entries, or nothing while they are being made. */
  derived: ReadonlyMap<string, Entry[] | undefined>;
  /** By the step's id, oldest first. */
  requests: ReadonlyMap<string, CallRequest>;
  /** The recent calls of the other runs that share this one's rate limits; nothing while they are not all known. */
  othersCalls(key: string): Iterable<Reservation> | undefined;
  /** Why no step may start. */
  hold?: Cause;
  /** Why the run fails once its attempts have ended. They finish the calls in flight, so that those are counted. */
  failing?: Cause;
}

export type Action =
  { kind: 'launch'; worker: number } | { kind: 'stop'; worker: number } | ({ kind: 'derive' } & Derivation);

/** The actions wait until the entries are committed. */
export interface Decision {
  entries: Entry[];
  actions: Action[];
  wakeAt?: number;
}

/** What each part of a decision is given. It adds the actions and the wake-ups that it wants. */
export interface Moment {
  run: Run;
  facts: Facts;
  now: number;
  wake: (at: number) => void;
  /** The entries, once they are made. Until then it has them made, and gives none. */
  derive: (derivation: Derivation) => Entry[];
}

/** Whether that time has come. If not, the run is woken then. */
export function isDue(at: number, { now, wake }: Moment): boolean {
  if (now < at) wake(at);
  return now >= at;
}

/**
 * `Revoked` is for one attempt of a shared worker, which goes on. The last two may only mean that this controller is
 * behind the log, so the worker is to dial again.
 */
export type Refusal = 'Superseded' | 'NotOwner' | 'Revoked' | 'OutOfOrder' | 'UnknownWorker';

/** The answer to a worker, which waits until the entries are committed. A request is answered when it is granted. */
export type Verdict = { entries: Entry[]; request?: CallRequest } | { refusal: Refusal };
