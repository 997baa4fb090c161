// Two runs compared, as `diff -o json` prints it and the page gets it. What is absent is null.
import type { StepPhase } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';

export interface BeforeAfter<T> {
  before: T;
  after: T;
}

/** Lines as a unified diff has them, each after a space, `-` or `+`. `before` and `after` number the first. */
export interface DiffHunk extends BeforeAfter<number> {
  lines: string[];
}

/** How two texts differ. `notes` names whatever is left out. */
export interface TextDiff {
  hunks: DiffHunk[];
  notes: string[];
}

export interface NamedDiff extends TextDiff {
  name: string;
}

/** The files, inputs or agents that differ. `more` counts those that are left out. */
export interface NamedDiffs {
  diffs: NamedDiff[];
  more: number;
}

export interface SideUsage {
  /** What this run paid. */
  usage: UsageTotal;
  /** That, and what each reused result took in the run that made it. This is the one to compare. */
  fullUsage: UsageTotal;
}

export interface RunSide extends SideUsage {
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

export type StepCheckName = 'outputSchema' | 'scope' | 'verify' | 'stubs' | 'reviewer' | 'items';

export interface StepCheck {
  name: StepCheckName;
  result: 'Passed' | 'Concern' | 'Failed' | 'NotReached';
  /** How many of this run's attempts it failed. */
  failures: number;
}

export interface StepSide extends SideUsage {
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
  checks: StepCheck[];
  /** For a reused step, these two are of the run that did its work. */
  attempts: number;
  turns: number;
  reusedFrom: string | null;
}

/** What became of a step, the worst first. The first four are of a step that had succeeded. */
export const comparisonOutcomes = [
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

export type ComparisonOutcome = (typeof comparisonOutcomes)[number];

export type StepAspect =
  'definition' | 'item' | 'agent' | 'skills' | 'prompt' | 'output' | 'changes' | 'checks' | 'attempts';

export interface StepComparison extends BeforeAfter<StepSide | null> {
  /** Its id in the later run, if that has it. An item may have had another. */
  id: string;
  outcome: ComparisonOutcome;
  differs: StepAspect[];
}

/** A step with its texts. One that is the same in both runs is null. */
export interface DetailedStepComparison extends StepComparison {
  definition: TextDiff | null;
  item: TextDiff | null;
  system: TextDiff | null;
  user: TextDiff | null;
  output: TextDiff | null;
  changes: NamedDiffs;
}

export interface SkillChange {
  id: string;
  /** Added and Removed: the steps of only one run use it. */
  change: 'Changed' | 'Added' | 'Removed';
  /** The steps that use it. A fan stands for its items. */
  steps: string[];
  /** Null unless it has changed and both catalogs can be read. */
  files: NamedDiffs | null;
}

export interface ComparisonVerdict {
  result: 'Passed' | 'Failed' | 'Undecided';
  message: string;
  /** Those that fail it. */
  steps: string[];
}

export interface RunComparison extends BeforeAfter<RunSide> {
  verdict: ComparisonVerdict;
  skills: SkillChange[];
  agents: NamedDiffs;
  inputs: NamedDiffs;
  /** In the later run's order, and then those that it lacks. */
  steps: StepComparison[];
  output: TextDiff | null;
  patch: NamedDiffs;
  /** The steps that were asked for. */
  details: DetailedStepComparison[];
  warnings: string[];
}

export type DiffSide = keyof BeforeAfter<unknown>;

export const DIFF_SIDES = ['before', 'after'] as const;

export function hasBoth<T extends object>(both: BeforeAfter<T | null | undefined>): both is BeforeAfter<T> {
  return Boolean(both.before && both.after);
}

export function mapBoth<T, U>(
  { before, after }: BeforeAfter<T>,
  make: (value: T, side: DiffSide) => U,
): BeforeAfter<U> {
  return { before: make(before, 'before'), after: make(after, 'after') };
}

export async function readBoth<T, U>(
  both: BeforeAfter<T>,
  read: (value: T, side: DiffSide) => Promise<U>,
): Promise<BeforeAfter<U>> {
  const [before, after] = await Promise.all([read(both.before, 'before'), read(both.after, 'after')]);
  return { before, after };
}
