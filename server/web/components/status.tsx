import type { ComponentChildren, RenderableProps, VNode } from 'preact';
import { getPhaseLabel, type RunView, type StatusLabel } from '../../../client/runs/view.ts';
import type { Diagnostic } from '../../../core/parse/diagnostics.ts';
import type { RunPhase } from '../../../core/run/summary.ts';
import type { LoadState } from '../state/api.ts';
import { toSentenceCase } from './format.ts';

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

export function PhaseBadge(run: Pick<RunView, 'phase' | 'reason'>): VNode {
  const label = getPhaseLabel(run);
  return <Badge health={label === 'Interrupted' ? label : PHASE_LABELS[label]} label={label} />;
}

export function EmptyState({ title, children }: RenderableProps<{ title: string }>): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** A message in the colour of a health. */
export function Notice({ health = 'Concern', children }: RenderableProps<{ health?: StatusLabel }>): VNode {
  return (
    <p class="notice" data-health={health}>
      {children}
    </p>
  );
}

export function ErrorAlert({ error, children }: RenderableProps<{ error?: { message: string } }>): VNode | null {
  if (!error) return null;
  return (
    <div class="notice" data-health="Failed" role="alert">
      <span>{error.message}</span>
      {children}
    </div>
  );
}

/** Renders the loaded value, or a loading or error state until there is one. A later error appears above the value. */
export function LoadBoundary<T>(props: { from: LoadState<T>; children: (value: T) => ComponentChildren }): VNode {
  const { value, error, reload } = props.from;
  return (
    <>
      <ErrorAlert error={error && { message: value ? `${error.message} What is shown may be old.` : error.message }}>
        <button onClick={reload}>Try again</button>
      </ErrorAlert>
      {value === undefined ? !error && <p class="loading">Loading…</p> : props.children(value)}
    </>
  );
}

export function DiagnosticList({ problems }: { problems: readonly Diagnostic[] }): VNode | null {
  if (problems.length === 0) return null;
  return (
    <ul class="problems" aria-label="Findings">
      {problems.map(({ severity, path, line, message }) => (
        <li>
          <Badge health={severity === 'error' ? 'Failed' : 'Concern'} label={toSentenceCase(severity)} />
          <span>
            <code>{line === undefined ? path : `${path}:${line}`}</code> {message}
          </span>
        </li>
      ))}
    </ul>
  );
}
