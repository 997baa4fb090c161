import { isDeepStrictEqual } from 'node:util';
import { lengthOf } from '../driver/memory.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { done } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import type { Term } from './term.ts';

const SHORTEST_PAUSE_MS = 500;
/** Twenty times what a listed step adds to a write. */
const PAUSE_MS_A_STEP = 5;
const SPEC_CHARS_A_MS = 50;

/**
 * For each status the API server checks the whole Workflow, and etcd stores it all again. With one pause for every
 * size, both costs would grow with the square of a run's steps.
 */
export function pauseAfterWrite({ spec, statusPauseMs }: Pick<WorkflowObject, 'spec' | 'statusPauseMs'>): number {
  if (statusPauseMs !== undefined) return statusPauseMs;
  const { steps } = { ...(spec as { steps?: unknown }) };
  const listed = Array.isArray(steps) ? steps.length : 0;
  return Math.max(SHORTEST_PAUSE_MS, listed * PAUSE_MS_A_STEP, lengthOf(spec) / SPEC_CHARS_A_MS);
}

/** Writes one Workflow's status: only where it differs and, within a phase, with a pause between two writes. */
export class StatusWriter {
  readonly #term: Term;
  /** The last status written, and the version of the Workflow that it was written over. */
  #written?: { status: WorkflowStatus; over: string; nextAt: number };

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
    const wait = (this.#written?.nextAt ?? 0) - clock.now();
    if (wait > 0 && !urgent && this.#written?.status.phase === status.phase) return { kind: 'later', ms: wait };
    await new Collection(api, kinds.workflows, namespace).setStatus(workflow, status, signal);
    this.#written = { status, over: resourceVersion, nextAt: clock.now() + pauseAfterWrite(workflow) };
    return done;
  }
}
