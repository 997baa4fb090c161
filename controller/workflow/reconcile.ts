import {
  customKinds,
  isWorkflowPending,
  toRunRef,
  type RunCommandObject,
  type WorkflowObject,
} from '../../core/api/crds/kinds.ts';
import type { Reason } from '../../core/api/reasons.ts';
import { backoff } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Cause } from '../../core/run/report.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import { FencedError } from '../../engine/log/log.ts';
import { NewerFormatError } from '../../engine/log/record.ts';
import { PermanentStoreError } from '../../engine/store.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { objectKey } from '../../kube/objects.ts';
import { RECONCILE_DONE, requeueAfter, type ReconcileResult } from '../../kube/work-queue.ts';
import { Quarantine } from '../crashes/quarantine.ts';
import { deleteRunJobs, GarbageCollector } from '../gc/garbage-collector.ts';
import { RetentionController } from '../gc/retention.ts';
import type { MetricsSource } from '../metrics/gauges.ts';
import { hasUnsentNotifications } from '../notify/notifier.ts';
import { StorageQuota } from '../storage/quota.ts';
import { ActiveRun } from './active-run.ts';
import {
  applyRunCommands,
  listPendingCommands,
  refuseOrphanCommand,
  refuseUnstartedCommand,
  writeCommandStatus,
} from './commands.ts';
import type { LeaderContext } from './context.ts';
import { NamespaceRateLimiters } from './rate-limiters.ts';
import { fetchFullWorkflow } from './spec-cache.ts';
import { prepareFirstEvent, RESOLVING } from './start.ts';
import { buildPendingStatus, StatusWriter } from './status.ts';

/** In-memory state of a Workflow, kept until its status says that it has ended. */
interface TrackedRun {
  run: RunRef;
  active?: ActiveRun;
  /** The snapshot parts that the run has pinned. The status may not list them yet. */
  parts?: string[];
  /** The run is not reopened before this time. */
  backoffUntil?: number;
  /** How many times the run has backed off for a permanent error. */
  failures: number;
  /** The reason of the last Event that explained why the run is not open. */
  warnedReason?: Reason;
  /** The UID of the Retry that lifted the quarantine. The informer may not show its status yet. */
  retriedBy?: string;
}

const PENDING_RETRY_MS = 30_000;
const MAX_BACKOFF_MS = 300_000;
/** Longer than a leader takes to notice that it has lost the Lease. */
const MIN_BACKOFF_MS = 3000;
const DEFERRED_MS = 500;

/**
 * Keeps a driver open for each unfinished Workflow, and keeps its status, commands and Jobs in sync with the run's log.
 */
export class WorkflowReconciler implements MetricsSource {
  readonly #context: LeaderContext;
  readonly #tracked = new Map<string, TrackedRun>();
  readonly #rateLimiters: NamespaceRateLimiters;
  readonly #storageQuota: StorageQuota;
  readonly #garbageCollector: GarbageCollector;
  readonly #retention: RetentionController;
  readonly #quarantine: Quarantine;

  constructor(context: LeaderContext) {
    this.#context = context;
    this.#rateLimiters = new NamespaceRateLimiters(context.clock, context.signal);
    this.#storageQuota = new StorageQuota({
      ...context,
      workflows: () => context.informers.workflows.list(),
      snapshotBytes: () => context.snapshots.bytesByNamespace,
      onHoldChange: () => this.#onStorageHoldChange(),
    });
    this.#garbageCollector = new GarbageCollector(context, this.#storageQuota);
    this.#retention = new RetentionController(context);
    this.#quarantine = new Quarantine(context);
    context.snapshots.onChange = () => this.#storageQuota.recountSoon();
  }

  /** Call this once the informers have synced, and before any reconcile. */
  async start(): Promise<void> {
    const { informers: mirrors, snapshots } = this.#context;
    const namespaces = new Set([...mirrors.workflows.list()].map(({ metadata }) => metadata.namespace));
    await Promise.all([snapshots.measure(namespaces), this.#quarantine.start()]);
    this.#storageQuota.recount();
    this.#rateLimiters.takeOver(mirrors.workflows.list());
    this.#garbageCollector.start();
  }

  /** After a crash, opens each run that may have caused it in isolation. Other runs wait until this resolves. */
  isolateCrashSuspects(): Promise<void> {
    return this.#quarantine.isolateSuspects((key) => {
      const tracked = this.#tracked.get(key);
      if (tracked) this.#closeRun(tracked);
    });
  }

  async reconcile(key: string): Promise<ReconcileResult> {
    const context = this.#context;
    // A deposed leader that starts or retries a run is not fenced, and its count of model calls would be stale.
    if (context.holdsLease?.() === false) return requeueAfter(DEFERRED_MS);
    const found = context.informers.workflows.get(key);
    const workflow = found?.metadata.deletionTimestamp ? undefined : found;
    this.#forgetIfGone(key, workflow);

    const commands: RunCommandObject[] = [];
    for (const command of listPendingCommands(context, key)) {
      if (command.metadata.uid === this.#tracked.get(key)?.retriedBy) continue;
      if (command.spec.runUid === workflow?.metadata.uid) commands.push(command);
      else await refuseOrphanCommand(context, command);
    }
    if (!workflow) return RECONCILE_DONE;
    if (this.#quarantine.defers(workflow)) return requeueAfter(DEFERRED_MS);

    const tracked = this.#tracked.get(key) ?? { run: toRunRef(workflow), failures: 0 };
    this.#tracked.set(key, tracked);
    const crashed = this.#quarantine.getCause(workflow);
    if (crashed) return this.#reconcileQuarantined(tracked, workflow, commands, crashed);
    const closed = tracked.active?.closing.signal;
    if (closed?.aborted) return this.#backOff(tracked, workflow, closed.reason);
    if (
      !tracked.active &&
      isFinalPhase(workflow.status?.phase) &&
      commands.length === 0 &&
      !this.#rateLimiters.needsReplay(tracked.run) &&
      (context.queuedNotifications.has(tracked.run.uid) || !hasUnsentNotifications(context, workflow))
    ) {
      this.#tracked.delete(key);
      if (!hasUnsentNotifications(context, workflow)) context.queuedNotifications.delete(tracked.run.uid);
      this.#retention.schedule(workflow);
      await deleteRunJobs(context, tracked.run);
      return RECONCILE_DONE;
    }
    const pause = (tracked.backoffUntil ?? 0) - context.clock.now();
    if (pause > 0) return requeueAfter(pause);
    try {
      const carry = (): Promise<ReconcileResult> => this.#reconcileRun(tracked, workflow, commands);
      return await (context.activity?.track(tracked.run.uid, carry) ?? carry());
    } catch (error) {
      const signal = tracked.active?.closing.signal;
      if (!(error instanceof PermanentStoreError || signal?.aborted) || context.signal.aborted) throw error;
      return this.#backOff(tracked, workflow, signal?.reason ?? error);
    }
  }

  /** Called for each Workflow that is added, updated or deleted. */
  onWorkflowEvent(workflow: WorkflowObject): void {
    const key = objectKey(workflow.metadata);
    const { uid } = workflow.metadata;
    // A tracked run is removed by its reconcile, which closes the log first.
    const gone =
      this.#context.informers.workflows.get(key)?.metadata.uid !== uid || workflow.metadata.deletionTimestamp;
    if (gone && this.#tracked.get(key)?.run.uid !== uid)
      this.#remove(toRunRef(workflow), workflow.status?.storage?.bytes);
    this.#storageQuota.recountSoon();
    this.#context.enqueue(key);
  }

  /**
   * Returns the driver of an open run, or `undefined` for a run that has ended. Throws for any other run, even one that
   * the informer lacks: the informer may lag, and a deleted run's pods are deleted anyway.
   */
  getDriver(run: RunRef): RunDriver | undefined {
    const tracked = this.#tracked.get(objectKey(run));
    if (tracked?.run.uid === run.uid && tracked.active?.driver) return tracked.active.driver;
    const workflow = this.#context.informers.workflows.get(objectKey(run));
    const ended = workflow?.metadata.uid === run.uid && isFinalPhase(workflow.status?.phase);
    if (ended && listPendingCommands(this.#context, objectKey(run)).length === 0) return undefined;
    throw new Error('the run is not open yet');
  }

  /**
   * Lists the snapshot parts that a namespace's runs have pinned. Returns `undefined` while any run's log is unread.
   */
  listPinnedParts(namespace: string): string[] | undefined {
    const named = this.#context.informers.workflows.byIndex(namespace).map(({ metadata, status }) => {
      const tracked = this.#tracked.get(objectKey(metadata));
      const own =
        tracked?.run.uid === metadata.uid ? tracked.parts?.concat(tracked.active?.pendingParts ?? []) : undefined;
      return own ?? (isFinalPhase(status?.phase) ? (status?.catalog?.parts ?? []) : undefined);
    });
    return named.every((parts) => parts !== undefined) ? named.flat() : undefined;
  }

  *listPhases(): ReturnType<MetricsSource['listPhases']> {
    for (const { metadata, status } of this.#context.informers.workflows.list()) {
      yield { namespace: metadata.namespace, phase: status?.phase ?? 'Pending' };
    }
  }

  *listActiveRuns(): ReturnType<MetricsSource['listActiveRuns']> {
    for (const { run, active } of this.#tracked.values()) {
      const summary = active?.status.summary;
      if (summary && !isFinalPhase(summary.phase)) yield { ...run, summary, heldSince: active.status.heldSince };
    }
  }

  getStorageUsage(): ReturnType<MetricsSource['getStorageUsage']> {
    return {
      bytes: this.#storageQuota.bytes,
      budget: this.#context.storage.installBytes,
      namespaces: this.#storageQuota.namespaces(),
    };
  }

  async #reconcileRun(
    tracked: TrackedRun,
    workflow: WorkflowObject,
    commands: RunCommandObject[],
  ): Promise<ReconcileResult> {
    const active = (tracked.active ??= new ActiveRun(this.#context, workflow, this.#storageQuota));
    const driver = active.driver ?? (await active.open(this.#rateLimiters));
    const cancelled = commands.some(({ spec }) => spec.action === 'Cancel');
    const waiting = driver.isEmpty && !cancelled ? await this.#startRun(tracked, workflow, active) : undefined;

    const results = waiting
      ? commands.map((command) => refuseUnstartedCommand(command, waiting))
      : await applyRunCommands(driver, commands);
    // Commands get their status after the Workflow does, so whoever sees a command applied also sees its effect.
    const outcome = await (waiting
      ? active.status.writer.write(workflow, buildPendingStatus(waiting), results.length > 0)
      : active.status.update(driver, workflow, results.length > 0));
    tracked.parts = active.status.parts ?? tracked.parts ?? [];
    for (const each of results) await writeCommandStatus(this.#context, each);
    if (waiting) return outcome.kind === 'requeueAfter' ? outcome : requeueAfter(PENDING_RETRY_MS);
    await deleteRunJobs(this.#context, tracked.run, (worker) => active.keepsJob(worker));
    if (results.length === 0 && active.status.isFinalIn(workflow)) this.#closeRun(tracked);
    return outcome;
  }

  /** Commits the run's first record, or returns why it must wait. */
  async #startRun(tracked: TrackedRun, workflow: WorkflowObject, active: ActiveRun): Promise<Cause | undefined> {
    const hold =
      this.#storageQuota.getHold(workflow.metadata.namespace) ??
      active.memory.findSchedulingPause() ??
      (active.startTasks.mustWait() ? RESOLVING : undefined);
    const pinning = (parts: string[]): void => void (tracked.parts = parts);
    const first = hold
      ? { waiting: hold }
      : await prepareFirstEvent(
          this.#context,
          await fetchFullWorkflow(this.#context, workflow),
          active.startTasks,
          pinning,
        );
    if ('entry' in first) {
      await active.driver?.begin(first.entry);
      return undefined;
    }
    if (first.waiting !== RESOLVING && first.waiting.message !== active.status.writer.current(workflow)?.message) {
      this.#context.events.post(customKinds.workflows, workflow, { type: 'Warning', ...first.waiting });
    }
    return first.waiting;
  }

  /**
   * Closes a run whose log is unusable for now, so that it doesn't block other runs. Its workers keep their reports.
   */
  async #backOff(tracked: TrackedRun, workflow: WorkflowObject, error: unknown): Promise<ReconcileResult> {
    const writer = tracked.active?.status.writer;
    const storage = tracked.active?.storage.getStatus();
    // Each reopening may add a record, so permanent errors back off exponentially.
    const failures = error instanceof PermanentStoreError || hasHttpStatus(error, 403) ? ++tracked.failures : 0;
    const ms = backoff(failures, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    this.#closeRun(tracked);
    // A log that will be reread may pin parts that neither the status nor this controller knows of.
    tracked.parts =
      error instanceof PermanentStoreError ? (tracked.parts ?? workflow.status?.catalog?.parts) : undefined;
    tracked.backoffUntil = this.#context.clock.now() + ms;
    this.#context.logger.warn({ ...tracked.run, error: getErrorMessage(error) }, 'set the run aside');
    // Another controller or a newer release owns this run's status.
    const theirs = error instanceof FencedError || error instanceof NewerFormatError;
    if (error instanceof NewerFormatError)
      this.#warn(tracked, workflow, { reason: 'NewerRelease', message: error.message });
    const over =
      isFinalPhase(workflow.status?.phase) && listPendingCommands(this.#context, objectKey(tracked.run)).length === 0;
    if (!theirs && !over) {
      const reason = error instanceof PermanentStoreError ? 'LogDamaged' : 'LogUnwritable';
      const blocked = { phase: 'Blocked', reason, message: getErrorMessage(error), storage } as const;
      await writer?.write(workflow, { ...workflow.status, ...blocked }, true);
    }
    return requeueAfter(ms);
  }

  /** A run that crashes the controller stays closed, without pods, until a Retry command arrives. */
  async #reconcileQuarantined(
    tracked: TrackedRun,
    workflow: WorkflowObject,
    commands: RunCommandObject[],
    cause: Cause,
  ): Promise<ReconcileResult> {
    const context = this.#context;
    const ended = isFinalPhase(workflow.status?.phase);
    const retry = commands.find(({ spec }) => spec.action === 'Retry');
    if (retry) {
      await this.#quarantine.release(workflow);
      // For a finished run this is also an ordinary Retry, which the driver handles on the next reconcile.
      if (!ended) {
        const { reason: _reason, message: _message, ...rest } = workflow.status ?? {};
        await new StatusWriter(context).write(workflow, {
          ...rest,
          phase: isWorkflowPending(workflow) ? 'Pending' : 'Running',
        });
        await writeCommandStatus(context, { command: retry, refusal: undefined });
        tracked.retriedBy = retry.metadata.uid;
      }
      tracked.warnedReason = undefined;
      return requeueAfter(DEFERRED_MS);
    }
    this.#rateLimiters.markReplayed(tracked.run);
    tracked.parts = workflow.status?.catalog?.parts;
    if (workflow.status?.reason !== cause.reason) this.#warn(tracked, workflow, cause);
    const status = {
      ...workflow.status,
      phase: isWorkflowPending(workflow) ? 'Pending' : 'Blocked',
      ...cause,
    } as const;
    if (!ended) await new StatusWriter(context).write(workflow, status);
    for (const command of commands) await writeCommandStatus(context, { command, refusal: cause.message });
    await deleteRunJobs(context, tracked.run);
    return RECONCILE_DONE;
  }

  #warn(tracked: TrackedRun, workflow: WorkflowObject, cause: Cause): void {
    if (tracked.warnedReason !== cause.reason)
      this.#context.events.post(customKinds.workflows, workflow, { type: 'Warning', ...cause });
    tracked.warnedReason = cause.reason;
  }

  #closeRun(tracked: TrackedRun): void {
    tracked.active?.closing.abort();
    tracked.active = undefined;
  }

  #onStorageHoldChange(): void {
    for (const [key, { active }] of this.#tracked) {
      active?.storage.updateHold();
      if (active?.driver?.isEmpty) this.#context.enqueue(key);
    }
  }

  #forgetIfGone(key: string, workflow: WorkflowObject | undefined): void {
    const tracked = this.#tracked.get(key);
    if (!tracked || tracked.run.uid === workflow?.metadata.uid) return;
    const storage = tracked.active?.storage.getStatus();
    this.#closeRun(tracked);
    this.#tracked.delete(key);
    this.#remove(tracked.run, storage?.bytes);
  }

  #remove(run: RunRef, bytes = 0): void {
    this.#rateLimiters.markReplayed(run);
    this.#context.queuedNotifications.delete(run.uid);
    this.#garbageCollector.remove(run, bytes);
  }
}
