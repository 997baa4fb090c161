import type { Logger } from 'pino';
import { messageOf } from '../../core/input/problem.ts';
import { MiB } from '../../core/limits.ts';
import type { Commit } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import type { Driver } from '../driver/driver.ts';
import type { RunMemory } from '../driver/memory.ts';
import { openRun } from '../driver/open.ts';
import type { OpenOptions } from '../driver/open.ts';
import { Collection } from '../kubernetes/collection.ts';
import { keyOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { JobLauncher } from '../launcher/jobs.ts';
import type { Budgets } from './budgets.ts';
import { expandByTask } from './expansion.ts';
import { logEntry } from './log-lines.ts';
import { RunNotifications } from './notifications.ts';
import type { RateBooks } from './rate-books.ts';
import { rerunPlaces } from './start-rerun.ts';
import { StartTasks } from './start-tasks.ts';
import { RunStatus } from './run-status.ts';
import { RunStorage } from './run-storage.ts';
import type { Term } from './term.ts';

/** A run whose log this controller has open. */
export class ActiveRun {
  readonly launcher: JobLauncher;
  readonly storage: RunStorage;
  readonly status: RunStatus;
  readonly startTasks: StartTasks;
  readonly memory: RunMemory;
  readonly closing = new AbortController();
  /** Set by `open`. */
  driver?: Driver;
  /** The parts of a snapshot that is being written, which the log may not name yet. */
  pinning: string[] = [];
  readonly #term: Term;
  readonly #workflow: WorkflowObject;
  readonly #logger: Logger;
  readonly #notifications: RunNotifications;

  constructor(term: Term, workflow: WorkflowObject, budgets: Budgets) {
    const run = refOf(workflow);
    const { api, template, fleet, clock, signal } = term;
    this.#term = term;
    this.#workflow = workflow;
    this.#notifications = new RunNotifications(term, workflow);
    this.storage = new RunStorage(term, workflow, budgets, this.closing.signal);
    this.memory = term.memory.open(run.namespace, this.closing.signal);
    this.memory.onRoom(() => (this.driver?.isEmpty ? term.enqueue(keyOf(run)) : this.driver?.wake()));
    this.status = new RunStatus(term, this.storage);
    this.startTasks = new StartTasks(term, run.namespace, this.closing.signal, () => term.enqueue(keyOf(run)));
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
    const { clock, tasks, metrics, memory } = this.#term;
    const run = refOf(this.#workflow);
    const taskOptions = { namespace: run.namespace, signal: this.closing.signal };
    const options: OpenOptions = {
      name: run.name,
      store: this.storage.store,
      hold: this.storage.hold,
      memory: this.memory,
      launcher: this.launcher,
      clock,
      closing: this.closing,
      rates: { book: rates.borrow(run.namespace, this.closing.signal), run: run.uid },
      expand: (source) => expandByTask(this.#term, source, taskOptions, (parts) => (this.pinning = parts)),
      offload: (evaluation) => tasks.run('evaluate', evaluation, taskOptions),
      reruns: rerunPlaces(this.#term, run.namespace, this.storage),
      onFault: (error, failures) => {
        this.#logger.warn({ error: messageOf(error) }, "can't use the run's store yet");
        if (this.storage.faulted(error, failures)) this.closing.abort(error);
      },
      observer: {
        committed: (state, commit) => this.#committed(state, commit),
        refused: (reason) => metrics.refused(reason),
        progressed: (step, activity) => this.#logger.debug({ step, activity }, 'progress'),
      },
    };
    // A log is read whole. A short one waits for no other, so that long ones can't tie up every reconcile.
    const { bytes = 0 } = this.#workflow.status?.storage ?? {};
    const withRoom = memory.reads.for(run.namespace);
    this.driver = await withRoom(bytes > MiB ? bytes : 0, this.closing.signal, async () => {
      await this.#notifications.catchUp(this.storage.store, this.closing.signal);
      return openRun(options);
    });
    rates.settle(run);
    this.storage.attach(this.driver);
    return this.driver;
  }

  /** No fence guards a deletion, so a worker that this controller has not heard of is left alone: it is a successor's. */
  keeps(worker: number): boolean {
    return worker > this.status.workersLaunched || this.launcher.wants(worker);
  }

  #committed(run: Run, commit: Commit): void {
    const { metrics, enqueue } = this.#term;
    if (this.status.committed(run)) enqueue(keyOf(this.#workflow.metadata));
    this.storage.committed(run, commit);
    metrics.committed(this.#workflow.metadata.namespace, run, commit);
    for (const entry of commit.entries) logEntry(this.#logger, entry);
    this.#notifications.committed(run, commit);
  }
}
