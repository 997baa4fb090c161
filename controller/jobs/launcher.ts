import { isDeepStrictEqual } from 'node:util';
import { buildJobName, labelKeys } from '../../core/api/labels.ts';
import { backoff, sleep, type Clock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { QUOTA, type Cause } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Launcher, LaunchRequest, WorkerStatus } from '../../engine/launcher.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { objectKey, type JobObject, type KubeObject } from '../../kube/objects.ts';
import type { ResourceClient } from '../../kube/resource-client.ts';
import type { JobInformers } from './informers.ts';
import { buildWorkerJob, type WorkerPodTemplate } from './job-spec.ts';
import type { PodClaim } from './namespace-queue.ts';
import { podToWorkerStatus, readPodScheduling, toAdmissionCause, type PodScheduling } from './pod-status.ts';
import { checkPodProfile } from './profile.ts';

export const getWorkerNumber = ({ metadata }: KubeObject): number => Number(metadata.labels?.[labelKeys.worker]);

/** A Job a worker. When the signal ends, the Jobs stay for whoever carries the run next. */
export class JobLauncher implements Launcher {
  readonly #options: JobLauncherOptions;
  readonly #workers = new Map<number, WorkerJob>();

  constructor(options: JobLauncherOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#workers.forEach((worker) => worker.close()));
  }

  launch(order: LaunchRequest): void {
    if (!this.#options.signal.aborted) this.#workers.set(order.worker, new WorkerJob(order, this.#options));
  }

  markNeeded(worker: number): void {
    this.#workers.get(worker)?.need();
  }

  stop(worker: number): void {
    void this.#workers
      .get(worker)
      ?.stop()
      .then(() => this.#workers.delete(worker));
  }

  /** Whether this launcher sees to the worker's Job, be it by deleting it. */
  manages(worker: number): boolean {
    return this.#workers.has(worker);
  }
}

interface JobLauncherOptions {
  run: RunRef;
  template: WorkerPodTemplate;
  jobs: ResourceClient<JobObject>;
  jobInformers: JobInformers;
  clock: Clock;
  signal: AbortSignal;
  onFault: (error: unknown) => void;
}

/** An admission webhook that is down refuses with a 500. */
const isAdmissionRejection = (error: unknown): boolean =>
  hasHttpStatus(error, 403) || (hasHttpStatus(error, 500) && getErrorMessage(error).includes('webhook'));

/** What the namespace's other workers are told of a quota's refusal, which names this one's Job or pod. */
const toQuotaWaitCause = ({ reason, message }: Cause): Cause => ({
  reason,
  message: `it waits for its turn at a full quota: ${message.replace(/^.* is forbidden: /, '')}`,
});

const QUEUED_FOR_NODE: Cause = {
  reason: QUOTA,
  message: "it waits for its turn: the nodes are full of other workers' pods. Add nodes to run more at once.",
};

/** One worker's Job: from its wait for room to its deletion. */
class WorkerJob implements PodClaim {
  readonly key: string;
  readonly namespace: string;
  readonly run: string;
  prewarmed: boolean;
  pod?: PodScheduling;
  readonly #request: LaunchRequest;
  readonly #options: JobLauncherOptions;
  readonly #name: string;
  readonly #unsubscribe: () => void;
  readonly #stopping = new AbortController();
  /** Its calls to the API server, one after another. */
  #calls = Promise.resolve();
  #granted = false;
  #closed = false;
  /** Whether a create was sent, so that there may be a Job that the watch has not shown. */
  #createSent = false;
  #created = false;
  /** The UIDs of its Job and its pod, once they are seen, and of the last ones that it took back. */
  #jobUid?: string;
  #podUid?: string;
  #withdrawnJobUid?: string;
  #withdrawnPodUid?: string;
  #nodePreemption?: Cause;
  #queued = false;
  #waitCause?: Cause;
  /** It stands until a pod is seen, so that each new try does not go to the log. */
  #rejection?: WorkerStatus;
  /** Why it gives up, for as long as it is early. */
  #preemption?: Cause;
  #lastStatus?: WorkerStatus;

  constructor(request: LaunchRequest, options: JobLauncherOptions) {
    const { run, jobInformers } = options;
    this.#request = request;
    this.#options = options;
    this.#name = buildJobName(run, request.worker);
    this.#podUid = request.instance;
    this.key = objectKey({ namespace: run.namespace, name: this.#name });
    this.namespace = run.namespace;
    this.run = run.uid;
    this.prewarmed = request.prewarmed;
    this.#unsubscribe = jobInformers.subscribe(this.key, () => this.#sync());
    jobInformers.podQuota.request(this);
    this.#sync();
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

  onDisplaced(cause: Cause): void {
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
      this.#options.jobInformers.podQuota.requeue(this);
      this.#sync();
    });
  }

  onQueuedForNode(isQueued: boolean): void {
    this.#queued = isQueued;
    this.#report();
  }

  onPreempted(cause: Cause): void {
    this.#nodePreemption = cause;
    this.#report();
  }

  /** Where it has given way and the log has not yet let it go, that is taken back: its Job is still there. */
  need(): void {
    this.prewarmed = false;
    this.#options.jobInformers.podQuota.promote(this);
    if (this.#granted) this.#serialize(() => this.#create());
    this.#sync();
  }

  /** Its place is held until the Job is deleted. The run's reconcile deletes one that this misses. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.pod = undefined;
    if (!this.#granted) this.#options.jobInformers.podQuota.release(this);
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
    this.#unsubscribe();
    this.#options.jobInformers.podQuota.release(this);
  }

  get #isStopped(): boolean {
    return this.#stopping.signal.aborted;
  }

  #serialize(call: () => Promise<void>): void {
    const { signal, onFault } = this.#options;
    this.#calls = this.#calls.then(call).catch((error: unknown) => (signal.aborted ? undefined : onFault(error)));
  }

  #sync(): void {
    const status = this.#report();
    const isUnschedulable =
      status?.state === 'heldUp' && (status.cause.reason === 'Unschedulable' || status.cause === QUEUED_FOR_NODE);
    if (!this.#isStopped)
      this.#options.jobInformers.podQuota.markUnschedulable(this, isUnschedulable && !this.prewarmed);
  }

  #report(): WorkerStatus | undefined {
    if (this.#isStopped) return undefined;
    const seen = this.#observe();
    const cause = this.#nodePreemption ?? (this.prewarmed ? this.#preemption : undefined);
    const status = cause ? ({ state: 'lost', cause } as const) : seen;
    if (status && !isDeepStrictEqual(status, this.#lastStatus)) this.#request.onStatus((this.#lastStatus = status));
    return status;
  }

  /** Nothing is said before the room has answered: a wait that the log has from the last leader may go on. */
  #observe(): WorkerStatus | undefined {
    const { jobInformers } = this.#options;
    const found = jobInformers.jobs.get(this.key);
    const job = found?.metadata.uid === this.#withdrawnJobUid ? undefined : found;
    const pods = jobInformers.getPods(this.key).filter(({ metadata }) => metadata.uid !== this.#withdrawnPodUid);
    this.#jobUid ??= job?.metadata.uid;
    this.#podUid ??= pods[0]?.metadata.uid;
    const pod = pods.find(({ metadata }) => metadata.uid === this.#podUid);
    this.pod = pod && readPodScheduling(pod);
    if (this.#queued && this.pod?.insufficient.length && !pod?.metadata.deletionTimestamp)
      return { state: 'heldUp', cause: QUEUED_FOR_NODE };
    if (pod) return podToWorkerStatus(pod, jobInformers.getFailedMount(pod));
    if (this.#podUid !== undefined || job?.status?.failed || (this.#jobUid !== undefined && !job)) {
      return { state: 'lost', cause: { reason: 'PodDeleted', message: `the pod of Job ${this.#name} was deleted` } };
    }
    const refusal = job && jobInformers.getFailedCreate(job);
    if (refusal) this.#onRejected(toAdmissionCause('pod', refusal));
    if (this.#rejection) return this.#rejection;
    if (this.#waitCause) return { state: 'heldUp', cause: this.#waitCause };
    return job || this.#lastStatus ? { state: 'starting' } : undefined;
  }

  /**
   * A Job that a quota leaves without a pod is taken back, and made again in its turn. Left alone, it would hold a
   * place, jump the queue, and be tried by Kubernetes only once a minute.
   */
  #onRejected(cause: Cause): void {
    this.#rejection = { state: 'heldUp', cause };
    if (this.prewarmed) return void (this.#preemption = cause);
    if (cause.reason === QUOTA)
      this.#deleteAndRequeue(() => this.#options.jobInformers.podQuota.onQuotaExceeded(this, toQuotaWaitCause(cause)));
  }

  /** Deletes its Job, and then asks for a place again. */
  #deleteAndRequeue(ask: () => void): void {
    const job = this.#jobUid;
    this.#granted = false;
    this.#withdrawnJobUid = job ?? this.#withdrawnJobUid;
    this.#jobUid = undefined;
    this.#serialize(async () => {
      if (job !== undefined) await this.#retry(() => this.#delete());
      this.#created = false;
      if (!this.#isStopped) ask();
    });
  }

  async #create(): Promise<void> {
    const { run, template, jobs, jobInformers, signal } = this.#options;
    const { step } = this.#request;
    // The run was checked when it started, but the chart's values may have changed since.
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
          this.#created = true;
        } catch (error) {
          if (hasHttpStatus(error, 400, 422))
            return this.#fail({ ...toAdmissionCause('Job', getErrorMessage(error)), reason: 'JobInvalid' });
          if (isAdmissionRejection(error)) this.#onRejected(toAdmissionCause('Job', getErrorMessage(error)));
          this.#report();
          // What is forbidden may be allowed later.
          if (shouldCreate()) throw error;
        }
      }),
    );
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
    const { clock, onFault } = this.#options;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!signal.aborted) onFault(error);
        await sleep(clock, backoff(failures, 100, 5000), signal);
      }
    }
  }
}
