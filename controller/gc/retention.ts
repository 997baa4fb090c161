import { customKinds, toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { ControllerMemory } from '../../engine/driver/memory.ts';
import { archiveLog, pruneLog } from '../../engine/log/expire.ts';
import { LogReader, PRUNE_AFTER_MS } from '../../engine/log/log.ts';
import { NewerFormatError } from '../../engine/log/record.ts';
import { PermanentStoreError } from '../../engine/store.ts';
import { objectKey } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, WorkQueue, type ReconcileResult } from '../../kube/work-queue.ts';
import type { ActivityTracker } from '../crashes/activity.ts';
import { isQuarantined } from '../crashes/quarantine.ts';
import { hasUnsentNotifications, type NotifierContext } from '../notify/notifier.ts';
import { createKubernetesStore, openRunStore } from '../storage/kubernetes-store.ts';
import { S3Error } from '../storage/s3-bucket.ts';
import { hasUnexportedSpans, type TracingConfig } from '../tracing/tracer.ts';
import type { GcContext } from './garbage-collector.ts';

interface RetentionContext extends GcContext, NotifierContext {
  memory: ControllerMemory;
  activity?: ActivityTracker;
  tracing?: TracingConfig;
}

/** How long to wait before retrying a log that can't be archived. */
const DAMAGED_RETRY_MS = 3_600_000;
const OUTAGE_RETRY_MS = 300_000;
/** Traces and webhook messages are read from the log, so deletion waits for them, for at most this long. */
const TRACE_GRACE_MS = 60_000;

/** Deletes finished runs after their TTL, and expires the checkpoints of succeeded runs. One timer serves all runs. */
export class RetentionController {
  readonly #context: RetentionContext;
  readonly #deletions: WorkQueue;
  readonly #expiries: WorkQueue;
  /** For each run being expired: whether its archive is written, and when its next stage is due. */
  readonly #expiring = new Map<string, { uid: string; archived: boolean; notBefore: number }>();
  /** The UIDs of runs that a newer release wrote. */
  readonly #newer = new Set<string>();
  #wake?: { at: number; cancel: () => void };

  constructor(context: RetentionContext) {
    this.#context = context;
    this.#deletions = new WorkQueue(context, "can't delete the run yet", 4, (key) => this.#delete(key));
    this.#expiries = new WorkQueue(context, "can't expire the run's checkpoints yet", 1, (key) => this.#expire(key));
    for (const each of [this.#deletions, this.#expiries]) each.start();
    context.signal.addEventListener('abort', () => this.#wake?.cancel());
  }

  /** Schedules the deletion and the checkpoint expiry that the Workflow's status calls for. */
  schedule(workflow: WorkflowObject): void {
    if (isQuarantined(workflow)) return;
    this.#addAt(this.#deletions, workflow, getDeletionTime(workflow));
    this.#addAt(this.#expiries, workflow, this.#getExpiryTime(workflow));
  }

  #addAt(queue: WorkQueue, { metadata }: WorkflowObject, at: number): void {
    const { clock, signal } = this.#context;
    if (at <= clock.now()) return queue.add(objectKey(metadata));
    const isEarliest = at < (this.#wake?.at ?? Infinity);
    if (!isEarliest || signal.aborted) return;
    this.#wake?.cancel();
    this.#wake = { at, cancel: clock.after(at - clock.now(), () => this.#scheduleAll()) };
  }

  #scheduleAll(): void {
    this.#wake = undefined;
    for (const workflow of this.#context.informers.workflows.list()) this.schedule(workflow);
  }

  #getExpiryTime({ status }: WorkflowObject): number {
    if (status?.phase !== 'Succeeded' || !status.completionTime || status.storage?.checkpointsExpired) return Infinity;
    return Date.parse(status.completionTime) + this.#context.storage.checkpointRetentionMs;
  }

  /** A concurrent Retry is safe: first it is a pending command, and then it changes the resourceVersion. */
  async #delete(key: string): Promise<ReconcileResult> {
    const { api, informers, clock, signal, logger } = this.#context;
    const workflow = informers.workflows.get(key);
    const hasPendingCommand = informers.commands.byIndex(key).some(({ status }) => !status);
    if (!workflow || getDeletionTime(workflow) > clock.now() || hasPendingCommand) return RECONCILE_DONE;
    const grace = getDeletionTime(workflow) + TRACE_GRACE_MS - clock.now();
    const isUnexported =
      (this.#context.tracing && hasUnexportedSpans(workflow)) || hasUnsentNotifications(this.#context, workflow);
    if (grace > 0 && isUnexported) return requeueAfter(Math.min(grace, 1000));
    if (await this.#isNewer(workflow)) return RECONCILE_DONE;
    const { namespace, name } = workflow.metadata;
    // If the Workflow has changed, the informer delivers it again.
    const deleted = await new ResourceClient(api, customKinds.workflows, namespace).deleteIfUnchanged(workflow, signal);
    if (deleted) logger.info({ namespace, run: name }, 'deleted the run after its ttlSecondsAfterFinished');
    return RECONCILE_DONE;
  }

  /** Every stage is idempotent, so a new leader starts from the first. */
  async #expire(key: string): Promise<ReconcileResult> {
    const { informers, clock, signal, logger } = this.#context;
    const workflow = informers.workflows.get(key);
    if (this.#expiring.get(key)?.uid !== workflow?.metadata.uid) this.#expiring.delete(key);
    if (!workflow || this.#getExpiryTime(workflow) > clock.now()) {
      this.#expiring.delete(key);
      return RECONCILE_DONE;
    }
    const { archived = false, notBefore = 0 } = this.#expiring.get(key) ?? {};
    if (notBefore > clock.now()) return requeueAfter(notBefore - clock.now());
    const run = toRunRef(workflow);
    const store = openRunStore(this.#context, run);
    const fields = { namespace: run.namespace, run: run.name };
    const pause = (ms: number, nowArchived: boolean): ReconcileResult => {
      this.#expiring.set(key, { uid: run.uid, archived: nowArchived, notBefore: clock.now() + ms });
      return requeueAfter(ms);
    };
    try {
      if (!archived)
        return (await archiveLog(store, signal)) ? pause(PRUNE_AFTER_MS, true) : pause(DAMAGED_RETRY_MS, false);
      await pruneLog(store, signal);
    } catch (error) {
      if (!(error instanceof PermanentStoreError || error instanceof S3Error)) throw error;
      this.#reportIfNewer(workflow, error);
      logger.warn({ ...fields, error: getErrorMessage(error) }, "can't expire checkpoints");
      return pause(error instanceof S3Error ? OUTAGE_RETRY_MS : DAMAGED_RETRY_MS, archived);
    }
    await this.#markExpired(workflow);
    logger.info(fields, 'checkpoints expired');
    // By then the informer has the new status, and the entry is dropped.
    return pause(PRUNE_AFTER_MS, true);
  }

  /** A newer release may need to do more before it deletes a run, so this release never deletes such runs. */
  async #isNewer(workflow: WorkflowObject): Promise<boolean> {
    const { memory, signal } = this.#context;
    if (this.#newer.has(workflow.metadata.uid)) return true;
    const read = (): Promise<unknown> =>
      new LogReader(openRunStore(this.#context, toRunRef(workflow)), signal).readNew();
    try {
      await memory.reads.for(workflow.metadata.namespace)(workflow.status?.storage?.bytes ?? 0, signal, read);
      return false;
    } catch (error) {
      if (!(error instanceof PermanentStoreError)) throw error;
      return this.#reportIfNewer(workflow, error);
    }
  }

  #reportIfNewer(workflow: WorkflowObject, error: Error): boolean {
    if (!(error instanceof NewerFormatError)) return false;
    const event = { type: 'Warning', reason: 'NewerRelease', message: error.message } as const;
    if (!this.#newer.has(workflow.metadata.uid)) this.#context.events.post(customKinds.workflows, workflow, event);
    this.#newer.add(workflow.metadata.uid);
    return true;
  }

  async #markExpired(workflow: WorkflowObject): Promise<void> {
    const { api, signal } = this.#context;
    const run = toRunRef(workflow);
    const storage = { ...workflow.status?.storage, bytes: 0, checkpointsExpired: true };
    const meter = { setBytes: (bytes: number) => void (storage.bytes = bytes), admit(): void {} };
    await createKubernetesStore(api, run, { meter }).list(signal);
    const workflows = new ResourceClient(api, customKinds.workflows, run.namespace);
    await workflows.setStatus(workflow, { ...workflow.status, storage }, signal);
  }
}

function getDeletionTime({ metadata, status }: WorkflowObject): number {
  const time = isFinalPhase(status?.phase) && !metadata.deletionTimestamp ? status?.storage?.deleteAfter : undefined;
  return time === undefined ? Infinity : Date.parse(time);
}
