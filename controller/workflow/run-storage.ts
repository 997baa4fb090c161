import { toRunRef, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Commit } from '../../core/run/events.ts';
import { STORAGE_UNAVAILABLE, type Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import type { RunDriver } from '../../engine/driver/driver.ts';
import type { Store } from '../../engine/store.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { withActivityTracking } from '../crashes/activity.ts';
import { createKubernetesStore } from '../storage/kubernetes-store.ts';
import type { RunStorageAccount, StorageQuota } from '../storage/quota.ts';
import { S3Error } from '../storage/s3-bucket.ts';
import { withOutageDetection } from '../storage/s3-run-store.ts';
import type { LeaderContext } from './context.ts';

/** About 6 s of them. Then, or at once on a refusal, the run is set aside, so that it ties up no reconcile. */
const MAX_CONSECUTIVE_FAILURES = 8;

/** What a step at work may write without end. */
const UNBOUNDED_EVENTS = new Set(['Checkpointed', 'Reserved', 'Noted']);

/** One open run's store. It turns what befalls the store into a hold on the run, or its failure. */
export class RunStorage {
  readonly store: Store;
  readonly #workflow: WorkflowObject;
  readonly #quota: StorageQuota;
  readonly #account: RunStorageAccount;
  readonly #clock: LeaderContext['clock'];
  #driver?: RunDriver;
  #outage?: Cause;
  /** One that came with the takeover, before there was a driver to tell. */
  #failure?: Cause;

  constructor(
    { api, clock, storage, activity }: LeaderContext,
    workflow: WorkflowObject,
    quota: StorageQuota,
    closing: AbortSignal,
  ) {
    const account = quota.open(toRunRef(workflow), workflow.status?.storage?.bytes ?? 0);
    closing.addEventListener('abort', () => account.close());
    this.#workflow = workflow;
    this.#quota = quota;
    this.#account = account;
    this.#clock = clock;
    const store = createKubernetesStore(api, toRunRef(workflow), { meter: account, s3: storage.s3 ?? 'off' });
    this.store = this.withOutageHold(withActivityTracking(activity, workflow.metadata.uid, store));
  }

  /** The same store, of which an outage holds this run. */
  withOutageHold(store: Store): Store {
    const blobs = withOutageDetection(store.blobs, this.#clock, (fault) => {
      const message = `${getErrorMessage(fault)}. The run waits for it, and its workers keep what they have.`;
      this.#outage = fault && { reason: STORAGE_UNAVAILABLE, message };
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

  /** Takes a fault of a call that will be tried again. Gives whether the log is out of reach, so that the run must be closed. */
  shouldClose(error: unknown, failures: number): boolean {
    if (error instanceof S3Error) return false;
    return failures >= MAX_CONSECUTIVE_FAILURES || hasHttpStatus(error, 403);
  }

  /** A record is judged once it is written, since failing the run takes one too. */
  committed(run: Run, { entries }: Commit): void {
    const cause = run.finished
      ? undefined
      : this.#account.findExcess(entries.some(({ kind }) => UNBOUNDED_EVENTS.has(kind)));
    if (cause) this.#fail(cause);
  }

  getStatus(deleteAfter?: string): NonNullable<WorkflowStatus['storage']> {
    const { checkpointsExpired } = this.#workflow.status?.storage ?? {};
    return {
      bytes: this.#account.bytes,
      ...(deleteAfter && { deleteAfter }),
      ...(checkpointsExpired && { checkpointsExpired }),
    };
  }

  #fail(cause: Cause): void {
    if (!this.#driver) this.#failure = cause;
    void this.#driver?.fail(cause);
  }
}
