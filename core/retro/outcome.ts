import { skillUse } from '../catalog/fingerprint.ts';
import { isError } from '../learning/events.ts';
import type { SkillUse } from '../run/assignment.ts';
import { REJECTED } from '../run/report.ts';
import { stepOf, tasksBefore } from '../run/run.ts';
import type { Run, StepState } from '../run/run.ts';
import { addUsage, nothingSpent } from '../run/spending.ts';
import type { Spent } from '../run/spending.ts';

/** How some steps fared. */
export interface Score {
  steps: number;
  succeeded: number;
  /** Those among the succeeded that are a Concern, or that a person has faulted. */
  disputed: number;
  retries: number;
  usage: Spent;
}

/** One step that was worked to its end, and what it had. */
export interface Outcome extends Score {
  fingerprint: string;
  skills: string[];
  mcpProviders: string[];
}

export const noScore = (): Score => ({ steps: 0, succeeded: 0, disputed: 0, retries: 0, usage: nothingSpent() });

export function addScore(sum: Score, { steps, succeeded, disputed, retries, usage }: Score): void {
  sum.steps += steps;
  sum.succeeded += succeeded;
  sum.disputed += disputed;
  sum.retries += retries;
  addUsage(sum.usage, { ...usage, model: '', usd: usage.usd ?? undefined });
}

/** A step that was reused, skipped or turned down before it began has no attempt, and nor has a fan: its items count. */
export function outcomesOf(run: Run): Outcome[] {
  const faults = [...run.tally.debtEvents].filter(({ event, source }) => isError(event) && source !== 'run');
  const faulted = new Set(faults.map(({ step }) => workBehind(run, stepOf(run, step))));
  return [...run.steps.values()].filter(wasWorked).map((state) => {
    const { step, phase, failures, trouble, item, usage } = state;
    const { fingerprint, ids } = skillsOf(state);
    const succeeded = phase === 'Succeeded';
    const isFaulted = faulted.has(state) || (item !== undefined && faulted.has(item.of));
    const failed = failures.filter(({ reason }) => reason !== REJECTED).length;
    return {
      fingerprint,
      skills: ids,
      mcpProviders: fingerprint.includes('+') ? step.spec.mcpProviders.toSorted() : [],
      steps: 1,
      succeeded: Number(succeeded),
      disputed: Number(succeeded && (trouble !== undefined || isFaulted)),
      retries: succeeded ? failed : Math.max(0, failed - 1),
      usage,
    };
  });
}

function wasWorked({ step: { work, spec }, phase, attempts }: StepState): boolean {
  const hasSkills = work.kind === 'agent' || (work.kind === 'script' && spec.skills.length > 0);
  return hasSkills && attempts > 0 && (phase === 'Succeeded' || phase === 'Failed');
}

/** What its result names; without one, what its worker last reported; without that, what it was to be given. */
export function skillsOf({ skills, vitals, step: { spec } }: StepState): Pick<SkillUse, 'ids' | 'fingerprint'> {
  return (
    skills ??
    vitals?.skills ??
    skillUse(
      spec.skills.map((id) => ({ id, digest: '' })),
      spec.mcpProviders,
    )
  );
}

/** What a person says at an approval or a script is about the nearest agent's work before it. */
export function workBehind(run: Run, state: StepState): StepState {
  const found = new Set([state]);
  for (const each of found) {
    if (each.step.work.kind === 'agent') return each;
    for (const before of tasksBefore(run, each.step).toReversed()) found.add(before);
  }
  return state;
}
