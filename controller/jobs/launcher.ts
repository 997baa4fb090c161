import { isDeepStrictEqual } from 'node:util';
import { buildJobName, labelKeys } from '../../core/api/labels.ts';
import { backoff, sleep, type Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Launcher, LaunchRequest, WorkerStatus } from '../../engine/launcher.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { builtinKinds, objectKey, type JobObject, type KubeObject, type PodObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { JOB_NAME_LABEL, type JobInformers } from './informers.ts';
import { buildWorkerJob, type WorkerPodTemplate } from './job-spec.ts';
import type { PodClaim } from './namespace-queue.ts';
import type { PodQuota } from './pod-quota.ts';
import { isWorkerDismissed, podToWorkerStatus, readPodScheduling, toAdmissionCause } from './pod-status.ts';
import { checkPodProfile } from './profile.ts';

export interface JobLauncherOptions {
  run: RunRef;
  template: WorkerPodTemplate;
  jobs: ResourceClient<JobObject>;
  jobInformers: JobInformers;
  clock: Clock;
  signal: AbortSignal;
  onError: (error: unknown) => void;
}

/** Runs each worker of one run as a Job. When the signal aborts, the Jobs are left for the run's next launcher. */
export class JobLauncher implements Launcher {
  readonly #options: JobLauncherOptions;
  readonly #workers = new Map<number, WorkerJob>();

  constructor(options: JobLauncherOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#workers.forEach((worker) => worker.close()));
  }

  launch(request: LaunchRequest): void {
    if (!this.#options.signal.aborted) this.#workers.set(request.worker, new WorkerJob(request, this.#options));
  }

  markNeeded(worker: number): void {
    this.#workers.get(worker)?.markNeeded();
  }

  stop(worker: number): void {
    const job = this.#workers.get(worker);
    void job?.stop().then(() => this.#workers.delete(worker));
  }

  /** True if this launcher is responsible for the worker's Job, including for deleting it. */
  manages(worker: number): boolean {
    return this.#workers.has(worker);
  }
}

/** How long the informer gets to show a Job that was created. */
const OBSERVE_CREATE_MS = 30_000;

const QUEUED_FOR_NODE: Cause = {
  reason: 'QuotaExceeded',
  message: "it waits for its turn: the nodes are full of other workers' pods. Add nodes to run more at once.",
};

/** The lifecycle of one worker's Job, from waiting for a slot to deletion. */
class WorkerJob implements PodClaim {
  readonly key: string;
  readonly namespace: string;
  readonly run: string;
  prewarmed: boolean;
  pod: PodClaim['pod'];
  readonly #request: LaunchRequest;
  readonly #options: JobLauncherOptions;
  readonly #podQuota: PodQuota;
  readonly #name: string;
  readonly #unsubscribe: () => void;
  readonly #stopping = new AbortController();
  /** Serializes this Job's API requests. */
  #calls = Promise.resolve();
  #granted = false;
  #closed = false;
  /** True once a create was sent. The Job may then exist even if the informer doesn't show it. */
  #createSent = false;
  #created = false;
  #cancelRecreate?: () => void;
  /** The UIDs of the Job and its pod once observed, and of the last Job and pod that were withdrawn. */
  #jobUid?: string;
  #podUid?: string;
  #withdrawnJobUid?: string;
  #withdrawnPodUid?: string;
  /** True while the pod that the log names may be missing from the informer only because the informer lags. */
  #mayPodBeUncached: boolean;
  /** Why the pod must be stopped, to free its node for another namespace. */
  #nodePreemption?: Cause;
  #isQueuedForNode = false;
  #waitCause?: Cause;
  /** Kept until a pod is observed, so that retries don't each add a log record. */
  #rejection?: WorkerStatus;
  /** Why this worker must yield its slot. It applies only while the worker is prewarmed. */
  #preemption?: Cause;
  #lastStatus?: WorkerStatus;

  constructor(request: LaunchRequest, options: JobLauncherOptions) {
    const { run, jobInformers } = options;
    this.#request = request;
    this.#options = options;
    this.#podQuota = jobInformers.podQuota;
    this.#name = buildJobName(run, request.worker);
    this.#podUid = request.instance;
    this.#mayPodBeUncached = request.instance !== undefined;
    this.key = objectKey({ namespace: run.namespace, name: this.#name });
    this.namespace = run.namespace;
    this.run = run.uid;
    this.prewarmed = request.prewarmed;
    this.#unsubscribe = jobInformers.subscribe(this.key, () => this.#sync());
    this.#podQuota.request(this);
    this.#sync();
    if (this.#mayPodBeUncached) this.#serialize(() => this.#retry(() => this.#checkPodExists()));
  }

  onGranted(): void {
    this.#granted = true;
    this.#waitCause = undefined;
    this.#serialize(() => this.#create());
  }

  onWaiting(cause: Cause): void {
    this.#waitCause = cause;
    this.#report();
  }

  onSlotRevoked(cause: Cause): void {
    this.#preemption = cause;
    this.#report();
  }

  withdraw(cause: Cause): void {
    if (!this.pod || this.#jobUid === undefined) return;
    this.#withdrawnPodUid = this.#podUid;
    this.#podUid = this.pod = undefined;
    this.#waitCause = cause;
    this.#rejection = undefined;
    this.#deleteAndRequeue(() => {
      this.#podQuota.requeue(this);
      this.#sync();
    });
  }

  onQueuedForNode(isQueued: boolean): void {
    this.#isQueuedForNode = isQueued;
    this.#report();
  }

  onPreempted(cause: Cause): void {
    this.#nodePreemption = cause;
    this.#report();
  }

  /** Cancels a pending preemption: this worker now has work, and its Job exists until the log releases it. */
  markNeeded(): void {
    this.prewarmed = false;
    this.#podQuota.promote(this);
    if (this.#granted) this.#serialize(() => this.#create());
    this.#sync();
  }

  /** The slot is held until the Job is deleted. The run's reconcile deletes any Job that this misses. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.pod = undefined;
    if (!this.#granted) this.#podQuota.release(this);
    this.#serialize(async () => {
      if (this.#createSent || this.#jobUid) await this.#retry(() => this.#delete(), this.#options.signal);
    });
    await this.#calls;
    this.close();
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#stopping.abort();
    this.#cancelRecreate?.();
    this.#unsubscribe();
    this.#podQuota.release(this);
  }

  get #isStopped(): boolean {
    return this.#stopping.signal.aborted;
  }

  #serialize(call: () => Promise<void>): void {
    const { signal, onError } = this.#options;
    this.#calls = this.#calls.then(call).catch((error: unknown) => (signal.aborted ? undefined : onError(error)));
  }

  /** Reports the worker's status, and tells the quota whether a needed pod lacks a node. */
  #sync(): void {
    const status = this.#report();
    const isUnschedulable =
      status?.state === 'blocked' && (status.cause.reason === 'Unschedulable' || status.cause === QUEUED_FOR_NODE);
    if (!this.#isStopped) this.#podQuota.markUnschedulable(this, isUnschedulable && !this.prewarmed);
  }

  /** Passes the worker's status to the driver if it has changed. */
  #report(): WorkerStatus | undefined {
    if (this.#isStopped) return undefined;
    const observed = this.#observe();
    const cause = this.#nodePreemption ?? (this.prewarmed ? this.#preemption : undefined);
    const status = cause ? ({ state: 'lost', cause } as const) : observed;
    if (status && !isDeepStrictEqual(status, this.#lastStatus)) this.#request.onStatus((this.#lastStatus = status));
    return status;
  }

  /** Returns no status until the quota has responded: a wait that the previous leader logged may still apply. */
  #observe(): WorkerStatus | undefined {
    const { jobInformers } = this.#options;
    const found = jobInformers.jobs.get(this.key);
    const job = found?.metadata.uid === this.#withdrawnJobUid ? undefined : found;
    const pods = jobInformers.getPods(this.key).filter(({ metadata }) => metadata.uid !== this.#withdrawnPodUid);
    this.#jobUid ??= job?.metadata.uid;
    const pod = this.#selectPod(pods);
    if (pod) this.#mayPodBeUncached = false;
    if (this.#mayPodBeUncached) return undefined;
    this.pod = pod && readPodScheduling(pod);
    if (this.#isQueuedForNode && this.pod?.insufficient.length && !pod?.metadata.deletionTimestamp)
      return { state: 'blocked', cause: QUEUED_FOR_NODE };
    if (pod) return podToWorkerStatus(pod, jobInformers.getFailedMount(pod));
    if (this.#podUid !== undefined || job?.status?.failed || (this.#jobUid !== undefined && !job)) {
      return { state: 'lost', cause: { reason: 'PodDeleted', message: `the pod of Job ${this.#name} was deleted` } };
    }
    const rejection = job && jobInformers.getFailedCreate(job);
    if (rejection) this.#onRejected(toAdmissionCause('pod', rejection));
    if (this.#rejection) return this.#rejection;
    if (this.#waitCause) return { state: 'blocked', cause: this.#waitCause };
    return job || this.#lastStatus ? { state: 'starting' } : undefined;
  }

  /**
   * Kubernetes may start two pods for one Job. The first to connect becomes the worker, and the driver dismisses the
   * other, whose exit must not fail the attempt.
   */
  #selectPod(pods: PodObject[]): PodObject | undefined {
    let pod = this.#podUid === undefined ? pods[0] : pods.find(({ metadata }) => metadata.uid === this.#podUid);
    if (pod && isWorkerDismissed(pod) && this.#request.instance === undefined)
      pod = pods.find((other) => !isWorkerDismissed(other)) ?? pod;
    this.#podUid = pod?.metadata.uid ?? this.#podUid;
    return pod;
  }

  /** Asks the API server about the pod that the log names, which another leader may have started only just now. */
  async #checkPodExists(): Promise<void> {
    const { jobs, signal } = this.#options;
    const pods = new ResourceClient(jobs.api, builtinKinds.pods, this.namespace);
    const { items } = await pods.list({ labelSelector: `${JOB_NAME_LABEL}=${this.#name}`, metadataOnly: true }, signal);
    if (items.some(({ metadata }) => metadata.uid === this.#podUid)) return;
    this.#mayPodBeUncached = false;
    this.#sync();
  }

  /**
   * If a ResourceQuota rejects the pod, the Job is deleted and later created again in turn. Otherwise it would hold a
   * slot, bypass the queue, and be retried by Kubernetes only once a minute.
   */
  #onRejected(cause: Cause): void {
    this.#rejection = { state: 'blocked', cause };
    if (this.prewarmed) this.#preemption = cause;
    else if (cause.reason === 'QuotaExceeded')
      this.#deleteAndRequeue(() => this.#podQuota.onQuotaExceeded(this, toQuotaWaitCause(cause)));
  }

  #deleteAndRequeue(requeue: () => void): void {
    const job = this.#jobUid;
    this.#granted = false;
    this.#withdrawnJobUid = job ?? this.#withdrawnJobUid;
    this.#jobUid = undefined;
    this.#serialize(async () => {
      if (job !== undefined) await this.#retry(() => this.#delete());
      this.#created = false;
      if (!this.#isStopped) requeue();
    });
  }

  async #create(): Promise<void> {
    const { run, template, jobs, jobInformers, signal } = this.#options;
    const { step } = this.#request;
    // The profile was checked when the run started, but the chart's values may have changed since.
    const message = step?.profile && checkPodProfile(template.profiles, step.profile, run.namespace);
    if (message) return this.#fail({ reason: 'UnknownProfile', message });
    const shouldCreate = (): boolean =>
      this.#granted &&
      !this.#isStopped &&
      !this.#created &&
      !(this.#jobUid ?? this.#podUid) &&
      !(this.prewarmed && this.#preemption);
    await this.#retry(() =>
      jobInformers.limiters.create(async () => {
        if (!shouldCreate()) return;
        this.#createSent = true;
        try {
          await jobs.create(buildWorkerJob(run, this.#request, template), signal);
          this.#onCreated();
        } catch (error) {
          if (hasHttpStatus(error, 400, 422))
            return this.#fail({ ...toAdmissionCause('Job', getErrorMessage(error)), reason: 'JobInvalid' });
          if (isAdmissionRejection(error)) this.#onRejected(toAdmissionCause('Job', getErrorMessage(error)));
          this.#report();
          // A request that is forbidden now may be allowed later, so retry.
          if (shouldCreate()) throw error;
        }
      }),
    );
  }

  /** An informer that lists again never shows a Job that was deleted meanwhile, so such a Job is created again. */
  #onCreated(): void {
    this.#created = true;
    this.#cancelRecreate?.();
    if (this.#isStopped) return;
    this.#cancelRecreate = this.#options.clock.after(OBSERVE_CREATE_MS, () => {
      this.#created = false;
      if (!(this.#jobUid ?? this.#podUid)) this.#serialize(() => this.#create());
    });
  }

  #delete(): Promise<void> {
    const { jobInformers, jobs, signal } = this.#options;
    return jobInformers.limiters.delete(() => jobs.delete(this.#name, signal));
  }

  #fail(cause: Cause): void {
    this.#rejection = { state: 'crashed', cause, retryable: false };
    this.#report();
  }

  async #retry(call: () => Promise<void>, signal = this.#stopping.signal): Promise<void> {
    const { clock, onError } = this.#options;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!signal.aborted) onError(error);
        await sleep(clock, backoff(failures, 100, 5000), signal);
      }
    }
  }
}

export const getWorkerNumber = ({ metadata }: KubeObject): number => Number(metadata.labels?.[labelKeys.worker]);

/** An admission webhook that is down rejects with a 500. */
const isAdmissionRejection = (error: unknown): boolean =>
  hasHttpStatus(error, 403) || (hasHttpStatus(error, 500) && getErrorMessage(error).includes('webhook'));

/** The cause shown to the namespace's other workers. It omits the name of the Job or pod that was rejected. */
const toQuotaWaitCause = ({ reason, message }: Cause): Cause => ({
  reason,
  message: `it waits for its turn at a full quota: ${message.replace(/^.* is forbidden: /, '')}`,
});
