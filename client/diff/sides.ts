// Builds one run's side of a comparison.
import type { Reason } from '../../core/api/reasons.ts';
import { getOutputChecks, isAgentTask } from '../../core/api/step-kinds.ts';
import { getStepHealth } from '../../core/run/health.ts';
import type { Run, StepState } from '../../core/run/run.ts';
import { sumUsage, type UsageTotal } from '../../core/run/spending.ts';
import { truncate } from '../../core/text.ts';
import type { RunReader } from '../runs/reader.ts';
import type { RunWithTimeline } from '../runs/transcript.ts';
import type {
  DiffSide,
  RunSide,
  StepCheck,
  StepCheckName,
  StepComparison,
  StepSide,
  BeforeAfter,
} from './comparison.ts';

const ITEM_CHARS = 200;

export type RunPair = BeforeAfter<RunWithTimeline>;

export function buildRunSide(reader: RunReader, compared: readonly StepComparison[], side: DiffSide): RunSide {
  const { run, stored } = reader;
  // Count a fan's items in place of the fan.
  const steps = compared.flatMap((step) => step[side] ?? []).filter(({ id }) => !run.steps.get(id)?.fan?.items.length);
  const { phase, reason = null, message = null, waits, outputStep = null, startedAt, finishedAt } = reader.view();
  const countSteps = (test: (step: StepSide) => boolean): number => steps.filter(test).length;
  return {
    name: stored.name,
    rerunOf: run.started?.rerun?.of ?? null,
    phase,
    reason,
    message,
    waits,
    steps: {
      total: steps.length,
      succeeded: countSteps((step) => step.phase === 'Succeeded'),
      failed: countSteps((step) => step.phase === 'Failed'),
      concerns: countSteps(({ concern }) => concern),
      reused: countSteps(({ reusedFrom }) => reusedFrom !== null),
    },
    outputStep,
    usage: { ...run.usage },
    fullUsage: withReused(run.usage, [...run.steps.values()]),
    durationMs: startedAt === undefined || finishedAt === undefined ? null : finishedAt - startedAt,
    debt: run.tally.debt,
  };
}

export function buildStepSide(state: StepState, run: Run): StepSide {
  const { step, phase, item, usage, reused, fan } = state;
  const { health, reason = null, message = null } = getStepHealth(state, run);
  const items = fan?.items ?? [];
  return {
    id: step.spec.id,
    phase: isFailedStep(state) ? 'Failed' : phase,
    concern: phase === 'Succeeded' && health === 'Concern',
    reason,
    message,
    item: item ? truncate(item.value, ITEM_CHARS) : null,
    agent: step.spec.agent ?? null,
    skills: listStepSkills(state),
    checks: buildChecks(state, run.started?.workspace !== undefined),
    attempts: (reused ?? state).attempts,
    turns: items.reduce((sum, each) => sum + (each.reused?.turns ?? 0), (reused ?? state).turns),
    reusedFrom: reused?.run ?? null,
    usage: { ...usage },
    fullUsage: withReused(usage, [state, ...items]),
  };
}

/** The skills that the step was given, and those that it loaded on demand. */
export const listStepSkills = ({ step, stats, skills = stats?.skills }: StepState): string[] =>
  [...new Set([...step.spec.skills, ...(skills?.ids ?? [])])].sort();

function withReused(paid: UsageTotal, states: readonly StepState[]): UsageTotal {
  return sumUsage([paid, ...states.map(({ reused }) => reused?.usage)]);
}

/** The failure reason that each check gives an attempt. */
const FAILURE_REASONS: Partial<Record<StepCheckName, Reason>> = {
  outputSchema: 'OutputInvalid',
  scope: 'OutOfScope',
  verify: 'VerifyFailed',
  reviewer: 'ReviewRejected',
};

const isFailedStep = ({ phase, wait }: StepState): boolean => phase === 'Failed' || wait?.reason === 'AwaitingDecision';

/** The check results of the step's last answer, in the order that a worker runs them. Items have their own. */
function buildChecks(state: StepState, hasWorkspace: boolean): StepCheck[] {
  const { phase, failures, cause, problem, fan } = state;
  if (fan) return [{ name: 'items', result: getFanResult(state), failures: 0 }];
  const names = listCheckNames(state, hasWorkspace);
  const isCause = (name: StepCheckName): boolean => cause !== undefined && FAILURE_REASONS[name] === cause.reason;
  const failedAt = isFailedStep(state) ? names.findIndex(isCause) : -1;
  // A reviewer is called only for a result that has stubs.
  const hasConcern = phase === 'Succeeded' ? problem !== undefined : names[failedAt] === 'reviewer';
  const getResult = (name: StepCheckName, at: number): StepCheck['result'] => {
    if (at === failedAt) return 'Failed';
    if (phase !== 'Succeeded' && at > failedAt) return 'NotReached';
    return hasConcern && (name === 'stubs' || name === 'reviewer') ? 'Concern' : 'Passed';
  };
  return names.map((name, at) => ({
    name,
    result: getResult(name, at),
    failures: failures.filter(({ reason }) => reason === FAILURE_REASONS[name]).length,
  }));
}

function listCheckNames({ step }: StepState, hasWorkspace: boolean): StepCheckName[] {
  const { scope, spec, forEach } = step;
  if (forEach) return [];
  const { outputSchema, verify } = getOutputChecks(step);
  const byAgent = isAgentTask(step);
  const names: (StepCheckName | false)[] = [
    outputSchema !== undefined && 'outputSchema',
    hasWorkspace && scope !== undefined && 'scope',
    verify !== undefined && 'verify',
    byAgent && 'stubs',
    byAgent && spec.reviewer !== undefined && 'reviewer',
  ];
  return names.filter((name) => name !== false);
}

function getFanResult(state: StepState): StepCheck['result'] {
  if (!state.fan?.failed) return state.fan?.open === 0 && state.phase !== 'Cancelled' ? 'Passed' : 'NotReached';
  return isFailedStep(state) ? 'Failed' : 'Concern';
}
