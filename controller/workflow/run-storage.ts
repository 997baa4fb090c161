import { toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import type { Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Commit } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import type { Store } from '../../engine/store.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { openRunStore } from '../storage/kubernetes-store.ts';
import type { RunStorageAccount, StorageQuota } from '../storage/quota.ts';
import { S3Error } from '../storage/s3-bucket.ts';
import { withOutageDetection } from '../storage/s3-run-store.ts';
import type { LeaderContext } from './context.ts';

/** About 6 s of retries. After that, or at once on a 403, the run is closed so that it doesn't block a reconcile. */
const MAX_CONSECUTIVE_FAILURES = 8;

/** The events that a running step can write without bound. */
const UNBOUNDED_EVENTS = new Set(['Checkpointed', 'ModelCallReserved', 'AttemptUpdated']);

/** One open run's store. It pauses the run on an outage or a full quota, and fails it if it exceeds its own budget. */
export class RunStorage {
  readonly store: Store;
  readonly #workflow: WorkflowObject;
  readonly #quota: StorageQuota;
  readonly #account: RunStorageAccount;
  readonly #clock: Clock;
  #driver?: RunDriver;
  #outage?: Cause;
  /** A failure that occurred while the run was being opened, before the driver was attached. */
  #failure?: Cause;

  constructor(context: LeaderContext, workflow: WorkflowObject, quota: StorageQuota, closing: AbortSignal) {
    const account = quota.open(toRunRef(workflow), workflow.status?.storage?.bytes ?? 0);
    closing.addEventListener('abort', () => account.close());
    this.#workflow = workflow;
    this.#quota = quota;
    this.#account = account;
    this.#clock = context.clock;
    this.store = this.withOutageHold(openRunStore(context, toRunRef(workflow), account));
  }

  /** Wraps a store so that an S3 outage pauses this run. */
  withOutageHold(store: Store): Store {
    const blobs = withOutageDetection(store.blobs, this.#clock, (error) => {
      const message = `${getErrorMessage(error)}. The run waits for it, and its workers keep what they have.`;
      this.#outage = error && { reason: 'StorageUnavailable', message };
      this.updateHold();
    });
    return { ...store, blobs };
  }

  get hold(): Cause | undefined {
    return this.#outage ?? this.#quota.getHold(this.#workflow.metadata.namespace);
  }

  attach(driver: RunDriver): void {
    this.#driver = driver;
    this.updateHold();
    if (this.#failure) this.#fail(this.#failure);
  }

  updateHold(): void {
    this.#driver?.setSchedulingPause(this.hold);
  }

  /** Given a store error that is about to be retried, true if the log is unreachable and the run must be closed. */
  shouldClose(error: unknown, failures: number): boolean {
    if (error instanceof S3Error) return false;
    return failures >= MAX_CONSECUTIVE_FAILURES || hasHttpStatus(error, 403);
  }

  /** The budget is checked after a record is written, because failing the run takes a record too. */
  committed(run: Run, { events }: Commit): void {
    if (run.finished) return;
    const cause = this.#account.findExcess(events.some(({ kind }) => UNBOUNDED_EVENTS.has(kind)));
    if (cause) this.#fail(cause);
  }

  getStatus(deleteAfter?: string): NonNullable<WorkflowStatus['storage']> {
    const { checkpointsExpired } = this.#workflow.status?.storage ?? {};
    const { bytes } = this.#account;
    return { bytes, ...(deleteAfter && { deleteAfter }), ...(checkpointsExpired && { checkpointsExpired }) };
  }

  #fail(cause: Cause): void {
    if (!this.#driver) this.#failure = cause;
    void this.#driver?.fail(cause);
  }
}
