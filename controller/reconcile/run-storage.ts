import { messageOf } from '../../core/input/problem.ts';
import type { Commit } from '../../core/run/entry.ts';
import { STORAGE_UNAVAILABLE } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { trackStore } from '../crashes/activity.ts';
import type { Driver } from '../driver/driver.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { WorkflowStatus } from '../kubernetes/resources.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { BucketError } from '../store/s3/bucket.ts';
import { watchingForOutage } from '../store/s3/outage.ts';
import type { Store } from '../store/store.ts';
import type { Account, Budgets } from './budgets.ts';
import type { Term } from './term.ts';

/** About 6 s of them. Then, or at once on a refusal, the run is set aside, so that it ties up no reconcile. */
const FAULTS_IN_A_ROW = 8;

/** What a step at work may write without end. */
const WORK = new Set(['Checkpointed', 'Reserved', 'Noted']);

/** One open run's store. It turns what befalls the store into a hold on the run, or its failure. */
export class RunStorage {
  readonly store: Store;
  readonly #workflow: WorkflowObject;
  readonly #budgets: Budgets;
  readonly #account: Account;
  readonly #clock: Term['clock'];
  #driver?: Driver;
  #outage?: Cause;
  /** One that came with the takeover, before there was a driver to tell. */
  #failure?: Cause;

  constructor(
    { api, clock, storage, activity }: Term,
    workflow: WorkflowObject,
    budgets: Budgets,
    closing: AbortSignal,
  ) {
    const account = budgets.open(refOf(workflow), workflow.status?.storage?.bytes ?? 0);
    closing.addEventListener('abort', () => account.close());
    this.#workflow = workflow;
    this.#budgets = budgets;
    this.#account = account;
    this.#clock = clock;
    const store = kubernetesStore(api, refOf(workflow), { meter: account, depot: storage.depot ?? 'off' });
    this.store = this.watched(trackStore(activity, workflow.metadata.uid, store));
  }

  /** The same store, of which an outage holds this run. */
  watched(store: Store): Store {
    const blobs = watchingForOutage(store.blobs, this.#clock, (fault) => {
      const message = `${messageOf(fault)}. The run waits for it, and its workers keep what they have.`;
      this.#outage = fault && { reason: STORAGE_UNAVAILABLE, message };
      this.updateHold();
    });
    return { ...store, blobs };
  }

  get hold(): Cause | undefined {
    return this.#outage ?? this.#budgets.holdOf(this.#workflow.metadata.namespace);
  }

  attach(driver: Driver): void {
    this.#driver = driver;
    this.updateHold();
    if (this.#failure) this.#fail(this.#failure);
  }

  updateHold(): void {
    this.#driver?.hold(this.hold);
  }

  /** Takes a fault of a call that will be tried again. Gives whether the log is out of reach, so that the run must be closed. */
  faulted(error: unknown, failures: number): boolean {
    if (error instanceof BucketError) return false;
    return failures >= FAULTS_IN_A_ROW || hasStatus(error, 403);
  }

  /** A record is judged once it is written, since failing the run takes one too. */
  committed(run: Run, { entries }: Commit): void {
    const why = run.finished ? undefined : this.#account.excess(entries.some(({ kind }) => WORK.has(kind)));
    if (why) this.#fail(why);
  }

  statusOf(deleteAfter?: string): NonNullable<WorkflowStatus['storage']> {
    const { checkpointsExpired } = this.#workflow.status?.storage ?? {};
    return {
      bytes: this.#account.bytes,
      ...(deleteAfter && { deleteAfter }),
      ...(checkpointsExpired && { checkpointsExpired }),
    };
  }

  #fail(why: Cause): void {
    if (!this.#driver) this.#failure = why;
    void this.#driver?.fail(why);
  }
}
