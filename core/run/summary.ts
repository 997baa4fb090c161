import type { SkillUse } from './assignment.ts';
import type { Cause } from './entry.ts';
import type { Run, StepPhase, StepState, Tokens } from './run.ts';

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

/** Worst first. */
export const healths = ['Failed', 'Stalled', 'Blocked', 'Concern', 'Healthy', 'Waiting', 'Complete'] as const;

export type RunPhase = (typeof runPhases)[number];
export type Health = (typeof healths)[number];

export interface StepSummary extends Partial<Cause> {
  id: string;
  wave: number;
  phase: StepPhase;
  health: Health;
  attempts: number;
  turns: number;
  agent?: string;
  usage: Tokens;
  skills?: SkillUse;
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
  usage: Tokens;
  warnings: string[];
  startedAt?: number;
  finishedAt?: number;
}

export function hasEnded(phase: string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Failed' || phase === 'Cancelled';
}

export function summarize(run: Run): RunSummary {
  const steps = [...run.steps.values()].filter(isShown).map((state) => summarizeStep(state, run));
  const waves = new Map<number, WaveSummary>();
  for (const step of steps) {
    const wave = waves.get(step.wave) ?? { wave: step.wave, health: step.health, steps: [] };
    if (healths.indexOf(step.health) < healths.indexOf(wave.health)) wave.health = step.health;
    wave.steps.push(step);
    waves.set(step.wave, wave);
  }
  return {
    ...standingOf(run),
    steps,
    waves: [...waves.values()].sort((a, b) => a.wave - b.wave),
    usage: { ...run.usage },
    warnings: [...run.warnings],
    startedAt: run.started?.at,
    finishedAt: run.finished?.at,
  };
}

/** The checkout and the patch are no work of the user's, so they show only while they run or where they have failed. */
function isShown({ step: { work }, phase }: StepState): boolean {
  return (work.kind !== 'checkout' && work.kind !== 'patch') || phase === 'Running' || phase === 'Failed';
}

function standingOf(run: Run): { phase: RunPhase } & Partial<Cause> {
  if (run.finished) return { phase: run.finished.phase, ...run.finished.cause };
  if (!run.started) return { phase: 'Pending' };
  const running = [...run.running];
  const held = running.find(({ live }) => live?.heldUp)?.live;
  const cause = held?.heldUp && { reason: held.heldUp.reason, message: `step "${held.step}": ${held.heldUp.message}` };
  if (cause && running.every(({ live }) => live?.heldUp)) return { phase: 'Blocked', ...cause };
  const planning = [...run.unexpanded, ...running].some(({ step }) => step.work.kind === 'plan');
  return { phase: planning ? 'Planning' : 'Running', ...cause };
}

function summarizeStep(state: StepState, run: Run): StepSummary {
  const { step, phase, attempts, turns, skills, startedAt, finishedAt } = state;
  const { id, agent } = step.spec;
  const usage = { ...state.usage };
  return {
    id,
    wave: step.wave,
    phase,
    attempts,
    turns,
    agent,
    usage,
    skills,
    startedAt,
    finishedAt,
    ...healthOf(state, run),
  };
}

function healthOf({ phase, live, cause }: StepState, run: Run): { health: Health } & Partial<Cause> {
  switch (phase) {
    case 'Succeeded':
    case 'Skipped':
      return { health: 'Complete' };
    case 'Failed':
      return { health: 'Failed', ...cause };
    case 'Cancelled':
      return { health: 'Waiting', reason: 'Cancelled', message: 'the run was cancelled' };
    case 'Running':
      return live?.heldUp ? { health: 'Blocked', ...live.heldUp } : { health: 'Healthy', ...cause };
    case 'Pending':
      return run.failed.size > 0
        ? { health: 'Waiting', reason: 'NotStarted', message: 'another step failed first' }
        : { health: 'Waiting' };
  }
}

export function countDone(steps: readonly StepSummary[]): number {
  return steps.filter(({ health }) => health === 'Complete').length;
}
