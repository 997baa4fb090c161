import type { RunSummary } from '../../core/run/summary.ts';
import type { TemplateObject, WorkflowObject } from '../kubernetes/objects.ts';

export interface ActiveRunView {
  namespace: string;
  name: string;
  summary: RunSummary;
  /** Since when no step may start, for a cause outside the run. */
  heldSince?: number;
}

/** What the leader knows of the runs now. A standby has none, and so exports no run gauge. */
export interface Census {
  phases(): Iterable<{ namespace: string; phase: string }>;
  active(): Iterable<ActiveRunView>;
  /** What the install and each namespace have in etcd, and may have. */
  store(): { bytes: number; budget: number; namespaces: { namespace: string; bytes: number; budget: number }[] };
}

/** What the leader watches, and has yet to look at. */
export interface Watched {
  workflows: { all(): Iterable<WorkflowObject> };
  templates: { all(): Iterable<TemplateObject> };
  queues: Record<string, { readonly depth: number }>;
}
