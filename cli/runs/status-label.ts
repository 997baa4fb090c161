// The one word that the CLI and the page show for a step or a wave.
import type { Health } from '../../core/run/health.ts';
import type { StepPhase } from '../../core/run/run.ts';

/** The reason of a local run whose process has stopped, and of the steps that it was running. */
export const INTERRUPTED = 'Interrupted';

/** Worst first. Each label that is no health stands next to the health that such a step has. */
export const statusLabels = [
  'Failed',
  INTERRUPTED,
  'Stalled',
  'Blocked',
  'Concern',
  'Healthy',
  'Cancelled',
  'Not started',
  'Waiting',
  'Complete',
  'Skipped',
] as const;

export type StatusLabel = (typeof statusLabels)[number];

interface Labelled {
  phase: StepPhase;
  health: Health;
  reason?: string;
}

/** A step's health, unless that would say that it runs, will run or has run when it does not. */
export function statusLabel({ phase, health, reason }: Labelled): StatusLabel {
  if (phase === 'Cancelled' || phase === 'Skipped') return phase;
  if (health === 'Stalled' && reason === INTERRUPTED) return INTERRUPTED;
  return health === 'Waiting' && reason === 'NotStarted' ? 'Not started' : health;
}

export function worstLabel(labels: Iterable<StatusLabel>): StatusLabel {
  const present = new Set(labels);
  return statusLabels.find((label) => present.has(label)) ?? 'Complete';
}
