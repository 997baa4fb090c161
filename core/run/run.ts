import type { Pin } from '../catalog/pin.ts';
import { emptyTally } from '../learning/tally.ts';
import type { Tally } from '../learning/tally.ts';
import { isTask } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import type { Failure, Reply, SkillUse } from './assignment.ts';
import type { Body, Command, EntryOf } from './entry.ts';
import type { Budget } from './policy.ts';
import type { Cause, Trouble, Vitals } from './report.ts';
import type { Difference } from './reuse.ts';
import { emptyLedger, nothingSpent } from './spending.ts';
import type { Ledger, Reservation, Spent } from './spending.ts';

export const stepPhases = ['Pending', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Cancelled'] as const;
export type StepPhase = (typeof stepPhases)[number];

/** The attempt that a step has under way. */
export interface LiveAttempt {
  step: string;
  number: number;
  worker: number;
  /** When it could have begun: its dependencies had ended, or its retry was due. */
  readyAt: number;
  /** From when its start deadline counts. */
  waitingSince: number;
  heldUp?: Cause;
  assigned?: { instance: string; at: number };
  /** The last report that is committed. */
  sequence: number;
  /** The number of its last report that had a model's reply. */
  answeredAt?: number;
  /** One of its checkpoints had no room. */
  unstored?: boolean;
  /** The model request in flight. */
  reservation?: Reservation;
  /** How long it has waited for leave to call, which is no working time. */
  excusedMs: number;
  /** Set where the run got new requirements after its assignment. It stops at its next model reply, to be told them. */
  outdated?: boolean;
  /** Since when it is known to wait for that. */
  queuedAt?: number;
  activity?: string;
}

/** A Job or a process that the log calls for. */
export interface WorkerState {
  number: number;
  /** The one step that it is for. A shared worker has none. */
  step?: string;
  /** The pod or process that its first assignment went to. No other gets one. */
  instance?: string;
  attempts: Set<LiveAttempt>;
}

export interface Wait extends Cause {
  reason: EntryOf<'Parked'>['reason'] | 'AwaitingDecision';
  /** For `BudgetSpent`: a total that would let the step go on. */
  suggested?: Budget;
  /** For a wait for a person's reply: which of the step's such waits it is, from 1. A decision names it. */
  number?: number;
}

/** An Approve, Reject, Answer or Retry that ended one of a step's waits. */
export type WaitDecision = Pick<Command, 'action' | 'by' | 'note'> & { wait: number };

export interface Fan {
  items: StepState[];
  /** How many have not ended. */
  open: number;
  failed: number;
}

export interface StepState {
  step: Step;
  phase: StepPhase;
  /** When its health last changed. */
  since: number;
  dependants: StepState[];
  /** How many of its dependencies have not ended. */
  unmet: number;
  /** How many of its dependencies are neither at work nor over. */
  idle: number;
  /** Whether its dependants count it as at work or over. */
  underWay: boolean;
  /** Whether its `when` was found true. */
  cleared: boolean;
  fan?: Fan;
  /** For an item: its fan's step, and its value as JSON. */
  item?: { of: StepState; value: string };
  /** The worker that was started early for it. A step gets one once. */
  hired?: number;
  attempts: number;
  live?: LiveAttempt;
  /** Why it has no attempt, though its dependencies have ended. */
  wait?: Wait;
  /** How many times it has begun to wait for a person's reply. */
  waitCount: number;
  /** Oldest first. */
  decisions: WaitDecision[];
  /** An item also has those of its fan. They are only added at the end, as a worker knows each by its place. */
  replies: Reply[];
  /** When its next attempt may begin. */
  readyAt?: number;
  /** The failures that spent a retry. Those before `forgiven` were followed by a person's retry. */
  failures: Failure[];
  forgiven: number;
  losses: number;
  /** Why its last attempt ended without a result, or why it was skipped. */
  cause?: Cause;
  /** For a step that was rejected or failed unapproved, or that did not run after such steps: their ids. */
  rejections?: ReadonlySet<string>;
  /** What is amiss while it works or, once it has succeeded, with its result. */
  trouble?: Trouble;
  vitals?: Vitals;
  /** What a new attempt goes on from. Dropped on success; the log keeps the transcript. */
  checkpoints: Body[];
  turns: number;
  /** A fan's is that of all its items. */
  usage: Spent;
  output?: Body;
  masked?: boolean;
  changes?: Body;
  snapshot?: Body;
  services?: Record<string, string>;
  skills?: SkillUse;
  /** In a rerun: where its result was made, or else why it is not reused, once that is known. */
  reused?: EntryOf<'Succeeded'>['reused'];
  differences?: Difference[];
  startedAt?: number;
  finishedAt?: number;
}

/** The fold of a run's log. The sets and maps are indexes, so that a decision costs what changed. */
export interface Run {
  started?: EntryOf<'Started'> & { at: number };
  finished?: EntryOf<'Finished'> & { at: number };
  /** It has a `reason` where the run's debt suspended it. */
  suspended?: { at: number; by?: string; note?: string; reason?: string };
  held?: Cause;
  heldSince?: number;
  /** The time of the latest entry. */
  latestAt?: number;
  /** When the run's timeout ends it. A suspension moves it, and a retry sets it anew. */
  deadline?: number;
  pin?: Pin;
  /** In listed order, and then the items of fans. */
  steps: Map<string, StepState>;
  /** How many of them count towards the limit on steps. */
  tasks: number;
  /** Each has a dependency that has not ended, but none that is idle. It may have a worker started early. */
  next: Set<StepState>;
  /** Their dependencies have ended, and something must be settled that needs no worker: see `gateOf`. */
  gated: Set<StepState>;
  /** They lack only a slot and a worker: one of their own, or a shared one. */
  ready: { own: Set<StepState>; shared: Set<StepState> };
  /** Each holds one slot of the run's parallelism, also between attempts. */
  running: Set<StepState>;
  /** They wait for a person's reply. */
  asking: Set<StepState>;
  /** They wait for a larger budget. While there is one, no step starts. */
  unfunded: Set<StepState>;
  /** Those whose failure fails the run. */
  failed: Set<StepState>;
  /** Steps whose output is committed, and calls for steps that the graph still lacks. */
  unexpanded: Set<StepState>;
  workers: Map<number, WorkerState>;
  workersLaunched: number;
  /** When a hired worker was last found gone. */
  hiredLostAt?: number;
  /** By the command's id. */
  commands: Map<string, EntryOf<'Commanded'>>;
  budget?: Budget;
  usage: Spent;
  ledger: Ledger;
  tally: Tally;
  /** The names of the models that answered. */
  models: Set<string>;
  warnings: Set<string>;
}

export function emptyRun(): Run {
  return {
    steps: new Map(),
    tasks: 0,
    next: new Set(),
    gated: new Set(),
    ready: { own: new Set(), shared: new Set() },
    running: new Set(),
    asking: new Set(),
    unfunded: new Set(),
    failed: new Set(),
    unexpanded: new Set(),
    workers: new Map(),
    workersLaunched: 0,
    commands: new Map(),
    usage: nothingSpent(),
    ledger: emptyLedger(),
    tally: emptyTally(),
    models: new Set(),
    warnings: new Set(),
  };
}

export function stepOf(run: Run, id: string): StepState {
  const state = run.steps.get(id);
  if (!state) throw new Error(`the run's log names the step "${id}", which its graph lacks`);
  return state;
}

/** The dependencies that a person or a planner wrote. A plan or a checkout is where a step comes from, and no input to it. */
export function tasksBefore(run: Run, { dependsOn }: Step): StepState[] {
  return dependsOn.map((id) => stepOf(run, id)).filter(({ step }) => isTask(step));
}

/** The output of the last listed step that succeeded. A plan counts only where nothing followed from it. */
export function outputOf(run: Run): Body | undefined {
  const states = [...run.steps.values()];
  const tasks = states.filter(({ step, item }) => isTask(step) && !item);
  const candidates = tasks.length > 0 ? tasks : states.filter(({ step }) => step.work.kind === 'plan');
  return candidates.findLast(({ output }) => output !== undefined)?.output;
}

/** A total that lets the first step go on that waits for a larger budget. */
export function suggestedBudget({ unfunded: [first] }: Run): Budget | undefined {
  return first?.wait?.suggested;
}

/** Whether the run is past its timeout and has not been ended yet, as a local run that no process executes can be. */
export function isOverdue({ deadline, suspended, finished }: Run, now: number): boolean {
  return !finished && deadline !== undefined && (suspended?.at ?? now) >= deadline;
}

/** Whether no step may start or go on to its next attempt, until somebody acts. */
export function isPaused(run: Run): boolean {
  return run.suspended !== undefined || run.held !== undefined || run.unfunded.size > 0;
}
