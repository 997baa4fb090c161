// The comparison of two runs, as `diff -o json` prints it and the web UI receives it. Absent values are null.
import type { Reason } from '../../core/api/reasons.ts';
import type { StepPhase } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';

export interface BeforeAfter<T> {
  before: T;
  after: T;
}

/** Unified diff lines, prefixed with a space, `-` or `+`. `before` and `after` are the first line numbers. */
export interface DiffHunk extends BeforeAfter<number> {
  lines: string[];
}

/** The difference between two texts. `notes` describes anything omitted. */
export interface TextDiff {
  hunks: DiffHunk[];
  notes: string[];
}

export interface NamedDiff extends TextDiff {
  name: string;
}

/** The files, inputs or agents that differ. `more` counts those omitted. */
export interface NamedDiffs {
  diffs: NamedDiff[];
  more: number;
}

export interface SideUsage {
  /** What this run spent. */
  usage: UsageTotal;
  /** `usage`, plus the original cost of each reused result. Compare runs by this value. */
  fullUsage: UsageTotal;
}

export interface RunSide extends SideUsage {
  name: string;
  rerunOf: string | null;
  phase: RunPhase;
  reason: Reason | null;
  message: string | null;
  /** The run can't progress until a person acts. */
  waits: boolean;
  steps: { total: number; succeeded: number; failed: number; concerns: number; reused: number };
  /** The step that produced the run's output: the last that succeeded. */
  outputStep: string | null;
  durationMs: number | null;
  /** The clarification debt, in points. */
  debt: number;
}

export type StepCheckName = 'outputSchema' | 'scope' | 'verify' | 'stubs' | 'reviewer' | 'items';

export interface StepCheck {
  name: StepCheckName;
  result: 'Passed' | 'Concern' | 'Failed' | 'NotReached';
  /** The number of attempts in this run that failed the check. */
  failures: number;
}

export interface StepSide extends SideUsage {
  id: string;
  /** Also `Failed` while the step waits for a person to allow a retry. */
  phase: StepPhase;
  concern: boolean;
  reason: Reason | null;
  message: string | null;
  /** The beginning of an item's value, as JSON. */
  item: string | null;
  agent: string | null;
  skills: string[];
  checks: StepCheck[];
  /** For a reused step, `attempts` and `turns` come from the run that executed it. */
  attempts: number;
  turns: number;
  reusedFrom: string | null;
}

/** How a step changed between the runs, worst first. The first four apply to a step that had succeeded. */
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
  /** The id in the later run, if the step exists there. An item's earlier id may differ. */
  id: string;
  outcome: ComparisonOutcome;
  differs: StepAspect[];
}

/** A step with its text diffs. A diff is null if the text is the same in both runs. */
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
  /** `Added` and `Removed` mean that only one run's steps use the skill. */
  change: 'Changed' | 'Added' | 'Removed';
  /** The steps that use the skill. Items are listed as their fan. */
  steps: string[];
  /** Null unless the skill changed and both catalogs are readable. */
  files: NamedDiffs | null;
}

export interface ComparisonVerdict {
  result: 'Passed' | 'Failed' | 'Undecided';
  message: string;
  /** The steps that caused the failure. */
  steps: string[];
}

export interface RunComparison extends BeforeAfter<RunSide> {
  verdict: ComparisonVerdict;
  skills: SkillChange[];
  agents: NamedDiffs;
  inputs: NamedDiffs;
  /** In the later run's order, followed by the steps that it lacks. */
  steps: StepComparison[];
  output: TextDiff | null;
  patch: NamedDiffs;
  /** The steps whose details were requested. */
  details: DetailedStepComparison[];
  warnings: string[];
}

export type DiffSide = keyof BeforeAfter<unknown>;

export const DIFF_SIDES = ['before', 'after'] as const;

export function hasBoth<T extends object>(both: BeforeAfter<T | null | undefined>): both is BeforeAfter<T> {
  return Boolean(both.before && both.after);
}

export function mapBoth<T, U>(both: BeforeAfter<T>, make: (value: T, side: DiffSide) => U): BeforeAfter<U> {
  return { before: make(both.before, 'before'), after: make(both.after, 'after') };
}

export async function readBoth<T, U>(
  both: BeforeAfter<T>,
  read: (value: T, side: DiffSide) => Promise<U>,
): Promise<BeforeAfter<U>> {
  const [before, after] = await Promise.all([read(both.before, 'before'), read(both.after, 'after')]);
  return { before, after };
}
