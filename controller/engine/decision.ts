import type { Pin } from '../../core/catalog/pin.ts';
import type { Failure, SkillUse } from '../../core/run/assignment.ts';
import type { Body, Cause, CommandAction, Entry } from '../../core/run/entry.ts';
import type { Usage } from '../../core/run/transcript.ts';
import type { Step } from '../../core/workflow/step.ts';

/** A worker whose identity is proven: its number in the run, and the pod or process that it is. */
export interface Caller {
  worker: number;
  instance: string;
}

/** `Text` is a string as it arrives, and a `Body` once it is stored. */
export interface Report<Text = Body> {
  step: string;
  attempt: number;
  sequence: number;
  warnings: string[];
  content:
    | { kind: 'checkpoint'; text: Text; usage?: Usage }
    | { kind: 'result'; text: Text; changes?: Text; skills?: SkillUse }
    | { kind: 'failure'; failure: Failure };
}

export interface Command {
  id: string;
  action: CommandAction;
}

export type Expansion = { steps: Step[]; pin?: Pin; warnings: string[] } | { failure: Cause };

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
  /** Since when it has had no stream to this controller; absent while it has one. */
  silentSince?: number;
  /** When it first came back to this controller on a new stream, with its work under way. */
  returnedAt?: number;
}

/** What is true now and is not in the log. A new controller starts with none of it. */
export interface Facts {
  workers: ReadonlyMap<number, WorkerFacts>;
  /** By the planning step's id: the expansion, or nothing while it is being made. */
  expansions: ReadonlyMap<string, Expansion | undefined>;
}

export type Action =
  { kind: 'launch'; worker: number } | { kind: 'stop'; worker: number } | { kind: 'expand'; step: string };

/** The actions wait until the entries are committed. */
export interface Decision {
  entries: Entry[];
  actions: Action[];
  wakeAt?: number;
}

/** The last two may only mean that this controller is behind the log, so the worker is to dial again. */
export type Refusal = 'Superseded' | 'NotOwner' | 'OutOfOrder' | 'UnknownWorker';

/** The answer to a worker, which waits until the entries are committed. */
export type Verdict = { entries: Entry[] } | { refusal: Refusal };
