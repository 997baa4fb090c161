import type { VNode } from 'preact';
import type { StatusLabel } from '../../../client/runs/view.ts';
import type { Reason } from '../../../core/api/reasons.ts';
import type { RunPhase } from '../../../core/run/summary.ts';

/** Each label has its own shape, so that colour is never the only cue. */
const SHAPES: Record<StatusLabel, string> = {
  Failed: 'M4 4l8 8M12 4l-8 8',
  Interrupted: 'M4 4h8v8H4z',
  Cancelled: 'M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3M4.5 11.5l7-7',
  'Not started': 'M4 8h8',
  Skipped: 'M3.5 4l4 4-4 4M9 4l4 4-4 4',
  Stalled: 'M4 2.5h8M4 13.5h8M5 2.5c0 5 6 6 6 11M11 2.5c0 5-6 6-6 11',
  Blocked: 'M5.5 3.5v9M10.5 3.5v9',
  Concern: 'M8 3v6.2M8 12.8v.2',
  Healthy: 'M5 3.5v9l7.5-4.5z',
  Waiting: 'M8 3a5 5 0 1 0 0 10A5 5 0 0 0 8 3',
  Complete: 'M3 8.5l3.5 3.5L13 4.5',
};

const PHASE_LABELS: Record<RunPhase, StatusLabel> = {
  Pending: 'Waiting',
  Planning: 'Healthy',
  Running: 'Healthy',
  Blocked: 'Blocked',
  Suspended: 'Blocked',
  Succeeded: 'Complete',
  Failed: 'Failed',
  Cancelled: 'Cancelled',
};

export function StatusIcon({ health }: { health: StatusLabel }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[health]} />
    </svg>
  );
}

export function Badge({ health, label = health }: { health: StatusLabel; label?: string }): VNode {
  return (
    <span class="badge" data-health={health}>
      <StatusIcon health={health} />
      {label}
    </span>
  );
}

/** A local run whose process has stopped has not ended, but is not running either. */
export const getPhaseLabel = ({ phase, reason }: { phase: RunPhase; reason?: Reason }): RunPhase | 'Interrupted' =>
  reason === 'Interrupted' ? 'Interrupted' : phase;

export function PhaseBadge(run: { phase: RunPhase; reason?: Reason }): VNode {
  const label = getPhaseLabel(run);
  return <Badge health={label === 'Interrupted' ? label : PHASE_LABELS[label]} label={label} />;
}
