import type { Reason, StepWaitReason } from '../api/reasons.ts';
import { isPlanningStep, isUserStep } from '../api/step-kinds.ts';
import type { Step } from '../api/step.ts';
import type { CatalogPin } from '../catalog/pin.ts';
import type { AncestorStep } from '../git/replay-plan.ts';
import type { AttemptFailure, UserReply } from './assignment.ts';
import { createDebtTally, type DebtTally } from './debt.ts';
import type { Budget, Command, EventOfKind, ReuseDifference } from './events.ts';
import type { Payload } from './payload.ts';
import type { Cause, StepProblem, StepStats } from './report.ts';
import {
  createEmptyLedger,
  createEmptyUsage,
  type CallLedger,
  type CallReservation,
  type UsageTotal,
} from './spending.ts';

export const stepPhases = ['Pending', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Cancelled'] as const;
export type StepPhase = (typeof stepPhases)[number];

/** A step's current attempt. */
export interface LiveAttempt {
  step: string;
  number: number;
  worker: number;
  /** When the attempt could have begun: when its dependencies ended, or when its retry was due. */
  readyAt: number;
  /** When its start timeout began to count. */
  waitingSince: number;
  startBlocked?: Cause;
  assigned?: { instance: string; at: number };
  /** The sequence number of its last committed report. */
  sequence: number;
  /** The sequence number of its last report that contained a model reply. */
  answeredAt?: number;
  /** One of its checkpoints could not be stored. */
  unstored?: boolean;
  /** The model call in flight. */
  reservation?: CallReservation;
  /** Time that does not count toward its timeout: waits for a permit, and controller or storage outages. */
  pausedMs: number;
  /** The run got new requirements after the assignment. It stops at its next model reply, for a new attempt. */
  outdated?: boolean;
  /** Since when it is known to be waiting for a permit. */
  queuedAt?: number;
  activity?: string;
}

/** A Job or process that should exist according to the log. */
export interface WorkerState {
  number: number;
  /** The step that the worker is dedicated to. A shared worker has none. */
  step?: string;
  /** The pod or process that received its first assignment. No other instance gets one. */
  instance?: string;
  attempts: Set<LiveAttempt>;
}

export interface StepWait extends Cause {
  reason: StepWaitReason;
  /** For `BudgetSpent`: a total budget that would let the step continue. */
  suggested?: Budget;
  /** Numbers the step's waits for a user, from 1. A reply names the wait that it answers. */
  number?: number;
}

/** An Approve, Reject, Answer or Retry that ended one of a step's waits. */
export type WaitDecision = Pick<Command, 'action' | 'by' | 'note'> & { wait: number };

export interface Fan {
  items: StepState[];
  /** How many items have not ended. */
  open: number;
  failed: number;
}

/** What a step keeps from its Succeeded event. */
type ResultField = 'output' | 'masked' | 'changes' | 'snapshot' | 'services' | 'skills' | 'reused';

export interface StepState extends Partial<Pick<EventOfKind<'Succeeded'>, ResultField>> {
  step: Step;
  phase: StepPhase;
  /** When its health last changed. */
  since: number;
  dependants: StepState[];
  /** How many of its dependencies have not ended. */
  unmetDependencies: number;
  /** How many of its dependencies are not `active`. */
  inactiveDependencies: number;
  /** Whether its dependants count it as running or done, for the purpose of prewarming. */
  active: boolean;
  /** Whether its `when` evaluated to true. */
  conditionMet: boolean;
  fan?: Fan;
  /** For an item: its fan's step, and its value as JSON. */
  item?: { of: StepState; value: string };
  /** The worker that was prewarmed for it. A step gets at most one. */
  prewarmedWorker?: number;
  attempts: number;
  live?: LiveAttempt;
  /** Why it has no attempt although its dependencies have ended. */
  wait?: StepWait;
  /** How many times it has started to wait for a user. */
  waitCount: number;
  /** Oldest first. */
  decisions: WaitDecision[];
  /** An item also has its fan's replies. The list is append-only, because a worker identifies a reply by its index. */
  replies: UserReply[];
  /** When its next attempt may begin. */
  readyAt?: number;
  /** The failures that used up a retry. The first `retryBaseline` precede a user's retry, and no longer count. */
  failures: AttemptFailure[];
  retryBaseline: number;
  losses: number;
  /** Why its last attempt ended without a result, or why it was skipped. */
  cause?: Cause;
  /** The ids of the rejected or unapproved steps that this step is, or that stopped it from running. */
  rejections?: ReadonlySet<string>;
  /** A problem while it runs or, once it has succeeded, a problem with its result. */
  problem?: StepProblem;
  stats?: StepStats;
  /** What a new attempt resumes from. Cleared on success; the log still has the transcript. */
  checkpoints: Payload[];
  turns: number;
  /** For a fan, the total of its items. */
  usage: UsageTotal;
  /** In a rerun: why the step is not reused. */
  differences?: ReuseDifference[];
  startedAt?: number;
  finishedAt?: number;
}

/** A run's state, replayed from its log. The sets and maps are indexes, so that no decision scans the graph. */
export interface Run {
  started?: EventOfKind<'Started'> & { at: number };
  finished?: EventOfKind<'Finished'> & { at: number };
  /** `reason` is set if the run was suspended for clarification debt. */
  suspended?: { at: number; by?: string; note?: string; reason?: Reason };
  schedulingPause?: Cause;
  schedulingPausedAt?: number;
  lastEventAt?: number;
  /** When the run times out. A suspension extends it, and a retry resets it. */
  deadline?: number;
  pin?: CatalogPin;
  /** In listed order, followed by fan items. */
  steps: Map<string, StepState>;
  /** How many of the steps count toward the step limit. */
  taskCount: number;
  /** Steps whose unfinished dependencies are all running. A worker may be prewarmed for each. */
  prewarmCandidates: Set<StepState>;
  /** Steps whose dependencies have ended, and which have an unresolved precondition: see `findPrecondition`. */
  awaitingPrecondition: Set<StepState>;
  /** Steps that only need a slot and a worker, either their own or a shared one. */
  ready: { own: Set<StepState>; shared: Set<StepState> };
  /** Each of these steps holds one slot of the run's parallelism, also between attempts. */
  running: Set<StepState>;
  /** Steps that wait for a user's reply. */
  awaitingInput: Set<StepState>;
  /** Steps that wait for a larger budget. While there are any, no step starts. */
  awaitingBudget: Set<StepState>;
  /** Steps whose failure fails the run. */
  failed: Set<StepState>;
  /** Succeeded steps whose output has yet to be expanded into more steps. */
  awaitingExpansion: Set<StepState>;
  workers: Map<number, WorkerState>;
  workersLaunched: number;
  /** When a worker that was started ahead of its work was last lost. */
  prewarmedLostAt?: number;
  /** By command id. */
  commands: Map<string, EventOfKind<'CommandReceived'>>;
  budget?: Budget;
  usage: UsageTotal;
  ledger: CallLedger;
  tally: DebtTally;
  /** The names of the models that answered. */
  models: Set<string>;
  warnings: Set<string>;
}

export function createEmptyRun(): Run {
  return {
    steps: new Map(),
    taskCount: 0,
    prewarmCandidates: new Set(),
    awaitingPrecondition: new Set(),
    ready: { own: new Set(), shared: new Set() },
    running: new Set(),
    awaitingInput: new Set(),
    awaitingBudget: new Set(),
    failed: new Set(),
    awaitingExpansion: new Set(),
    workers: new Map(),
    workersLaunched: 0,
    commands: new Map(),
    usage: createEmptyUsage(),
    ledger: createEmptyLedger(),
    tally: createDebtTally(),
    models: new Set(),
    warnings: new Set(),
  };
}

export function getStep(run: Run, id: string): StepState {
  const state = run.steps.get(id);
  if (!state) throw new Error(`the run's log names the step "${id}", which its graph lacks`);
  return state;
}

/** Returns the dependencies that a user or planner wrote, which excludes the plan and checkout steps. */
export function getTaskDependencies(run: Run, { dependsOn }: Step): StepState[] {
  return dependsOn.map((id) => getStep(run, id)).filter(({ step }) => isUserStep(step));
}

/** Returns the output of the last listed step that succeeded. A plan counts only if it produced no steps. */
export function getRunOutput(run: Run): Payload | undefined {
  const states = [...run.steps.values()];
  const tasks = states.filter(({ step, item }) => isUserStep(step) && !item);
  const candidates = tasks.length > 0 ? tasks : states.filter(({ step }) => isPlanningStep(step));
  return candidates.findLast(({ output }) => output !== undefined)?.output;
}

/** Returns a total budget that lets the first step in `awaitingBudget` continue. */
export function getSuggestedBudget({ awaitingBudget: [first] }: Run): Budget | undefined {
  return first?.wait?.suggested;
}

/** Whether the run is past its timeout but unfinished, as happens to a local run that no process is executing. */
export function isOverdue({ deadline, suspended, finished }: Run, now: number): boolean {
  return !finished && deadline !== undefined && (suspended?.at ?? now) >= deadline;
}

/** The indexes of the steps whose dependencies have ended, and which are not running. */
export function getWaitingSteps(run: Run): Set<StepState>[] {
  return [run.awaitingPrecondition, run.ready.own, run.ready.shared, run.awaitingInput, run.awaitingBudget];
}

/** Whether no step may start or begin its next attempt. */
export function isPaused(run: Run): boolean {
  return run.suspended !== undefined || run.schedulingPause !== undefined || run.awaitingBudget.size > 0;
}

/** Returns the dependencies whose outputs the step receives. For an item, that omits the sources of its list. */
export function getInputSteps(run: Run, { step, item }: Pick<StepState, 'step' | 'item'>): StepState[] {
  const hidden = item?.of.step.forEach?.reads ?? [];
  return isUserStep(step) ? getTaskDependencies(run, step).filter((each) => !hidden.includes(each.step.spec.id)) : [];
}

export const needsFiles = (step: Step): boolean => step.toolContainer !== undefined || !isUserStep(step);

/** Returns the steps whose files this step starts from. For a succeeded fan, those are its items that changed files. */
function getFileParents(run: Run, { step, phase, fan }: StepState): StepState[] {
  const items = phase === 'Succeeded' ? (fan?.items.filter(({ changes }) => changes) ?? []) : [];
  return items.length > 0 ? items : getTaskDependencies(run, step);
}

/** Returns the steps whose changes this one starts from, topologically sorted. Without files, its dependencies. */
export function findAncestors(run: Run, step: Step, withFiles = needsFiles(step)): StepState[] {
  const found = new Set(getTaskDependencies(run, step));
  // A Set's iterator also visits the elements that are added during iteration.
  for (const ancestor of withFiles ? found : [])
    for (const earlier of getFileParents(run, ancestor)) found.add(earlier);
  return sortTopologically(found);
}

export function sortTopologically(states: Iterable<StepState>): StepState[] {
  return [...states].sort((a, b) => a.step.wave - b.step.wave || Number(!a.item) - Number(!b.item));
}

export function toAncestor(run: Run, state: StepState): AncestorStep<Payload> & { dependsOn: string[] } {
  const dependsOn = getFileParents(run, state).map(({ step }) => step.spec.id);
  return { id: state.step.spec.id, dependsOn, changes: state.changes, snapshot: state.snapshot };
}
