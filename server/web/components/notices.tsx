import type { ComponentChildren, VNode } from 'preact';
import type { Diagnostic } from '../../../core/parse/diagnostics.ts';
import type { LoadState, WebRequestError } from '../state/api.ts';
import { Badge } from './badge.tsx';
import { toSentenceCase } from './format.ts';

export function EmptyState({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function ErrorAlert(props: {
  error?: Pick<WebRequestError, 'message'>;
  children?: ComponentChildren;
}): VNode | null {
  const { error, children } = props;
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
  const { from, children } = props;
  const { value, error, reload } = from;
  return (
    <>
      <ErrorAlert error={error && { message: value ? `${error.message} What is shown may be old.` : error.message }}>
        <button onClick={reload}>Try again</button>
      </ErrorAlert>
      {value === undefined ? !error && <p class="loading">Loading…</p> : children(value)}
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
