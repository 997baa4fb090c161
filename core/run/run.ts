import type { Pin } from '../catalog/pin.ts';
import { isTask } from '../workflow/step.ts';
import type { Step } from '../workflow/step.ts';
import type { Failure, SkillUse } from './assignment.ts';
import type { Body, Cause, EntryOf } from './entry.ts';

export const stepPhases = ['Pending', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Cancelled'] as const;
export type StepPhase = (typeof stepPhases)[number];

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
}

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
}

export interface StepState {
  step: Step;
  phase: StepPhase;
  dependants: string[];
  /** How many of its dependencies have not ended. */
  unmet: number;
  attempts: number;
  live?: LiveAttempt;
  /** When its next attempt may begin. */
  readyAt?: number;
  /** The failures that spent a retry. Those before `forgiven` were followed by a person's retry. */
  failures: Failure[];
  forgiven: number;
  losses: number;
  /** Why its last attempt ended without a result. */
  cause?: Cause;
  /** What a new attempt goes on from. Dropped on success; the log keeps the transcript. */
  checkpoints: Body[];
  turns: number;
  usage: Tokens;
  output?: Body;
  changes?: Body;
  skills?: SkillUse;
  startedAt?: number;
  finishedAt?: number;
}

/** The fold of a run's log. The sets and maps are indexes, so that a decision costs what changed. */
export interface Run {
  started?: EntryOf<'Started'> & { at: number };
  finished?: EntryOf<'Finished'> & { at: number };
  pin?: Pin;
  /** In listed order. */
  steps: Map<string, StepState>;
  /** Pending, with every dependency ended. */
  ready: Set<StepState>;
  /** Each holds one slot of the run's parallelism, also between attempts. */
  running: Set<StepState>;
  failed: Set<StepState>;
  /** Steps whose output is committed, and calls for steps that the graph still lacks. */
  unexpanded: Set<StepState>;
  /** By the worker's number. */
  live: Map<number, LiveAttempt>;
  workersLaunched: number;
  /** By the command's id. */
  commands: Map<string, EntryOf<'Commanded'>>;
  usage: Tokens;
  /** The names of the models that answered. */
  models: Set<string>;
  warnings: Set<string>;
}

export function emptyRun(): Run {
  return {
    steps: new Map(),
    ready: new Set(),
    running: new Set(),
    failed: new Set(),
    unexpanded: new Set(),
    live: new Map(),
    workersLaunched: 0,
    commands: new Map(),
    usage: { inputTokens: 0, outputTokens: 0 },
    models: new Set(),
    warnings: new Set(),
  };
}

export function stepOf(run: Run, id: string): StepState {
  const state = run.steps.get(id);
  if (!state) throw new Error(`the run's log names the step "${id}", which its graph lacks`);
  return state;
}

/** The output of the last listed step that succeeded. A plan counts only where nothing followed from it. */
export function outputOf(run: Run): Body | undefined {
  const states = [...run.steps.values()];
  const tasks = states.filter(({ step }) => isTask(step));
  const candidates = tasks.length > 0 ? tasks : states.filter(({ step }) => step.work.kind === 'plan');
  return candidates.findLast(({ output }) => output !== undefined)?.output;
}
