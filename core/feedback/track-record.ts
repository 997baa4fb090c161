// The track record tells the planner which sets of skills did well in recent runs.
import { isAgentTask } from '../api/step-kinds.ts';
import { buildSkillUse, type SkillUse } from '../catalog/fingerprint.ts';
import { isMistake } from '../run/debt.ts';
import type { FingerprintStats } from '../run/assignment.ts';
import { getStep, getTaskDependencies, type Run, type StepState } from '../run/run.ts';
import { addUsage, createEmptyUsage, type UsageTotal } from '../run/spending.ts';
import { compareText } from '../text.ts';

/** The number of recent runs that make up the track record. */
export const TRACK_RECORD_RUNS = 50;

const MAX_FINGERPRINTS_PER_RUN = 10;
const MAX_FINGERPRINTS_IN_RECORD = 24;
/** A larger set is of no use to the planner, and would bloat the status. */
const MAX_IDS_PER_FINGERPRINT = 8;
/** The fraction of a fingerprint's steps that must have succeeded without dispute. */
const MIN_SUCCESS_RATE = 0.75;

const COUNTS = ['steps', 'succeeded', 'disputed', 'retries'] as const;
const ZERO_COUNTS = { steps: 0, succeeded: 0, disputed: 0, retries: 0 };

/** Returns what a finished run adds to the track record: the totals of its most used sets of skills. */
export function computeFingerprintStats(run: Run): FingerprintStats[] | undefined {
  if (!run.finished) return undefined;
  const sets = listScoredSteps(run).filter(
    ({ skills, mcpProviders }) => skills.length > 0 && skills.length + mcpProviders.length <= MAX_IDS_PER_FINGERPRINT,
  );
  const stats = sumByFingerprint(sets).sort((a, b) => b.steps - a.steps);
  return stats.length > 0 ? stats.slice(0, MAX_FINGERPRINTS_PER_RUN) : undefined;
}

/** Returns the fingerprints that did well over several runs, best first, or undefined if none did. */
export function buildTrackRecord(stats: readonly FingerprintStats[]): FingerprintStats[] | undefined {
  const successful = sumByFingerprint(stats)
    .filter(({ steps, succeeded, disputed }) => succeeded - disputed >= MIN_SUCCESS_RATE * steps)
    .sort((a, b) => smoothedSuccessRate(b) - smoothedSuccessRate(a));
  return successful.length > 0 ? successful.slice(0, MAX_FINGERPRINTS_IN_RECORD) : undefined;
}

/** Laplace smoothing adds one success and one failure, so that 9 of 10 ranks above 1 of 1. */
function smoothedSuccessRate({ steps, succeeded, disputed, retries }: FingerprintStats): number {
  return (succeeded - disputed + 1) / (steps + retries + 2);
}

/** Sorted by fingerprint, so that the result does not depend on the order of the runs. */
function sumByFingerprint(stats: readonly FingerprintStats[]): FingerprintStats[] {
  const sums = new Map<string, FingerprintStats>();
  for (const { fingerprint, skills, mcpProviders, ...counts } of stats) {
    const sum = { fingerprint, skills, mcpProviders, ...ZERO_COUNTS };
    for (const key of COUNTS) sum[key] = counts[key] + (sums.get(fingerprint)?.[key] ?? 0);
    sums.set(fingerprint, sum);
  }
  return [...sums.values()].sort((a, b) => compareText(a.fingerprint, b.fingerprint));
}

export interface StepTotals {
  steps: number;
  succeeded: number;
  /** The succeeded steps that have a Concern, or that a person recorded a mistake against. */
  disputed: number;
  retries: number;
  usage: UsageTotal;
}

/** The totals of one finished step, with the skills and MCP servers that it used. */
export interface ScoredStep extends StepTotals {
  fingerprint: string;
  skills: string[];
  mcpProviders: string[];
}

export const emptyStepTotals = (): StepTotals => ({ ...ZERO_COUNTS, usage: createEmptyUsage() });

export function addStepTotals(sum: StepTotals, { usage, ...counts }: StepTotals): void {
  for (const key of COUNTS) sum[key] += counts[key];
  addUsage(sum.usage, { ...usage, model: '', usd: usage.usd ?? undefined });
}

/** Omits steps with no attempt: reused, skipped or rejected before they started, and fans, whose items count. */
export function listScoredSteps(run: Run): ScoredStep[] {
  const mistakes = [...run.tally.debtEvents].filter(({ event, source }) => isMistake(event) && source !== 'run');
  const blamed = new Set(mistakes.map(({ step }) => findResponsibleStep(run, getStep(run, step))));
  return [...run.steps.values()].filter(ranWithSkills).map((state) => {
    const { step, phase, failures, problem, item, usage } = state;
    const { fingerprint, ids } = findSkillsUsed(state);
    const succeeded = phase === 'Succeeded';
    const isBlamed = blamed.has(state) || (item !== undefined && blamed.has(item.of));
    const failed = failures.filter(({ reason }) => reason !== 'Rejected').length;
    return {
      fingerprint,
      skills: ids,
      mcpProviders: fingerprint.includes('+') ? step.spec.mcpProviders.toSorted() : [],
      steps: 1,
      succeeded: Number(succeeded),
      disputed: Number(succeeded && (problem !== undefined || isBlamed)),
      retries: succeeded ? failed : Math.max(0, failed - 1),
      usage,
    };
  });
}

function ranWithSkills({ step, phase, attempts }: StepState): boolean {
  const hasSkills = isAgentTask(step) || step.spec.skills.length > 0;
  return hasSkills && attempts > 0 && (phase === 'Succeeded' || phase === 'Failed');
}

/** Prefers the skills in the step's result, then those that its worker last reported, then those in its spec. */
export function findSkillsUsed({ skills, stats, step: { spec } }: StepState): Pick<SkillUse, 'ids' | 'fingerprint'> {
  const specified = spec.skills.map((id) => ({ id, digest: '' }));
  return skills ?? stats?.skills ?? buildSkillUse(specified, spec.mcpProviders);
}

/** Feedback on an approval or a script is attributed to the nearest agent step before it. */
export function findResponsibleStep(run: Run, state: StepState): StepState {
  const found = new Set([state]);
  for (const each of found) {
    if (isAgentTask(each.step)) return each;
    for (const before of getTaskDependencies(run, each.step).toReversed()) found.add(before);
  }
  return state;
}
