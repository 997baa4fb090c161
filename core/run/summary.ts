import type { SkillUse } from './assignment.ts';
import { hasTooManyFailures } from './gates.ts';
import { healthOf, worstOf } from './health.ts';
import type { Health, Standing } from './health.ts';
import type { Budget } from './policy.ts';
import type { Cause, Vitals } from './report.ts';
import type { Difference, Origin } from './reuse.ts';
import { isPaused, outputOf } from './run.ts';
import type { Run, StepPhase, StepState } from './run.ts';
import type { Amount, Spent } from './spending.ts';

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

export interface StepSummary extends Standing, Vitals {
  id: string;
  wave: number;
  phase: StepPhase;
  /** When its health last changed. */
  since: number;
  attempts: number;
  turns: number;
  /** The call that it is in, once that has lasted some seconds. */
  activity?: string;
  agent?: string;
  /** For an item: the id of its fan's step, which is listed just before the items. */
  itemOf?: string;
  /** For an item: its value, as JSON. */
  item?: string;
  /** It has failed, but that does not fail the run, and a retry leaves it as it is. */
  continued?: boolean;
  /** While it waits for a person: the number of that wait, which a decision names. */
  wait?: number;
  /** A secret was masked in its output. */
  masked?: boolean;
  /** For a fan: how many items it has. */
  items?: number;
  /** A fan's is that of all its items. */
  usage: Spent;
  skills?: SkillUse;
  /** In a rerun: where its result was made, or else why it is not reused. */
  reused?: Origin;
  differences?: Difference[];
  startedAt?: number;
  finishedAt?: number;
}

export interface WaveSummary {
  wave: number;
  /** That of its worst step. */
  health: Health;
  steps: StepSummary[];
}

/** A run as people see it. It shares nothing that later entries change. */
export interface RunSummary extends Partial<Cause> {
  phase: RunPhase;
  steps: StepSummary[];
  waves: WaveSummary[];
  usage: Spent;
  /** `charged` may be more than the usage: a call whose cost was never learnt counts at its greatest. */
  budget?: { limit: Budget; charged: Amount };
  warnings: string[];
  startedAt?: number;
  finishedAt?: number;
}

export function hasEnded(phase: string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Failed' || phase === 'Cancelled';
}

export function summarize(run: Run): RunSummary {
  const steps = [...run.steps.values()]
    .filter((state) => !state.item && isShown(state))
    .flatMap((state) => [state, ...(state.fan?.items ?? [])])
    .map((state) => summarizeStep(state, run));
  const byWave = new Map<number, StepSummary[]>();
  for (const step of steps) {
    const its = byWave.get(step.wave) ?? [];
    its.push(step);
    byWave.set(step.wave, its);
  }
  return {
    ...standingOf(run),
    steps,
    waves: [...byWave]
      .map(([wave, its]) => ({ wave, health: worstOf(its)?.health ?? 'Complete', steps: its }))
      .sort((a, b) => a.wave - b.wave),
    usage: { ...run.usage },
    budget: run.budget && { limit: run.budget, charged: { ...run.ledger.charged } },
    warnings: [...run.warnings],
    startedAt: run.started?.at,
    finishedAt: run.finished?.at,
  };
}

/** The checkout and the patch are no work of the user's, so they show only while they run or where they have failed. */
export function isShown({ step: { work }, phase }: StepState): boolean {
  return (work.kind !== 'checkout' && work.kind !== 'patch') || phase === 'Running' || phase === 'Failed';
}

/** Whether nothing is at work, and nothing will be until a person replies, resumes or raises the budget. */
export function waitsForPerson(run: Run): boolean {
  return !run.finished && isIdle(run) && (run.suspended !== undefined || run.asking.size + run.unfunded.size > 0);
}

function isIdle(run: Run): boolean {
  const paused = isPaused(run);
  for (const { live } of run.running) if (live || !paused) return false;
  return run.unexpanded.size === 0 && (paused || run.gated.size + run.ready.own.size + run.ready.shared.size === 0);
}

/** The run's phase. Its cause names the first thing that waits, even while other steps work. */
export function standingOf(run: Run): { phase: RunPhase } & Partial<Cause> {
  if (run.finished) return { phase: run.finished.phase, ...run.finished.cause };
  if (!run.started) return { phase: 'Pending' };
  if (run.suspended) {
    const { by, note, reason = 'Suspended' } = run.suspended;
    const message = `the run was suspended${by ? ` by ${by}` : ''}${note ? `: ${note}` : ''}`;
    return { phase: 'Suspended', reason, message };
  }
  const running = [...run.running];
  const cause = firstWait(run, running);
  const stuck = isIdle(run) || (running.length > 0 && running.every(({ live }) => live?.heldUp));
  if (cause && stuck) return { phase: 'Blocked', ...cause };
  const planning = [...run.unexpanded, ...running].some(({ step }) => step.work.kind === 'plan');
  return { phase: planning ? 'Planning' : 'Running', ...cause };
}

function firstWait(run: Run, running: readonly StepState[]): Cause | undefined {
  const [unfunded] = run.unfunded;
  const [asking] = run.asking;
  const state = unfunded ?? asking ?? running.find(({ live }) => live?.heldUp);
  const cause = state?.wait ?? state?.live?.heldUp;
  return run.held ?? (cause && { reason: cause.reason, message: `step "${state?.step.spec.id}": ${cause.message}` });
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
    ...state.vitals,
    agent: step.spec.agent,
    itemOf: state.item?.of.step.spec.id,
    item: state.item?.value,
    items: state.fan?.items.length,
    wait: state.wait?.number,
    masked: state.masked,
    continued: isContinued(state, run) || undefined,
    usage: { ...state.usage },
    skills,
    ...(run.started?.rerun && { reused: state.reused && originIn(state.reused), differences: state.differences }),
    startedAt,
    finishedAt,
    ...healthOf(state, run),
  };
}

/** By `onFailure: Continue` or, for an item, within its fan's `maxFailedItems`. */
function isContinued(state: StepState, run: Run): boolean {
  if (state.phase !== 'Failed') return false;
  const fan = state.item?.of;
  if (!fan) return !run.failed.has(state);
  if (fan.phase === 'Failed') return !run.failed.has(fan);
  return fan.wait?.reason !== 'AwaitingDecision' && !hasTooManyFailures(fan);
}

/** The step whose output is the run's. Until the run has succeeded, a later step may replace it. */
export function findOutputStep(run: Run): StepState | undefined {
  const body = outputOf(run);
  return body && [...run.steps.values()].findLast(({ output, item }) => output === body && !item);
}

const originIn = ({ run, step, attempts, turns, usage }: Origin): Origin => ({ run, step, attempts, turns, usage });
