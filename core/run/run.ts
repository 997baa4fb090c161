import { isUserStep } from '../api/step-kinds.ts';
import type { Step } from '../api/step.ts';
import type { SkillUse } from '../catalog/fingerprint.ts';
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

/** The attempt that a step has under way. */
export interface LiveAttempt {
  step: string;
  number: number;
  worker: number;
  /** When it could have begun: its dependencies had ended, or its retry was due. */
  readyAt: number;
  /** From when its start deadline counts. */
  waitingSince: number;
  startBlocked?: Cause;
  assigned?: { instance: string; at: number };
  /** The last report that is committed. */
  sequence: number;
  /** The number of its last report that had a model's reply. */
  answeredAt?: number;
  /** One of its checkpoints had no room. */
  unstored?: boolean;
  /** The model request in flight. */
  reservation?: CallReservation;
  /** How long it has waited for leave to call, which is no working time. */
  pausedMs: number;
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

export interface StepWait extends Cause {
  reason: EventOfKind<'Parked'>['reason'] | 'AwaitingDecision';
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
  unmetDependencies: number;
  /** How many of its dependencies are neither at work nor over. */
  inactiveDependencies: number;
  /** Whether its dependants count it as at work or over. */
  active: boolean;
  /** Whether its `when` was found true. */
  conditionMet: boolean;
  fan?: Fan;
  /** For an item: its fan's step, and its value as JSON. */
  item?: { of: StepState; value: string };
  /** The worker that was started early for it. A step gets one once. */
  prewarmedWorker?: number;
  attempts: number;
  live?: LiveAttempt;
  /** Why it has no attempt, though its dependencies have ended. */
  wait?: StepWait;
  /** How many times it has begun to wait for a person's reply. */
  waitCount: number;
  /** Oldest first. */
  decisions: WaitDecision[];
  /** An item also has those of its fan. They are only added at the end, as a worker knows each by its place. */
  replies: UserReply[];
  /** When its next attempt may begin. */
  readyAt?: number;
  /** The failures that spent a retry. Those before `forgiven` were followed by a person's retry. */
  failures: AttemptFailure[];
  retryBaseline: number;
  losses: number;
  /** Why its last attempt ended without a result, or why it was skipped. */
  cause?: Cause;
  /** For a step that was rejected or failed unapproved, or that did not run after such steps: their ids. */
  rejections?: ReadonlySet<string>;
  /** What is amiss while it works or, once it has succeeded, with its result. */
  problem?: StepProblem;
  stats?: StepStats;
  /** What a new attempt goes on from. Dropped on success; the log keeps the transcript. */
  checkpoints: Payload[];
  turns: number;
  /** A fan's is that of all its items. */
  usage: UsageTotal;
  output?: Payload;
  masked?: boolean;
  changes?: Payload;
  snapshot?: Payload;
  services?: Record<string, string>;
  skills?: SkillUse;
  /** In a rerun: where its result was made, or else why it is not reused, once that is known. */
  reused?: EventOfKind<'Succeeded'>['reused'];
  differences?: ReuseDifference[];
  startedAt?: number;
  finishedAt?: number;
}

/** The fold of a run's log. The sets and maps are indexes, so that a decision costs what changed. */
export interface Run {
  started?: EventOfKind<'Started'> & { at: number };
  finished?: EventOfKind<'Finished'> & { at: number };
  /** It has a `reason` where the run's debt suspended it. */
  suspended?: { at: number; by?: string; note?: string; reason?: string };
  schedulingPause?: Cause;
  schedulingPausedAt?: number;
  /** The time of the latest entry. */
  lastEventAt?: number;
  /** When the run's timeout ends it. A suspension moves it, and a retry sets it anew. */
  deadline?: number;
  pin?: CatalogPin;
  /** In listed order, and then the items of fans. */
  steps: Map<string, StepState>;
  /** How many of them count towards the limit on steps. */
  taskCount: number;
  /** Each has a dependency that has not ended, but none that is idle. It may have a worker started early. */
  prewarmCandidates: Set<StepState>;
  /** Their dependencies have ended, and something must be settled that needs no worker: see `gateOf`. */
  awaitingPrecondition: Set<StepState>;
  /** They lack only a slot and a worker: one of their own, or a shared one. */
  ready: { own: Set<StepState>; shared: Set<StepState> };
  /** Each holds one slot of the run's parallelism, also between attempts. */
  running: Set<StepState>;
  /** They wait for a person's reply. */
  awaitingInput: Set<StepState>;
  /** They wait for a larger budget. While there is one, no step starts. */
  awaitingBudget: Set<StepState>;
  /** Those whose failure fails the run. */
  failed: Set<StepState>;
  /** Steps whose output is committed, and calls for steps that the graph still lacks. */
  awaitingExpansion: Set<StepState>;
  workers: Map<number, WorkerState>;
  workersLaunched: number;
  /** When a hired worker was last found gone. */
  prewarmedLostAt?: number;
  /** By the command's id. */
  commands: Map<string, EventOfKind<'Commanded'>>;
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

/** The dependencies that a person or a planner wrote. A plan or a checkout is where a step comes from, and no input to it. */
export function getTaskDependencies(run: Run, { dependsOn }: Step): StepState[] {
  return dependsOn.map((id) => getStep(run, id)).filter(({ step }) => isUserStep(step));
}

/** The output of the last listed step that succeeded. A plan counts only where nothing followed from it. */
export function getRunOutput(run: Run): Payload | undefined {
  const states = [...run.steps.values()];
  const tasks = states.filter(({ step, item }) => isUserStep(step) && !item);
  const candidates = tasks.length > 0 ? tasks : states.filter(({ step }) => step.work.kind === 'plan');
  return candidates.findLast(({ output }) => output !== undefined)?.output;
}

/** A total that lets the first step go on that waits for a larger budget. */
export function getSuggestedBudget({ awaitingBudget: [first] }: Run): Budget | undefined {
  return first?.wait?.suggested;
}

/** Whether the run is past its timeout and has not been ended yet, as a local run that no process executes can be. */
export function isOverdue({ deadline, suspended, finished }: Run, now: number): boolean {
  return !finished && deadline !== undefined && (suspended?.at ?? now) >= deadline;
}

/** Whether no step may start or go on to its next attempt, until somebody acts. */
export function isPaused(run: Run): boolean {
  return run.suspended !== undefined || run.schedulingPause !== undefined || run.awaitingBudget.size > 0;
}

// What reaches a step from those before it. A worker is briefed with this, and a rerun compares it.

/** The dependencies whose outputs the step is shown. An item is not shown those that its list came from. */
export function getInputSteps(run: Run, { step, item }: Pick<StepState, 'step' | 'item'>): StepState[] {
  const hidden = item?.of.step.forEach?.reads ?? [];
  return isUserStep(step) ? getTaskDependencies(run, step).filter((each) => !hidden.includes(each.step.spec.id)) : [];
}

export const needsFiles = (step: Step): boolean => step.toolContainer !== undefined || !isUserStep(step);

/** The steps whose files this one starts from. A fan's files are those of its items. */
export function getFileParents(run: Run, { step, phase, fan }: StepState): StepState[] {
  const items = phase === 'Succeeded' ? (fan?.items.filter(({ changes }) => changes) ?? []) : [];
  return items.length > 0 ? items : getTaskDependencies(run, step);
}

/** Every step whose changes this one starts from, each after its own. A step without files has only its dependencies. */
export function findAncestors(run: Run, step: Step, withFiles = needsFiles(step)): StepState[] {
  const found = new Set(getTaskDependencies(run, step));
  // A set's iterator also visits what is added meanwhile.
  for (const ancestor of withFiles ? found : [])
    for (const earlier of getFileParents(run, ancestor)) found.add(earlier);
  return sortTopologically(found);
}

/** Each after its own ancestors. */
export function sortTopologically(states: Iterable<StepState>): StepState[] {
  return [...states].sort((a, b) => a.step.wave - b.step.wave || Number(!a.item) - Number(!b.item));
}

export function toAncestor(run: Run, state: StepState): AncestorStep<Payload> & { dependsOn: string[] } {
  const dependsOn = getFileParents(run, state).map(({ step }) => step.spec.id);
  return { id: state.step.spec.id, dependsOn, changes: state.changes, snapshot: state.snapshot };
}
