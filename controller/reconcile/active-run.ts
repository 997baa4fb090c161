import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';

import { messageOf } from '../../core/input/problem.ts';
import type { Commit } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import { hasEnded, summarize } from '../../core/run/summary.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import type { Driver } from '../driver/driver.ts';
import { expansionOf, openRun } from '../driver/open.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import { JobLauncher } from '../launcher/jobs.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { Herald } from '../notify/herald.ts';
import { noticeOf } from './events-of.ts';
import type { RateBooks } from './rate-books.ts';
import { StatusWriter } from './status-writer.ts';
import { statusOf } from './status.ts';
import type { Term } from './term.ts';

/** About 6 s of them. Then, or at once on a refusal, the run is set aside, so that it ties up no reconcile. */
const FAULTS_IN_A_ROW = 8;

/** A run whose log this controller has open. */
export class ActiveRun {
  readonly launcher: JobLauncher;
  readonly statusWriter: StatusWriter;
  readonly closing = new AbortController();
  /** Set by `open`. */
  driver?: Driver;
  summary?: RunSummary;
  /** The parts of a snapshot that is being written, which the log may not name yet. */
  pinning: string[] = [];
  readonly #term: Term;
  readonly #workflow: WorkflowObject;
  readonly #logger: Logger;
  readonly #herald: Herald;
  #status?: WorkflowStatus;
  #workersLaunched = 0;

  constructor(term: Term, workflow: WorkflowObject) {
    const run = refOf(workflow);
    const { api, template, fleet, clock, signal } = term;
    this.#term = term;
    this.#workflow = workflow;
    this.#herald = new Herald(term, workflow);
    this.statusWriter = new StatusWriter(term);
    this.#logger = term.logger.child({ namespace: run.namespace, run: run.name });
    this.launcher = new JobLauncher({
      run,
      template,
      jobs: new Collection(api, kinds.jobs, run.namespace),
      fleet,
      clock,
      signal: this.closing.signal,
      onFault: (error) => this.#logger.warn({ error: messageOf(error) }, "can't create or delete a Job yet"),
    });
    signal.addEventListener('abort', () => this.closing.abort(signal.reason), { signal: this.closing.signal });
    this.closing.signal.addEventListener('abort', () => term.enqueue(keyOf(run)));
  }

  async open(rates: RateBooks): Promise<Driver> {
    const { api, clock, snapshots, metrics } = this.#term;
    const run = refOf(this.#workflow);
    this.driver = await openRun({
      name: run.name,
      store: kubernetesStore(api, run),
      launcher: this.launcher,
      clock,
      closing: this.closing,
      rates: { book: rates.borrow(run.namespace, this.closing.signal), run: run.uid },
      expand: (source) =>
        expansionOf(source, {
          open: (pin, parts) => snapshots.open(run.namespace, pin, parts),
          write: (snapshot) => {
            this.pinning = snapshot.pin.parts;
            return snapshots.write(run.namespace, snapshot);
          },
        }),
      onFault: (error, failures) => {
        this.#logger.warn({ error: messageOf(error) }, "can't reach the run's log yet");
        if (failures >= FAULTS_IN_A_ROW || hasStatus(error, 403)) this.closing.abort(error);
      },
      observer: {
        committed: (state, commit) => this.#committed(state, commit),
        refused: (reason) => metrics.refused(reason),
        progressed: (step, activity) => this.#logger.debug({ step, activity }, 'progress'),
      },
    });
    rates.settle(run);
    return this.driver;
  }

  /** The status that the log calls for. It is worked out again only after a commit. */
  async status(driver: Driver): Promise<WorkflowStatus> {
    return (
      this.#status ??
      driver.read((run) => {
        const summary = summarize(run);
        if (this.summary) this.#term.metrics.summarized(this.#workflow.metadata.namespace, this.summary, summary);
        this.summary = summary;
        this.#workersLaunched = run.workersLaunched;
        return (this.#status = statusOf(run, summary, this.#term.statusOutput));
      })
    );
  }

  /** No fence guards a deletion, so a worker that this controller has not heard of is left alone: it is a successor's. */
  keeps(worker: number): boolean {
    return worker > this.#workersLaunched || this.launcher.wants(worker);
  }

  /** Whether the run has ended and the Workflow says so, so that there is nothing left to keep in memory. */
  isShownBy({ status }: WorkflowObject): boolean {
    return hasEnded(this.#status?.phase) && isDeepStrictEqual(status, this.#status);
  }

  #committed(run: Run, commit: Commit): void {
    const { metrics, enqueue } = this.#term;
    this.#status = undefined;
    metrics.committed(this.#workflow.metadata.namespace, run, commit);
    for (const entry of commit.entries) {
      const where = 'attempt' in entry ? { step: entry.step, attempt: entry.attempt } : {};
      const notice = noticeOf(entry);
      this.#logger[entry.kind === 'Checkpointed' ? 'debug' : 'info'](
        { ...where, reason: notice?.reason, detail: notice?.message },
        entry.kind,
      );
    }
    this.#herald.committed(run, commit);
    enqueue(keyOf(this.#workflow.metadata));
  }
}
