// Two runs compared, as `diff -o json` prints it and the page gets it. What is absent is null.
import type { StepPhase } from '../../core/run/run.ts';
import type { Spent } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';

export interface Both<T> {
  before: T;
  after: T;
}

/** Lines as a unified diff has them, each after a space, `-` or `+`. `before` and `after` number the first. */
export interface Hunk extends Both<number> {
  lines: string[];
}

/** How two texts differ. `notes` names whatever is left out. */
export interface TextDiff {
  hunks: Hunk[];
  notes: string[];
}

export interface NamedDiff extends TextDiff {
  name: string;
}

/** The files, inputs or agents that differ. `more` counts those that are left out. */
export interface Diffs {
  diffs: NamedDiff[];
  more: number;
}

export interface Costs {
  /** What this run paid. */
  usage: Spent;
  /** That, and what each reused result took in the run that made it. This is the one to compare. */
  fullUsage: Spent;
}

export interface RunSide extends Costs {
  name: string;
  rerunOf: string | null;
  phase: RunPhase;
  reason: string | null;
  message: string | null;
  /** Nothing moves until a person acts. */
  waits: boolean;
  steps: { total: number; succeeded: number; failed: number; concerns: number; reused: number };
  /** The step that its output is from: the last that succeeded. */
  outputStep: string | null;
  durationMs: number | null;
  /** Its clarification debt, in points. */
  debt: number;
}

export type CheckName = 'outputSchema' | 'scope' | 'verify' | 'stubs' | 'reviewer' | 'items';

export interface Check {
  name: CheckName;
  result: 'Passed' | 'Concern' | 'Failed' | 'NotReached';
  /** How many of this run's attempts it failed. */
  failures: number;
}

export interface StepSide extends Costs {
  id: string;
  /** Failed also while a person is asked whether it may try again. */
  phase: StepPhase;
  concern: boolean;
  reason: string | null;
  message: string | null;
  /** The start of an item's value, as JSON. */
  item: string | null;
  agent: string | null;
  skills: string[];
  checks: Check[];
  /** For a reused step, these two are of the run that did its work. */
  attempts: number;
  turns: number;
  reusedFrom: string | null;
}

/** What became of a step, the worst first. The first four are of a step that had succeeded. */
export const outcomes = [
  'Regressed',
  'Unproven',
  'Concern',
  'Skipped',
  'Removed',
  'StillFailing',
  'Added',
  'Fixed',
  'Changed',
  'Same',
] as const;

export type Outcome = (typeof outcomes)[number];

export type Aspect =
  'definition' | 'item' | 'agent' | 'skills' | 'prompt' | 'output' | 'changes' | 'checks' | 'attempts';

export interface StepComparison extends Both<StepSide | null> {
  /** Its id in the later run, if that has it. An item may have had another. */
  id: string;
  outcome: Outcome;
  differs: Aspect[];
}

/** A step with its texts. One that is the same in both runs is null. */
export interface StepInDetail extends StepComparison {
  definition: TextDiff | null;
  item: TextDiff | null;
  system: TextDiff | null;
  user: TextDiff | null;
  output: TextDiff | null;
  changes: Diffs;
}

export interface SkillChange {
  id: string;
  /** Added and Removed: the steps of only one run use it. */
  change: 'Changed' | 'Added' | 'Removed';
  /** The steps that use it. A fan stands for its items. */
  steps: string[];
  /** Null unless it has changed and both catalogs can be read. */
  files: Diffs | null;
}

export interface Verdict {
  result: 'Passed' | 'Failed' | 'Undecided';
  message: string;
  /** Those that fail it. */
  steps: string[];
}

export interface Comparison extends Both<RunSide> {
  verdict: Verdict;
  skills: SkillChange[];
  agents: Diffs;
  inputs: Diffs;
  /** In the later run's order, and then those that it lacks. */
  steps: StepComparison[];
  output: TextDiff | null;
  patch: Diffs;
  /** The steps that were asked for. */
  details: StepInDetail[];
  warnings: string[];
}
