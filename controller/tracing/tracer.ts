import { customKinds, isWorkflowPending, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { sha256Hex } from '../../core/digest.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { PermanentStoreError, type Store } from '../../engine/store.ts';
import type { Informer } from '../../kube/informer.ts';
import { objectKey } from '../../kube/objects.ts';
import { readStateAnnotation, ResourceClient, writeStateAnnotation } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, WorkQueue, type ReconcileResult } from '../../kube/work-queue.ts';
import { isQuarantined } from '../crashes/quarantine.ts';
import { openRunStore, type RunStoreContext } from '../storage/kubernetes-store.ts';
import { LogTailer, type BatchExporterOptions, type SpanReceiver } from './log-tailer.ts';

export interface TracingConfig {
  receiver: SpanReceiver;
  content: boolean;
}

/** On a Workflow: how much of its trace is exported, for the next leader to continue from. */
export const TRACED_ANNOTATION = 'skillwave.dev/traced';

interface ExportCursor {
  commits: number;
  /** The digest of the status when the log was read. While the status is unchanged, there is nothing new to read. */
  statusDigest: string;
}

interface TracerOptions extends BatchExporterOptions {
  content: boolean;
  /** Reads from the informer. */
  getCached(key: string): WorkflowObject | undefined;
  /** Reads from the API server. */
  fetchLatest(run: RunRef): Promise<WorkflowObject | undefined>;
  saveCursor(workflow: WorkflowObject, cursor: ExportCursor): Promise<void>;
  openStore(run: RunRef): Store;
}

/** The minimum interval between two reads of an unfinished run's log. */
const INTERVAL_MS = 3000;

type TailedRun = { tailer: LogTailer; statusDigest?: string; notBefore: number };

/**
 * Exports every run's trace while this replica leads. The logs are the queue: the tracer tails them, and saves its
 * cursor on each Workflow. Runs never wait for it, and nothing accumulates in memory while the receiver is unavailable.
 */
export class Tracer {
  readonly queue: WorkQueue;
  readonly #options: TracerOptions;
  /** The unfinished runs. */
  readonly #tailed = new Map<string, TailedRun>();

  constructor(options: TracerOptions) {
    this.#options = options;
    this.queue = new WorkQueue(options, "can't trace the run yet", 2, (key) =>
      this.#reconcile(key).catch((error: unknown) => {
        // A tailer is unusable after it has thrown.
        this.#tailed.delete(key);
        throw error;
      }),
    );
  }

  /** Called for each Workflow that is added, updated or deleted. */
  onWorkflowEvent(workflow: WorkflowObject): void {
    const key = objectKey(workflow.metadata);
    const exists = this.#options.getCached(key) !== undefined;
    if (this.#tailed.has(key) || (exists && hasUnexportedSpans(workflow))) this.queue.add(key);
    else this.queue.forget(key);
  }

  async #reconcile(key: string): Promise<ReconcileResult> {
    const workflow = this.#options.getCached(key);
    const known = this.#tailed.get(key);
    if (known && known.tailer.run.uid !== workflow?.metadata.uid) {
      await known.tailer.abandon();
      this.#tailed.delete(key);
    }
    if (!workflow || workflow.metadata.deletionTimestamp || !hasUnexportedSpans(workflow)) return RECONCILE_DONE;
    const tailed = this.#tailed.get(key) ?? (await this.#startTailing(workflow));
    if (!tailed || tailed.statusDigest === digestStatus(workflow)) return RECONCILE_DONE;
    const ms = tailed.notBefore - this.#options.clock.now();
    if (ms > 0 && !isFinalPhase(workflow.status?.phase)) return requeueAfter(ms);
    await this.#export(tailed, workflow);
    // Check again later: the run may have been deleted during the export, before there was a trace to end.
    return this.#tailed.has(key) ? requeueAfter(INTERVAL_MS) : RECONCILE_DONE;
  }

  /** Reads the cursor from the API server, because a stale one from the informer would export spans twice. */
  async #startTailing(workflow: WorkflowObject): Promise<TailedRun | undefined> {
    const run = toRunRef(workflow);
    const latest = await this.#options.fetchLatest(run);
    if (latest?.metadata.uid !== run.uid || !hasUnexportedSpans(latest)) return undefined;
    const exported = readExportCursor(latest)?.commits ?? 0;
    const tailer = new LogTailer({ ...this.#options, run, store: this.#options.openStore(run), exported });
    const tailed = { tailer, notBefore: 0 };
    this.#tailed.set(objectKey(run), tailed);
    return tailed;
  }

  async #export(tailed: TailedRun, workflow: WorkflowObject): Promise<void> {
    const { clock, logger } = this.#options;
    const { run } = tailed.tailer;
    const statusDigest = digestStatus(workflow);
    const ended = isFinalPhase(workflow.status?.phase);
    try {
      const wasMidway = tailed.tailer.isMidway;
      const { commits, spans } = await tailed.tailer.catchUp();
      // The rest of the log may have been archived meanwhile, which only a read from the start detects.
      const again = ended && wasMidway && tailed.tailer.isMidway;
      if (spans > 0 || ended)
        await this.#options.saveCursor(workflow, { commits, statusDigest: again ? '' : statusDigest });
      if (again) this.queue.add(objectKey(run));
      Object.assign(tailed, { statusDigest, notBefore: clock.now() + INTERVAL_MS });
      if (ended) this.#tailed.delete(objectKey(run));
    } catch (error) {
      if (!(error instanceof PermanentStoreError)) throw error;
      this.#tailed.delete(objectKey(run));
      logger.warn({ namespace: run.namespace, run: run.name, error: getErrorMessage(error) }, "can't trace the run");
    }
  }
}

/** True if the run's log may contain commits that are not exported yet. */
export function hasUnexportedSpans(workflow: WorkflowObject): boolean {
  return !isWorkflowPending(workflow) && readExportCursor(workflow)?.statusDigest !== digestStatus(workflow);
}

const digestStatus = ({ status }: WorkflowObject): string => sha256Hex(JSON.stringify(status ?? {})).slice(0, 12);

function readExportCursor(workflow: WorkflowObject): ExportCursor | undefined {
  const [commits = '', statusDigest = ''] = readStateAnnotation(workflow, TRACED_ANNOTATION) ?? [];
  return /^\d+$/.test(commits) ? { commits: Number(commits), statusDigest } : undefined;
}

interface TracerContext extends RunStoreContext, Omit<BatchExporterOptions, 'receiver'> {
  informers: { workflows: Informer<WorkflowObject> };
}

/** Creates a leader's tracer, which reads Workflows and logs from the cluster. */
export function createTracer(context: TracerContext, tracing: TracingConfig): Tracer {
  const { api, informers, signal } = context;
  const workflows = new ResourceClient(api, customKinds.workflows);
  return new Tracer({
    ...context,
    ...tracing,
    getCached(key) {
      const workflow = informers.workflows.get(key);
      // Reading the log of a quarantined run may crash the controller again.
      return workflow && !isQuarantined(workflow) ? workflow : undefined;
    },
    fetchLatest: ({ namespace, name }) => workflows.inNamespace(namespace).get(name, signal),
    saveCursor: (workflow, { commits, statusDigest }) =>
      writeStateAnnotation(workflows, workflow, [TRACED_ANNOTATION, commits, statusDigest], signal),
    openStore: (run) => openRunStore(context, run),
  });
}
