// What one run brings to a comparison.
import { truncate } from '../../core/input/text.ts';
import { healthOf } from '../../core/run/health.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { nothingSpent } from '../../core/run/spending.ts';
import type { Spent } from '../../core/run/spending.ts';
import type { RunView } from '../runs/view.ts';
import type { Side } from './both.ts';
import { checksOf, hasFailed } from './checks.ts';
import type { RunSide, StepComparison, StepSide } from './comparison.ts';

const ITEM_CHARS = 200;

export function runSideOf(view: RunView, compared: readonly StepComparison[], side: Side): RunSide {
  const { run, stored } = view;
  // A fan's items are counted in its place.
  const steps = compared.flatMap((step) => step[side] ?? []).filter(({ id }) => !run.steps.get(id)?.fan?.items.length);
  const { phase, reason = null, message = null, waits, outputStep = null, startedAt, finishedAt } = view.summary();
  const among = (test: (step: StepSide) => boolean): number => steps.filter(test).length;
  return {
    name: stored.name,
    rerunOf: run.started?.rerun?.of ?? null,
    phase,
    reason,
    message,
    waits,
    steps: {
      total: steps.length,
      succeeded: among((step) => step.phase === 'Succeeded'),
      failed: among((step) => step.phase === 'Failed'),
      concerns: among(({ concern }) => concern),
      reused: among(({ reusedFrom }) => reusedFrom !== null),
    },
    outputStep,
    usage: { ...run.usage },
    fullUsage: withReused(run.usage, [...run.steps.values()]),
    durationMs: startedAt === undefined || finishedAt === undefined ? null : finishedAt - startedAt,
    debt: run.tally.debt,
  };
}

export function stepSideOf(state: StepState, run: Run): StepSide {
  const { step, phase, item, usage, reused, fan } = state;
  const { health, reason = null, message = null } = healthOf(state, run);
  const items = fan?.items ?? [];
  return {
    id: step.spec.id,
    phase: hasFailed(state) ? 'Failed' : phase,
    concern: phase === 'Succeeded' && health === 'Concern',
    reason,
    message,
    item: item ? truncate(item.value, ITEM_CHARS) : null,
    agent: step.spec.agent ?? null,
    skills: skillsOf(state),
    checks: checksOf(state, run.started?.workspace !== undefined),
    attempts: (reused ?? state).attempts,
    turns: items.reduce((sum, each) => sum + (each.reused?.turns ?? 0), (reused ?? state).turns),
    reusedFrom: reused?.run ?? null,
    usage: { ...usage },
    fullUsage: withReused(usage, [state, ...items]),
  };
}

/** Those that it was given, and those that it loaded on demand. */
export const skillsOf = ({ step, vitals, skills = vitals?.skills }: StepState): string[] =>
  [...new Set([...step.spec.skills, ...(skills?.ids ?? [])])].sort();

function withReused(paid: Spent, states: readonly StepState[]): Spent {
  return [paid, ...states.flatMap(({ reused }) => reused?.usage ?? [])].reduce(
    (sum, { inputTokens, outputTokens, usd }) => ({
      inputTokens: sum.inputTokens + inputTokens,
      outputTokens: sum.outputTokens + outputTokens,
      usd: sum.usd === null || usd === null ? null : sum.usd + usd,
    }),
    nothingSpent(),
  );
}
