import { isDeepStrictEqual } from 'node:util';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { done } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import type { Term } from './term.ts';

const INTERVAL_MS = 500;

/** Writes one Workflow's status: only where it differs, and within a phase at most twice a second. */
export class StatusWriter {
  readonly #term: Term;
  /** The last status written, and the version of the Workflow that it was written over. */
  #written?: { status: WorkflowStatus; over: string; at: number };

  constructor(term: Term) {
    this.#term = term;
  }

  /** What the API server has, also where the watch has not brought the last write yet. */
  shown({ metadata, status }: WorkflowObject): WorkflowStatus | undefined {
    return this.#written?.over === metadata.resourceVersion ? this.#written.status : status;
  }

  async write(workflow: WorkflowObject, status: WorkflowStatus, urgent = false): Promise<Outcome> {
    const { api, clock, signal } = this.#term;
    const { namespace, resourceVersion } = workflow.metadata;
    if (isDeepStrictEqual(this.shown(workflow), status)) return done;
    const wait = (this.#written?.at ?? 0) + INTERVAL_MS - clock.now();
    if (wait > 0 && !urgent && this.#written?.status.phase === status.phase) return { kind: 'later', ms: wait };
    await new Collection(api, kinds.workflows, namespace).setStatus(workflow, status, signal);
    this.#written = { status, over: resourceVersion, at: clock.now() };
    return done;
  }
}
