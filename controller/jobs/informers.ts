import type { V1ContainerStatus } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { annotationKeys, labelKeys } from '../../core/api/labels.ts';
import type { Clock } from '../../core/clock.ts';
import type { ControllerContext } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';
import {
  builtinKinds,
  objectKey,
  type EventObject,
  type JobObject,
  type KubeObject,
  type ObjectMeta,
  type PodObject,
} from '../../kube/objects.ts';
import { PodQuota, type PodLimits } from './pod-quota.ts';

interface JobInformersOptions extends Omit<ControllerContext<Clock>, 'signal'> {
  limits: PodLimits;
  /** Called with the Workflow's key for each Job that no launcher is subscribed to. */
  onOrphanJob: (workflow: string) => void;
}

/** The label that the Job controller puts on a pod. Unlike the owner reference, it stays when the pod is orphaned. */
export const JOB_NAME_LABEL = 'batch.kubernetes.io/job-name';

/** A pod that still exists this long after its deletion deadline is on a lost node, and no longer takes a slot. */
const DELETED_POD_GRACE_MS = 30_000;

const getRunUid = ({ metadata }: KubeObject): string => metadata.labels?.[labelKeys.run] ?? '';
const getJobKey = ({ metadata }: KubeObject): string =>
  objectKey({ ...metadata, name: metadata.labels?.[JOB_NAME_LABEL] ?? '' });

/** Watches all runs' Jobs, pods and Events, and feeds the pod quota. A change causes work only for its own Job. */
export class JobInformers {
  readonly podQuota: PodQuota;
  /** Indexed by run UID. */
  readonly jobs: Informer<JobObject>;
  /** Limits concurrent Job requests, so that a burst leaves connections free for log writes. */
  readonly limiters = { create: pLimit(8), delete: pLimit(4) };
  readonly #options: JobInformersOptions;
  readonly #pods: Informer<PodObject>;
  readonly #failedCreates: Informer<EventObject>;
  readonly #failedMounts: Informer<EventObject>;
  readonly #subscribers = new Map<string, () => void>();
  /** The keys of the Jobs that have a live pod. For a terminating pod, the value cancels the next recount. */
  readonly #live = new Map<string, (() => void) | undefined>();

  constructor(options: JobInformersOptions) {
    this.#options = options;
    this.podQuota = new PodQuota(options.limits, options.clock);

    this.jobs = new Informer(options, builtinKinds.jobs, {
      labelSelector: labelKeys.run,
      transform: trimJob,
      indexBy: getRunUid,
      onChange: (job) => this.#onJobChange(job),
    });
    this.#pods = new Informer(options, builtinKinds.pods, {
      labelSelector: labelKeys.run,
      transform: trimPod,
      indexBy: getJobKey,
      onChange: (pod) => this.#recount(getJobKey(pod), pod),
    });
    this.#failedCreates = this.#watchEvents('FailedCreate', 'Job');
    this.#failedMounts = this.#watchEvents('FailedMount', 'Pod');
  }

  /** Resolves once Jobs and pods have synced. Events only explain failures, so nothing waits for them. */
  async start(signal: AbortSignal, namespace?: string, onForbidden?: () => void): Promise<void> {
    for (const events of [this.#failedCreates, this.#failedMounts]) void events.start(signal, namespace);
    await Promise.all([this.jobs, this.#pods].map((each) => each.start(signal, namespace, onForbidden)));
  }

  getPods(jobKey: string): PodObject[] {
    return this.#pods.byIndex(jobKey);
  }

  /** Returns why the Job's pod was last rejected. Kubernetes reports this only in an Event. */
  getFailedCreate(job: JobObject): string | undefined {
    return this.#failedCreates.byIndex(job.metadata.uid).at(-1)?.message;
  }

  /** Returns the message about a missing Secret or other volume source. Kubernetes reports this only in an Event. */
  getFailedMount(pod: PodObject): string | undefined {
    return this.#failedMounts.byIndex(pod.metadata.uid).findLast(({ message }) => message.includes('not found'))
      ?.message;
  }

  /** Calls `onChange` for each change to this Job or its pods. Returns a function that unsubscribes. */
  subscribe(jobKey: string, onChange: () => void): () => void {
    this.#subscribers.set(jobKey, onChange);
    return () => {
      if (this.#subscribers.get(jobKey) === onChange) this.#subscribers.delete(jobKey);
    };
  }

  #watchEvents(reason: string, kind: 'Job' | 'Pod'): Informer<EventObject> {
    return new Informer(this.#options, builtinKinds.events, {
      fieldSelector: `reason=${reason},involvedObject.kind=${kind}`,
      transform: trimEvent,
      indexBy: ({ involvedObject }) => involvedObject.uid,
      onChange: ({ metadata, involvedObject: { name } }) => {
        const key = objectKey({ ...metadata, name });
        const pod = kind === 'Pod' && this.#pods.get(key);
        const jobKey = kind === 'Job' ? key : pod && getJobKey(pod);
        if (jobKey) this.#subscribers.get(jobKey)?.();
      },
    });
  }

  #onJobChange(job: JobObject): void {
    const { metadata } = job;
    const key = objectKey(metadata);
    this.#recount(key, job);
    const name = metadata.annotations?.[annotationKeys.workflow] ?? '';
    if (this.jobs.get(key) && !this.#subscribers.has(key)) this.#options.onOrphanJob(objectKey({ ...metadata, name }));
  }

  /** Updates whether the Job occupies a slot, and notifies its subscriber. */
  #recount(key: string, object: KubeObject): void {
    const { clock } = this.#options;
    const { namespace } = object.metadata;
    const job = this.jobs.get(key);
    const remainingMs = Math.max(0, ...this.getPods(key).map((pod) => getCountedUntil(pod) - clock.now()));
    if (remainingMs > 0 !== this.#live.has(key)) this.podQuota.onPodChange(namespace);
    this.#live.get(key)?.();
    const recount = (): void => this.#recount(key, object);
    if (remainingMs === 0) this.#live.delete(key);
    else this.#live.set(key, remainingMs === Infinity ? undefined : clock.after(remainingMs, recount));
    const mayStart = job !== undefined && !job.status?.failed && !job.status?.succeeded;
    this.podQuota.observe({ key, namespace, run: getRunUid(object) }, mayStart || remainingMs > 0);
    this.#subscribers.get(key)?.();
  }
}

function getCountedUntil({ metadata: { deletionTimestamp }, status }: PodObject): number {
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return 0;
  return deletionTimestamp ? Date.parse(deletionTimestamp) + DELETED_POD_GRACE_MS : Infinity;
}

/** The trim functions keep only the fields that the launcher reads, which are a small part of each object. */
function trimJob({ metadata, status }: JobObject): JobObject {
  return { metadata: trimMetadata(metadata), status: { failed: status?.failed, succeeded: status?.succeeded } };
}

function trimPod({ metadata, spec, status = {} }: PodObject): PodObject {
  const { nodeName, nodeSelector, tolerations, affinity, runtimeClassName, containers: all = [] } = spec ?? {};
  const containers = all.map(({ name, resources }) => ({ name, resources: { requests: resources?.requests } }));
  const states = (statuses?: V1ContainerStatus[]): V1ContainerStatus[] | undefined =>
    statuses?.map(({ name, state }) => ({ name, state }) as V1ContainerStatus);
  return {
    metadata: trimMetadata(metadata),
    spec: spec && { nodeName, nodeSelector, tolerations, affinity, runtimeClassName, containers },
    status: {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      conditions: status.conditions?.filter(({ type }) => type === 'PodScheduled' || type === 'DisruptionTarget'),
      initContainerStatuses: states(status.initContainerStatuses),
      containerStatuses: states(status.containerStatuses),
    },
  };
}

function trimEvent({ metadata, involvedObject: { name, uid }, message }: EventObject): EventObject {
  return { metadata: trimMetadata(metadata), involvedObject: { name, uid }, message: (message ?? '').slice(0, 1000) };
}

function trimMetadata(metadata: ObjectMeta): ObjectMeta {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  const labels = pick(metadata.labels, [labelKeys.run, labelKeys.worker, JOB_NAME_LABEL]);
  const annotations = pick(metadata.annotations, [annotationKeys.workflow]);
  return { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp, labels, annotations };
}

function pick(from: Record<string, string> | undefined, keys: string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(from ?? {}).filter(([key]) => keys.includes(key)));
}
