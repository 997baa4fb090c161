import { isDeepStrictEqual } from 'node:util';
import type { Run } from '../../core/run/run.ts';
import { hasEnded, standingOf, summarize } from '../../core/run/summary.ts';
import type { RunPhase, RunSummary } from '../../core/run/summary.ts';
import type { Driver } from '../driver/driver.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import { deleteAfterOf } from './retention.ts';
import type { RunStorage } from './run-storage.ts';
import { StatusWriter } from './status-writer.ts';
import { statusOf } from './status.ts';
import type { Term } from './term.ts';

/** The writer's own pace. */
const INTERVAL_MS = 500;

/** An open run's status. Working it out costs as much as the run has steps, so that is done only for a write. */
export class RunStatus {
  readonly writer: StatusWriter;
  /** As last worked out, which may be half a second ago. */
  summary?: RunSummary;
  heldSince?: number;
  parts?: string[];
  workersLaunched = 0;
  readonly #term: Term;
  readonly #storage: RunStorage;
  /** Absent where the log has gone on since. */
  #fresh?: { status: WorkflowStatus; deleteAfter?: string };
  #phase?: RunPhase;
  #dueAt = 0;

  constructor(term: Term, storage: RunStorage) {
    this.#term = term;
    this.#storage = storage;
    this.writer = new StatusWriter(term);
  }

  /** Whether `show` is to be called. It need not be where an earlier commit's status still waits for its time. */
  committed(run: Run): boolean {
    const { phase } = standingOf(run);
    const isNews = this.#fresh !== undefined || phase !== this.#phase;
    [this.#fresh, this.#phase] = [undefined, phase];
    return isNews;
  }

  /** Writes the status that the log calls for: at once where it is urgent or the phase is new, and else when it is due. */
  async show(driver: Driver, workflow: WorkflowObject, urgent: boolean): Promise<Outcome> {
    const { clock } = this.#term;
    const stale = !this.#fresh;
    const ms = this.#dueAt - clock.now();
    if (stale && ms > 0 && !urgent && this.#phase === this.summary?.phase) return { kind: 'later', ms };
    const { status, deleteAfter } =
      this.#fresh ?? (await driver.read((run) => (this.#fresh = this.#workOut(run, workflow))));
    const outcome = await this.writer.write(
      workflow,
      { ...status, storage: this.#storage.statusOf(deleteAfter) },
      urgent,
    );
    if (stale) this.#dueAt = clock.now() + INTERVAL_MS;
    return outcome;
  }

  /** Whether the run has ended and the Workflow says so, so that there is nothing left to keep in memory. */
  isFinalIn(workflow: WorkflowObject): boolean {
    const { status, deleteAfter } = this.#fresh ?? {};
    if (!hasEnded(status?.phase)) return false;
    return isDeepStrictEqual(workflow.status, { ...status, storage: this.#storage.statusOf(deleteAfter) });
  }

  #workOut(run: Run, workflow: WorkflowObject): { status: WorkflowStatus; deleteAfter?: string } {
    const { statusOutput } = this.#term;
    const summary = summarize(run);
    this.heldSince = run.held && run.heldSince;
    this.summary = summary;
    this.parts = run.pin?.parts;
    this.workersLaunched = run.workersLaunched;
    return { status: statusOf(run, summary, statusOutput), deleteAfter: deleteAfterOf(run, workflow) };
  }
}
