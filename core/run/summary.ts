import { getKindInfo, isPlanningStep } from '../api/step-kinds.ts';
import type { SkillUse } from '../catalog/fingerprint.ts';
import type { Budget, ResultOrigin, ReuseDifference } from './events.ts';
import { findWorstHealth, getStepHealth, type Health, type HealthStatus } from './health.ts';
import { hasTooManyFailures } from './preconditions.ts';
import type { Cause, StepStats } from './report.ts';
import { getRunOutput, isPaused, type Run, type StepPhase, type StepState } from './run.ts';
import type { BudgetAmount, UsageTotal } from './spending.ts';

export const runPhases = [
  'Pending',
  'Planning',
  'Running',
  'Blocked',
  'Suspended',
  'Succeeded',
  'Failed',
  'Cancelled',
] as const;

export type RunPhase = (typeof runPhases)[number];

export interface StepSummary extends HealthStatus, StepStats {
  id: string;
  wave: number;
  phase: StepPhase;
  /** When its health last changed. */
  since: number;
  attempts: number;
  turns: number;
  /** The call that the step is in, once it has lasted a few seconds. */
  activity?: string;
  agent?: string;
  /** For an item: the id of its fan's step, which is listed just before the items. */
  itemOf?: string;
  /** For an item: its value, as JSON. */
  item?: string;
  /** The step failed without failing the run, and a retry leaves it unchanged. */
  continued?: boolean;
  /** While the step waits for a user: the number of that wait, which a reply names. */
  wait?: number;
  /** A secret was masked in its output. */
  masked?: boolean;
  /** For a fan: how many items it has. */
  items?: number;
  /** For a fan, the total of its items. */
  usage: UsageTotal;
  skills?: SkillUse;
  /** In a rerun: where the reused result was produced or, in `differences`, why the step is not reused. */
  reused?: ResultOrigin;
  differences?: ReuseDifference[];
  startedAt?: number;
  finishedAt?: number;
}

interface WaveSummary {
  wave: number;
  /** The health of its worst step. */
  health: Health;
  steps: StepSummary[];
}

/** A run as shown to users. It is a copy, so later events do not change it. */
export interface RunSummary extends Partial<Cause> {
  phase: RunPhase;
  steps: StepSummary[];
  waves: WaveSummary[];
  usage: UsageTotal;
  /** `charged` may exceed the usage, because a call of unknown cost counts at its maximum. */
  budget?: { limit: Budget; charged: BudgetAmount };
  warnings: string[];
  startedAt?: number;
  finishedAt?: number;
}

export function isFinalPhase(phase: string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Failed' || phase === 'Cancelled';
}

export function summarizeRun(run: Run): RunSummary {
  const steps = [...run.steps.values()]
    .filter((state) => !state.item && isStepVisible(state))
    .flatMap((state) => [state, ...(state.fan?.items ?? [])])
    .map((state) => summarizeStep(state, run));
  const byWave = new Map<number, StepSummary[]>();
  for (const step of steps) {
    if (!byWave.has(step.wave)) byWave.set(step.wave, []);
    byWave.get(step.wave)?.push(step);
  }
  const getHealth = (members: StepSummary[]): Health => findWorstHealth(members)?.health ?? 'Complete';
  const waves = [...byWave].map(([wave, members]) => ({ wave, health: getHealth(members), steps: members }));
  return {
    ...getRunStatus(run),
    steps,
    waves: waves.sort((a, b) => a.wave - b.wave),
    usage: { ...run.usage },
    budget: run.budget && { limit: run.budget, charged: { ...run.ledger.charged } },
    warnings: [...run.warnings],
    startedAt: run.started?.at,
    finishedAt: run.finished?.at,
  };
}

/** The checkout and patch steps are not the user's, so they are shown only while running or after failing. */
export function isStepVisible({ step, phase }: StepState): boolean {
  return getKindInfo(step).shown === 'always' || phase === 'Running' || phase === 'Failed';
}

/** Whether nothing is running, and nothing will until a user replies, resumes the run or raises the budget. */
export function isWaitingForUser(run: Run): boolean {
  if (run.finished || !isIdle(run)) return false;
  return run.suspended !== undefined || run.awaitingInput.size + run.awaitingBudget.size > 0;
}

function isIdle(run: Run): boolean {
  const paused = isPaused(run);
  for (const { live } of run.running) if (live || !paused) return false;
  if (run.awaitingExpansion.size > 0) return false;
  return paused || run.awaitingPrecondition.size + run.ready.own.size + run.ready.shared.size === 0;
}

/** Returns the run's phase. The cause describes the first step that is waiting, even while other steps run. */
export function getRunStatus(run: Run): { phase: RunPhase } & Partial<Cause> {
  if (run.finished) return { phase: run.finished.phase, ...run.finished.cause };
  if (!run.started) return { phase: 'Pending' };
  if (run.suspended) {
    const { by, note, reason = 'Suspended' } = run.suspended;
    const message = `the run was suspended${by ? ` by ${by}` : ''}${note ? `: ${note}` : ''}`;
    return { phase: 'Suspended', reason, message };
  }
  const running = [...run.running];
  const cause = findFirstWait(run, running);
  const stuck = isIdle(run) || (running.length > 0 && running.every(({ live }) => live?.startBlocked));
  if (cause && stuck) return { phase: 'Blocked', ...cause };
  const planning = [...run.awaitingExpansion, ...running].some(({ step }) => isPlanningStep(step));
  return { phase: planning ? 'Planning' : 'Running', ...cause };
}

function findFirstWait(run: Run, running: readonly StepState[]): Cause | undefined {
  if (run.schedulingPause) return run.schedulingPause;
  const [awaitingBudget] = run.awaitingBudget;
  const [awaitingInput] = run.awaitingInput;
  const state = awaitingBudget ?? awaitingInput ?? running.find(({ live }) => live?.startBlocked);
  const cause = state?.wait ?? state?.live?.startBlocked;
  return cause && { reason: cause.reason, message: `step "${state?.step.spec.id}": ${cause.message}` };
}

export function summarizeStep(state: StepState, run: Run): StepSummary {
  const { step, phase, since, attempts, turns, skills, startedAt, finishedAt } = state;
  return {
    id: step.spec.id,
    wave: step.wave,
    phase,
    since,
    attempts,
    turns,
    activity: state.live?.activity,
    ...state.stats,
    agent: step.spec.agent,
    itemOf: state.item?.of.step.spec.id,
    item: state.item?.value,
    items: state.fan?.items.length,
    wait: state.wait?.number,
    masked: state.masked,
    continued: isContinued(state, run) || undefined,
    usage: { ...state.usage },
    skills,
    ...(run.started?.rerun && { reused: state.reused && toResultOrigin(state.reused), differences: state.differences }),
    startedAt,
    finishedAt,
    ...getStepHealth(state, run),
  };
}

/** Whether the run continued past this failure, by `onFailure: Continue` or within the fan's `maxFailedItems`. */
function isContinued(state: StepState, run: Run): boolean {
  if (state.phase !== 'Failed') return false;
  const fan = state.item?.of;
  if (!fan) return !run.failed.has(state);
  if (fan.phase === 'Failed') return !run.failed.has(fan);
  return fan.wait?.reason !== 'AwaitingDecision' && !hasTooManyFailures(fan);
}

/** Returns the step whose output is the run's output. Until the run succeeds, a later step may replace it. */
export function findOutputStep(run: Run): StepState | undefined {
  const payload = getRunOutput(run);
  return payload && [...run.steps.values()].findLast(({ output, item }) => output === payload && !item);
}

function toResultOrigin({ run, step, attempts, turns, usage }: ResultOrigin): ResultOrigin {
  return { run, step, attempts, turns, usage };
}
