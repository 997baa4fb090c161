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
import { applyRunCommands, listPendingCommands, refuseOrphan, refusePending, writeCommandStatus } from './commands.ts';
import type { RunCommandResult } from './commands.ts';
import type { LeaderContext } from './context.ts';
import { NamespaceRateLimiters } from './rate-limiters.ts';
import { fetchFullWorkflow, prepareStart, RESOLVING, toPendingCause } from './start.ts';
import { ClosedRunStatuses, StatusWriter } from './status.ts';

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
  /** The UIDs of commands that were answered without the log, while the informer may not show their status yet. */
  answered?: Set<string>;
}

type Commands = RunCommandObject[];

/** A Pending run is also requeued by changes to what it waits for, so this is only a fallback. */
const PENDING_RETRY_MS = 30_000;
const MAX_BACKOFF_MS = 300_000;
/** Longer than a leader takes to notice that it has lost the Lease. */
const MIN_BACKOFF_MS = 3000;
/** How soon to check again for the Lease, or for the end of another run's crash isolation. */
const DEFERRED_MS = 500;

/** Keeps a driver open for each unfinished Workflow, and its status, commands and Jobs in sync with the run's log. */
export class WorkflowReconciler implements MetricsSource {
  readonly #context: LeaderContext;
  readonly #tracked = new Map<string, TrackedRun>();
  readonly #closedStatuses: ClosedRunStatuses;
  readonly #rateLimiters: NamespaceRateLimiters;
  readonly #storageQuota: StorageQuota;
  readonly #garbageCollector: GarbageCollector;
  readonly #retention: RetentionController;
  readonly #quarantine: Quarantine;

  constructor(context: LeaderContext) {
    this.#context = context;
    this.#closedStatuses = new ClosedRunStatuses(context);
    this.#rateLimiters = new NamespaceRateLimiters(context.clock, context.signal, context.holdsLease);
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

  async reconcile(key: string): Promise<ReconcileResult> {
    const { holdsLease, clock, activity, signal } = this.#context;
    // A deposed leader that starts or retries a run is not fenced, and its count of model calls would be stale.
    if (holdsLease?.() === false) return requeueAfter(DEFERRED_MS);

    // Load the Workflow and its pending commands.
    const workflow = this.#loadWorkflow(key);
    const commands = await this.#loadCommands(key, workflow);
    if (!workflow) return RECONCILE_DONE;

    // Return early if the run must not be open now, or need not be.
    if (this.#quarantine.defers(workflow)) return requeueAfter(DEFERRED_MS);
    const tracked = this.#tracked.get(key) ?? { run: toRunRef(workflow), failures: 0 };
    this.#tracked.set(key, tracked);
    const quarantineCause = this.#quarantine.getCause(workflow);
    if (quarantineCause) return this.#reconcileQuarantined(tracked, workflow, commands, quarantineCause);
    const closing = tracked.active?.closing.signal;
    if (closing?.aborted) return this.#backOff(tracked, workflow, closing.reason);
    if (commands.length === 0 && this.#isFinished(tracked, workflow)) return this.#reconcileFinished(tracked, workflow);
    const backoffMs = (tracked.backoffUntil ?? 0) - clock.now();
    if (backoffMs > 0) return requeueAfter(backoffMs);

    // If the controller crashes from here on, this run may be quarantined.
    activity?.begin(tracked.run.uid);
    try {
      return await this.#reconcileRun(tracked, workflow, commands);
    } catch (error) {
      const closed = tracked.active?.closing.signal;
      const isLogUnusable = error instanceof PermanentStoreError || closed?.aborted;
      if (!isLogUnusable || signal.aborted) return { kind: 'retry', error };
      return this.#backOff(tracked, workflow, closed?.reason ?? error);
    } finally {
      activity?.end(tracked.run.uid);
    }
  }

  async #reconcileRun(tracked: TrackedRun, workflow: WorkflowObject, commands: Commands): Promise<ReconcileResult> {
    // Open the log. From here on the driver launches the steps by itself, and each commit requeues this Workflow.
    const active = (tracked.active ??= new ActiveRun(this.#context, workflow, this.#storageQuota));
    const driver = active.driver ?? (await active.open(this.#rateLimiters));

    // Start the run if its log is empty.
    const isCancelled = commands.some(({ spec }) => spec.action === 'Cancel');
    const pending = driver.isEmpty && !isCancelled ? await this.#startRun(tracked, workflow, active) : undefined;
    if (pending && pending !== RESOLVING && pending.message !== active.status.writer.current(workflow)?.message) {
      this.#context.events.post(customKinds.workflows, workflow, { type: 'Warning', ...pending });
    }

    // Apply the commands.
    const results = pending ? refusePending(commands, pending) : await applyRunCommands(driver, commands);

    // Write the status, and then the commands' statuses, so that whoever sees a command applied also sees its effect.
    const urgent = results.length > 0;
    const { status } = active;
    const result = pending
      ? await status.setPending(pending, workflow, urgent)
      : await status.update(driver, workflow, urgent);
    tracked.parts = status.parts ?? tracked.parts ?? [];
    for (const each of results) {
      await (pending ? this.#answerUnlogged(tracked, each) : writeCommandStatus(this.#context, each));
    }
    if (pending) return result.kind === 'requeueAfter' ? result : requeueAfter(PENDING_RETRY_MS);

    // Delete leftover Jobs, and close the run once the Workflow shows its final status.
    await deleteRunJobs(this.#context, tracked.run, (worker) => active.keepsJob(worker));
    if (results.length === 0 && status.isFinalIn(workflow)) this.#closeRun(tracked);
    return result;
  }

  /** Pins the catalog and commits the run's first event. Returns why the run stays Pending, if it does. */
  async #startRun(tracked: TrackedRun, workflow: WorkflowObject, active: ActiveRun): Promise<Cause | undefined> {
    const context = this.#context;
    const { namespace } = workflow.metadata;
    const pause = this.#storageQuota.getHold(namespace) ?? active.memory.findSchedulingPause();
    if (pause) return pause;
    if (active.startTasks.mustWait()) return RESOLVING;

    const start = await prepareStart(context, await fetchFullWorkflow(context, workflow), active.startTasks);
    if ('waiting' in start) return start.waiting;
    if (start.snapshot) {
      // Record the parts before writing them, so that they are not garbage collected meanwhile.
      tracked.parts = start.snapshot.pin.parts;
      try {
        await context.snapshots.write(namespace, start.snapshot);
      } catch (error) {
        return toPendingCause(error);
      }
    }
    active.startTasks.clear();
    await active.driver?.begin(start.event);
    return undefined;
  }

  /** Returns the Workflow unless it is deleted. If the run tracked under this key is gone, it is cleaned up. */
  #loadWorkflow(key: string): WorkflowObject | undefined {
    const cached = this.#context.informers.workflows.get(key);
    const workflow = cached?.metadata.deletionTimestamp ? undefined : cached;
    const tracked = this.#tracked.get(key);
    if (tracked && tracked.run.uid !== workflow?.metadata.uid) {
      const storage = tracked.active?.storage.getStatus();
      this.#closeRun(tracked);
      this.#tracked.delete(key);
      this.#cleanUpDeleted(tracked.run, storage?.bytes);
    }
    return workflow;
  }

  /** Returns the run's pending commands, and refuses those that are for another run of the same name. */
  async #loadCommands(key: string, workflow: WorkflowObject | undefined): Promise<RunCommandObject[]> {
    const commands: RunCommandObject[] = [];
    const answered = this.#tracked.get(key)?.answered;
    const pending = listPendingCommands(this.#context, key);
    if (pending.length === 0) answered?.clear();
    for (const command of pending) {
      if (answered?.has(command.metadata.uid)) continue;
      if (command.spec.runUid === workflow?.metadata.uid) commands.push(command);
      else await refuseOrphan(this.#context, command);
    }
    return commands;
  }

  /** Answers a command that no log records, so that it is not applied again once the run is open. */
  async #answerUnlogged(tracked: TrackedRun, result: RunCommandResult): Promise<void> {
    await writeCommandStatus(this.#context, result);
    (tracked.answered ??= new Set()).add(result.command.metadata.uid);
  }

  /** True if the run has ended and is closed, and neither the rate limiter nor the webhook still needs its log. */
  #isFinished({ run, active }: TrackedRun, workflow: WorkflowObject): boolean {
    if (active || !this.#showsFinalStatus(workflow) || this.#rateLimiters.needsReplay(run)) return false;
    return this.#context.queuedNotifications.has(run.uid) || !hasUnsentNotifications(this.#context, workflow);
  }

  /** Stops tracking a finished run, and hands it over to retention. */
  async #reconcileFinished({ run }: TrackedRun, workflow: WorkflowObject): Promise<ReconcileResult> {
    this.#tracked.delete(objectKey(run));
    if (!hasUnsentNotifications(this.#context, workflow)) this.#context.queuedNotifications.delete(run.uid);
    this.#retention.schedule(workflow);
    await deleteRunJobs(this.#context, run);
    return RECONCILE_DONE;
  }

  /** Closes a run whose log is unusable for now, so that it blocks no other run. Its workers keep their reports. */
  async #backOff(tracked: TrackedRun, workflow: WorkflowObject, error: unknown): Promise<ReconcileResult> {
    const { clock, logger } = this.#context;
    const writer = tracked.active?.status.writer;
    const storage = tracked.active?.storage.getStatus();
    const isPermanent = error instanceof PermanentStoreError;
    const message = getErrorMessage(error);
    // Each reopening may add a record, so errors that are likely to recur back off exponentially.
    const failures = isPermanent || hasHttpStatus(error, 403) ? ++tracked.failures : 0;
    const ms = backoff(failures, MIN_BACKOFF_MS, MAX_BACKOFF_MS);
    this.#closeRun(tracked);
    // A log that will be reread may pin parts that neither the status nor this controller knows of.
    tracked.parts = isPermanent ? (tracked.parts ?? workflow.status?.catalog?.parts) : undefined;
    tracked.backoffUntil = clock.now() + ms;
    logger.warn({ ...tracked.run, error: message }, 'closed the run, and will reopen it after a backoff');

    if (error instanceof NewerFormatError) this.#warn(tracked, workflow, { reason: 'NewerRelease', message });
    // The status then belongs to another controller, or to a newer release.
    const isOwnedElsewhere = error instanceof FencedError || error instanceof NewerFormatError;
    if (!isOwnedElsewhere && !this.#hasEnded(workflow)) {
      const reason = isPermanent ? 'LogDamaged' : 'LogUnwritable';
      await writer?.write(workflow, { ...workflow.status, phase: 'Blocked', reason, message, storage }, true);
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
    const retry = commands.find(({ spec }) => spec.action === 'Retry');
    if (retry) return this.#liftQuarantine(tracked, workflow, retry).then(() => requeueAfter(DEFERRED_MS));

    this.#rateLimiters.markReplayed(tracked.run);
    tracked.parts = workflow.status?.catalog?.parts;
    const isReported = workflow.status?.reason === cause.reason;
    if (!isReported) this.#warn(tracked, workflow, cause);
    if (!isFinalPhase(workflow.status?.phase)) {
      const phase = isWorkflowPending(workflow) ? 'Pending' : 'Blocked';
      await new StatusWriter(context).write(workflow, { ...workflow.status, phase, ...cause });
    }
    for (const command of commands) await this.#answerUnlogged(tracked, { command, refusal: cause.message });
    await deleteRunJobs(context, tracked.run);
    return isReported ? RECONCILE_DONE : { kind: 'terminal', error: new Error(cause.message) };
  }

  async #liftQuarantine(tracked: TrackedRun, workflow: WorkflowObject, retry: RunCommandObject): Promise<void> {
    await this.#quarantine.release(workflow);
    // For a finished run this is also an ordinary Retry, which the driver handles on the next reconcile.
    if (!isFinalPhase(workflow.status?.phase)) {
      const { reason: _reason, message: _message, ...rest } = workflow.status ?? {};
      const phase = isWorkflowPending(workflow) ? 'Pending' : 'Running';
      await new StatusWriter(this.#context).write(workflow, { ...rest, phase });
      await this.#answerUnlogged(tracked, { command: retry, refusal: undefined });
    }
    tracked.warnedReason = undefined;
  }

  /** Call this once the informers have synced, and before any reconcile. */
  async start(): Promise<void> {
    const { informers, snapshots } = this.#context;
    const namespaces = new Set([...informers.workflows.list()].map(({ metadata }) => metadata.namespace));
    await Promise.all([snapshots.measure(namespaces), this.#quarantine.start()]);
    this.#storageQuota.recount();
    this.#rateLimiters.takeOver(informers.workflows.list());
    this.#garbageCollector.start();
  }

  /** After a crash, opens each run that may have caused it in isolation. Other runs wait until this resolves. */
  isolateCrashSuspects(): Promise<void> {
    return this.#quarantine.isolateSuspects((key) => {
      const tracked = this.#tracked.get(key);
      if (tracked) this.#closeRun(tracked);
    });
  }

  /** Called for each Workflow that is added, updated or deleted. */
  onWorkflowEvent(workflow: WorkflowObject): void {
    const key = objectKey(workflow.metadata);
    const { uid } = workflow.metadata;
    // A tracked run is removed by its reconcile, which closes the log first.
    const isDeleted =
      this.#context.informers.workflows.get(key)?.metadata.uid !== uid || workflow.metadata.deletionTimestamp;
    if (isDeleted && this.#tracked.get(key)?.run.uid !== uid)
      this.#cleanUpDeleted(toRunRef(workflow), workflow.status?.storage?.bytes);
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
    // A deposed leader may not have seen that its successor has retried the run.
    const isLeader = this.#context.holdsLease?.() !== false;
    if (isLeader && workflow?.metadata.uid === run.uid && this.#hasEnded(workflow)) return undefined;
    throw new Error('the run is not open yet');
  }

  /** Lists the snapshot parts that a namespace's runs have pinned, or `undefined` while any run's log is unread. */
  listPinnedParts(namespace: string): string[] | undefined {
    const pinned = this.#context.informers.workflows.byIndex(namespace).map(({ metadata, status }) => {
      const tracked = this.#tracked.get(objectKey(metadata));
      const isOwn = tracked?.run.uid === metadata.uid;
      const own = isOwn ? tracked.parts?.concat(tracked.active?.pendingParts ?? []) : undefined;
      return own ?? (isFinalPhase(status?.phase) ? (status?.catalog?.parts ?? []) : undefined);
    });
    return pinned.every((parts) => parts !== undefined) ? pinned.flat() : undefined;
  }

  *listPhases(): ReturnType<MetricsSource['listPhases']> {
    for (const { metadata, status } of this.#context.informers.workflows.list())
      yield { namespace: metadata.namespace, phase: status?.phase ?? 'Pending' };
  }

  *listActiveRuns(): ReturnType<MetricsSource['listActiveRuns']> {
    for (const { run, active } of this.#tracked.values()) {
      const summary = active?.status.summary;
      if (summary && !isFinalPhase(summary.phase)) yield { ...run, summary, pausedAt: active.status.pausedAt };
    }
  }

  getStorageUsage(): ReturnType<MetricsSource['getStorageUsage']> {
    const quota = this.#storageQuota;
    return { bytes: quota.bytes, budget: this.#context.storage.installBytes, namespaces: quota.namespaces() };
  }

  /** True if the status is final, and no pending command can restart the run. */
  #hasEnded(workflow: WorkflowObject): boolean {
    const key = objectKey(workflow.metadata);
    return this.#showsFinalStatus(workflow) && listPendingCommands(this.#context, key).length === 0;
  }

  /** True if the status is final, and is not known to be out of date. */
  #showsFinalStatus(workflow: WorkflowObject): boolean {
    return isFinalPhase(workflow.status?.phase) && !this.#closedStatuses.contradicts(workflow);
  }

  /** Posts a Warning Event, unless the last one had the same reason. */
  #warn(tracked: TrackedRun, workflow: WorkflowObject, cause: Cause): void {
    if (tracked.warnedReason !== cause.reason)
      this.#context.events.post(customKinds.workflows, workflow, { type: 'Warning', ...cause });
    tracked.warnedReason = cause.reason;
  }

  #closeRun(tracked: TrackedRun): void {
    const status = tracked.active?.status.lastComputed;
    if (status) this.#closedStatuses.add(tracked.run.uid, status);
    tracked.active?.closing.abort();
    tracked.active = undefined;
  }

  #onStorageHoldChange(): void {
    for (const [key, { active }] of this.#tracked) {
      active?.storage.updateHold();
      if (active?.driver?.isEmpty) this.#context.enqueue(key);
    }
  }

  #cleanUpDeleted(run: RunRef, bytes = 0): void {
    this.#rateLimiters.markReplayed(run);
    this.#context.queuedNotifications.delete(run.uid);
    this.#garbageCollector.remove(run, bytes);
  }
}
