import type { ComponentChildren, VNode } from 'preact';
import type { Problem } from '../../../../core/input/problem.ts';
import type { Fault } from '../client.ts';
import { sentence } from '../format.ts';
import type { Loading } from '../load.ts';
import { Badge } from './badge.tsx';

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Alert({
  fault,
  children,
}: {
  fault?: Pick<Fault, 'message'>;
  children?: ComponentChildren;
}): VNode | null {
  if (!fault) return null;
  return (
    <div class="notice" data-health="Failed" role="alert">
      <span>{fault.message}</span>
      {children}
    </div>
  );
}

/** What was loaded or, until then, that it is on its way or why it is not. A later fault is shown above it. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children: (value: T) => ComponentChildren }): VNode {
  const { value, fault, reload } = from;
  return (
    <>
      <Alert fault={fault && { message: value ? `${fault.message} What is shown may be old.` : fault.message }}>
        <button onClick={reload}>Try again</button>
      </Alert>
      {value === undefined ? !fault && <p class="loading">Loading…</p> : children(value)}
    </>
  );
}

export function Problems({ problems }: { problems: readonly Problem[] }): VNode | null {
  if (problems.length === 0) return null;
  return (
    <ul class="problems" aria-label="Findings">
      {problems.map(({ severity, path, line, message }) => (
        <li>
          <Badge health={severity === 'error' ? 'Failed' : 'Concern'} label={sentence(severity)} />
          <span>
            <code>{line === undefined ? path : `${path}:${line}`}</code> {message}
          </span>
        </li>
      ))}
    </ul>
  );
}
