import { setMaxListeners } from 'node:events';
import type { Level, Logger } from 'pino';
import { toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { MiB } from '../../core/limits.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Commit, RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { finishExpansion, listPartsToExpand } from '../../engine/derive/expand.ts';
import { openRun, type OpenRunOptions, type RunDriver } from '../../engine/driver/driver.ts';
import type { RunMemory } from '../../engine/driver/memory.ts';
import { builtinKinds, objectKey } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { JobLauncher } from '../jobs/launcher.ts';
import { toKubeEvent } from '../notify/events.ts';
import { DurableNotifier } from '../notify/notifier.ts';
import type { StorageQuota } from '../storage/quota.ts';
import type { LeaderContext } from './context.ts';
import type { NamespaceRateLimiters } from './rate-limiters.ts';
import { buildRerunSources } from './rerun.ts';
import { RunStorage } from './run-storage.ts';
import { StartTasks } from './start-tasks.ts';
import { RunStatusUpdater } from './status.ts';

/** A run whose log this controller has open: its driver, Job launcher, storage and status. */
export class ActiveRun {
  readonly launcher: JobLauncher;
  readonly storage: RunStorage;
  readonly status: RunStatusUpdater;
  readonly startTasks: StartTasks;
  readonly memory: RunMemory;
  readonly closing = new AbortController();
  /** Set by `open`. */
  driver?: RunDriver;
  /** The parts of a snapshot that is being written, which the log may not reference yet. */
  pendingParts: string[] = [];
  readonly #context: LeaderContext;
  readonly #workflow: WorkflowObject;
  readonly #logger: Logger;
  readonly #notifier: DurableNotifier;

  constructor(context: LeaderContext, workflow: WorkflowObject, storageQuota: StorageQuota) {
    const run = toRunRef(workflow);
    const { api, template, jobInformers, clock, signal } = context;
    const { createLauncher = (options): JobLauncher => new JobLauncher(options) } = context;
    // Each failed `open` adds a listener.
    setMaxListeners(0, this.closing.signal);
    const requeue = (): void => context.enqueue(objectKey(run));
    this.#context = context;
    this.#workflow = workflow;
    this.#notifier = new DurableNotifier(context, workflow);
    this.storage = new RunStorage(context, workflow, storageQuota, this.closing.signal);
    this.memory = context.memory.open(run.namespace, this.closing.signal);
    this.memory.onMemoryFreed(() => (this.driver?.isEmpty ? requeue() : this.driver?.wake()));
    this.status = new RunStatusUpdater(context, this.storage);
    this.startTasks = new StartTasks(context, run.namespace, this.closing.signal, requeue);
    this.#logger = context.logger.child({ namespace: run.namespace, run: run.name });
    this.launcher = createLauncher({
      run,
      template,
      jobs: new ResourceClient(api, builtinKinds.jobs, run.namespace),
      jobInformers,
      clock,
      signal: this.closing.signal,
      onError: (error) => this.#logger.warn({ error: getErrorMessage(error) }, "can't create or delete a Job yet"),
    });
    signal.addEventListener('abort', () => this.closing.abort(signal.reason), { signal: this.closing.signal });
    this.closing.signal.addEventListener('abort', requeue);
  }

  /** Reads the log and starts the driver. For a run that has already started, this fences the previous leader. */
  async open(rateLimiters: NamespaceRateLimiters): Promise<RunDriver> {
    const { clock, tasks, snapshots, metrics, memory } = this.#context;
    const run = toRunRef(this.#workflow);
    const taskOptions = { namespace: run.namespace, signal: this.closing.signal };
    const options: OpenRunOptions = {
      name: run.name,
      store: this.storage.store,
      schedulingPause: this.storage.hold,
      memory: this.memory,
      launcher: this.launcher,
      clock,
      closing: this.closing,
      rates: { limiter: rateLimiters.acquire(run.namespace, this.closing.signal), run: run.uid },
      // The steps that follow from a plan or from a workspace's skills are computed in a task process.
      expand: async (source) => {
        const parts = await snapshots.fetch(run.namespace, listPartsToExpand(source));
        return finishExpansion(source, tasks.run('expand', { source, parts }, taskOptions), (snapshot) => {
          this.pendingParts = snapshot.pin.parts;
          return snapshots.write(run.namespace, snapshot);
        });
      },
      offload: (evaluation) => tasks.run('evaluate', evaluation, taskOptions),
      reruns: buildRerunSources(this.#context, run.namespace, this.storage),
      onRetry: (error, failures) => {
        this.#logger.warn({ error: getErrorMessage(error) }, "can't use the run's store yet");
        if (this.storage.shouldClose(error, failures)) this.closing.abort(error);
      },
      observer: {
        committed: (state, commit) => this.#onCommit(state, commit),
        refused: (reason) => metrics.refused(reason),
        progressed: (step, activity) => this.#logger.debug({ step, activity }, 'progress'),
      },
    };
    // A log is read in full. Small logs bypass the memory budget, so that large ones can't block every reconcile.
    const { bytes = 0 } = this.#workflow.status?.storage ?? {};
    const withBudget = memory.reads.for(run.namespace);
    this.driver = await withBudget(bytes > MiB ? bytes : 0, this.closing.signal, async () => {
      await this.#notifier.catchUp(this.storage.store, this.closing.signal);
      return openRun(options);
    });
    rateLimiters.markReplayed(run);
    this.storage.attach(this.driver);
    return this.driver;
  }

  /** Deletions are not fenced, so the Job of an unknown worker is kept: it belongs to a newer leader. */
  keepsJob(worker: number): boolean {
    return worker > this.status.workersLaunched || this.launcher.manages(worker);
  }

  #onCommit(run: Run, commit: Commit): void {
    const { metrics, enqueue } = this.#context;
    if (this.status.committed(run)) enqueue(objectKey(this.#workflow.metadata));
    this.storage.committed(run, commit);
    metrics.committed(this.#workflow.metadata.namespace, run, commit);
    for (const event of commit.events) logRunEvent(this.#logger, event);
    this.#notifier.committed(run, commit);
  }
}

/** Per-turn and preparatory events. */
const DEBUG_EVENTS: RunEvent['kind'][] = ['Checkpointed', 'ModelCallReserved', 'ConditionMet', 'WorkerRequested'];

function getLogLevel(event: RunEvent): Level {
  if (DEBUG_EVENTS.includes(event.kind)) return 'debug';
  if (event.kind === 'WorkerReleased') return event.lost ? 'info' : 'debug';
  if (event.kind === 'AttemptUpdated') return event.problem ? 'warn' : 'debug';
  if (event.kind === 'SchedulingPaused' || event.kind === 'StartBlocked') return event.cause ? 'warn' : 'info';
  return event.kind === 'Failed' ? 'warn' : 'info';
}

/** Logs one line for a committed event. Attempt 0, which belongs to a fan or an approval, is omitted. */
function logRunEvent(logger: Logger, event: RunEvent): void {
  const level = getLogLevel(event);
  if (!logger.isLevelEnabled(level)) return;
  const { step, attempt, worker, action } = event as Partial<Record<string, unknown>>;
  const cause = toKubeEvent(event) ?? ('cause' in event ? event.cause : undefined);
  const fields = { step, attempt: attempt || undefined, worker, action, reason: cause?.reason, detail: cause?.message };
  logger[level](fields, event.kind);
}
