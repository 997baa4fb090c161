import pLimit from 'p-limit';
import { customKinds, type RunCommandObject, type WorkflowObject } from '../../core/api/crds/kinds.ts';
import { labelKeys } from '../../core/api/labels.ts';
import type { Clock } from '../../core/clock.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { ignoreForbidden, type ControllerContext } from '../../kube/client.ts';
import { isWatchedNamespace, type Informer } from '../../kube/informer.ts';
import { builtinKinds, objectKey, type JobObject, type KubeObject, type ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { RECONCILE_DONE, requeueAfter, WorkQueue, type ReconcileResult } from '../../kube/work-queue.ts';
import { getWorkerNumber } from '../jobs/launcher.ts';
import { deleteRunLog } from '../storage/kubernetes-store.ts';
import type { RunStorageAccount, StorageConfig, StorageQuota } from '../storage/quota.ts';
import type { StoredRunId } from '../storage/s3-run-store.ts';

export interface GcContext extends ControllerContext<Clock> {
  storage: StorageConfig;
  /** Empty means all namespaces. */
  watchNamespaces: readonly string[];
  informers: {
    workflows: Informer<WorkflowObject>;
    /** Indexed by Workflow key. */
    commands: Informer<RunCommandObject>;
    /** Indexed by run UID. */
    jobs: Informer<JobObject>;
  };
  /** Schedules garbage collection of a namespace's snapshots. */
  enqueueSnapshotGc: (namespace: string) => void;
}

/** Longer than an S3 write can take to land after its run was closed. */
const SETTLE_MS = 30_000;
const SWEEP_INTERVAL_MS = 3_600_000;
const S3_SWEEP_KEY = 's3://';

/** Deletes what deleted runs leave in etcd and S3, without a finalizer, even if no controller saw the deletion. */
export class GarbageCollector {
  readonly #context: GcContext;
  readonly #storageQuota: StorageQuota;
  readonly #purges: WorkQueue;
  /** Separate from the purges, so that an S3 outage doesn't prevent freeing space in etcd. */
  readonly #s3Deletions: WorkQueue;
  readonly #sweeps: WorkQueue;
  /** A deleted run counts toward the storage quota until it is purged. */
  readonly #deleted = new Map<string, { run: RunRef; account?: RunStorageAccount }>();
  /** Deleted runs whose S3 claim is kept until `until`. */
  readonly #settling = new Map<string, { run: StoredRunId; until: number }>();

  constructor(context: GcContext, storageQuota: StorageQuota) {
    this.#context = context;
    this.#storageQuota = storageQuota;
    this.#purges = new WorkQueue(context, "can't delete a run's objects yet", 8, (uid) => this.#purge(uid));
    this.#s3Deletions = new WorkQueue(context, "can't delete a run's S3 blobs yet", 2, (uid) => this.#purgeS3(uid));
    this.#sweeps = new WorkQueue(context, "can't list orphaned runs yet", 2, (where) => this.#sweep(where));
  }

  start(): void {
    const { watchNamespaces, storage } = this.#context;
    for (const namespace of watchNamespaces.length > 0 ? watchNamespaces : ['']) this.#sweeps.add(namespace);
    if (storage.s3) this.#sweeps.add(S3_SWEEP_KEY);
    for (const each of [this.#purges, this.#s3Deletions, this.#sweeps]) each.start();
  }

  /** Call this once the Workflow is deleted and its log is closed. */
  remove(run: RunRef, bytes: number): void {
    if (!this.#deleted.has(run.uid)) this.#deleted.set(run.uid, { run, account: this.#storageQuota.open(run, bytes) });
    this.#purges.add(run.uid);
    this.#enqueueS3Deletion(run);
  }

  async #purge(uid: string): Promise<ReconcileResult> {
    const deleted = this.#deleted.get(uid);
    if (!deleted) return RECONCILE_DONE;
    // Deleting a namespace deletes the controller's RoleBinding there, along with the runs' objects.
    await ignoreForbidden(this.#deleteObjects(deleted.run));
    deleted.account?.close();
    this.#deleted.delete(uid);
    return RECONCILE_DONE;
  }

  /** Deletes all objects of a deleted Workflow. Kubernetes collects any that are missed, by their owner reference. */
  async #deleteObjects(run: RunRef): Promise<void> {
    const { api, informers, signal } = this.#context;
    const commands = new ResourceClient(api, customKinds.commands, run.namespace);
    await deleteRunJobs(this.#context, run);
    await deleteRunLog(api, run, signal);
    for (const { metadata, spec } of informers.commands.byIndex(objectKey(run)))
      if (spec.runUid === run.uid) await commands.delete(metadata.name, signal);
    this.#context.enqueueSnapshotGc(run.namespace);
  }

  #enqueueS3Deletion(run: StoredRunId): void {
    if (!this.#context.storage.s3) return;
    this.#settling.set(run.uid, { run, until: this.#context.clock.now() + SETTLE_MS });
    this.#s3Deletions.add(run.uid);
  }

  /** Blobs are deleted at once. The claim stays while a late write is possible, so that a new leader finds it too. */
  async #purgeS3(uid: string): Promise<ReconcileResult> {
    const { storage, clock, signal } = this.#context;
    const settling = this.#settling.get(uid);
    if (!settling || !storage.s3) return RECONCILE_DONE;
    const ms = settling.until - clock.now();
    if (ms > 0) {
      await storage.s3.deleteObjects(settling.run, signal);
      return requeueAfter(ms);
    }
    await storage.s3.deleteRun(settling.run, signal);
    this.#settling.delete(uid);
    return RECONCILE_DONE;
  }

  /** `where` is `S3_SWEEP_KEY`, a namespace, or empty for all namespaces. */
  async #sweep(where: string): Promise<ReconcileResult> {
    const { storage, informers, watchNamespaces, signal, logger } = this.#context;
    const s3 = where === S3_SWEEP_KEY ? storage.s3 : undefined;
    const alive = [...informers.workflows.list()];
    const known = new Set(alive.map(({ metadata }) => metadata.uid));
    const stored = await (s3?.listClaimed(signal) ?? ignoreForbidden(listStoredRuns(this.#context, where, alive)));
    const watched = (stored ?? []).filter(({ namespace }) => isWatchedNamespace(watchNamespaces, namespace));
    const candidates = watched.filter(({ uid }) => !known.has(uid));
    for (const run of await findOrphanRuns(this.#context, candidates)) {
      logger.info({ ...run, in: s3 ? 'S3' : 'etcd' }, 'deleting the orphaned objects of a deleted run');
      if (s3) this.#enqueueS3Deletion(run);
      else if (!this.#deleted.has(run.uid)) this.#deleted.set(run.uid, { run: { ...run, name: '' } });
      this.#purges.add(run.uid);
    }
    return requeueAfter(SWEEP_INTERVAL_MS);
  }
}

/** Deletes the run's Jobs and their pods, except those of workers that are still wanted. */
export async function deleteRunJobs(context: GcContext, run: RunRef, keep?: (id: number) => boolean): Promise<void> {
  const jobs = new ResourceClient(context.api, builtinKinds.jobs, run.namespace);
  const own = context.informers.jobs.byIndex(run.uid).filter(({ metadata }) => metadata.namespace === run.namespace);
  const unwanted = own.filter((job) => !job.metadata.deletionTimestamp && !keep?.(getWorkerNumber(job)));
  await pLimit(8).map(unwanted, ({ metadata }) => jobs.delete(metadata.name, context.signal));
}

/** The label selector excludes this many of the largest live runs. More would make the request too long. */
const MAX_EXCLUDED_RUNS = 400;

/** Lists the runs that have records or blobs, except some that are known to exist. It fetches only metadata. */
async function listStoredRuns(context: GcContext, where: string, alive: WorkflowObject[]): Promise<StoredRunId[]> {
  const getBytes = ({ status }: WorkflowObject): number => status?.storage?.bytes ?? 0;
  const largest = alive.toSorted((a, b) => getBytes(b) - getBytes(a)).slice(0, MAX_EXCLUDED_RUNS);
  const uids = largest.map(({ metadata }) => metadata.uid);
  const selector = uids.length > 0 ? `${labelKeys.run},${labelKeys.run} notin (${uids.join()})` : labelKeys.run;
  const runs = new Map<string, StoredRunId>();
  for (const kind of [customKinds.records, customKinds.blobs] as ResourceKind<KubeObject>[]) {
    const objects = new ResourceClient(context.api, kind, where || undefined).streamMetadata(selector, context.signal);
    for await (const { metadata } of objects) {
      const uid = metadata.labels?.[labelKeys.run];
      if (uid) runs.set(`${metadata.namespace}/${uid}`, { namespace: metadata.namespace, uid });
    }
  }
  return [...runs.values()];
}

/** Returns the runs whose Workflow is gone. It checks with the API server, because the informer may lag. */
export async function findOrphanRuns({ api, signal }: ControllerContext, runs: StoredRunId[]): Promise<StoredRunId[]> {
  const alive = new Set<string>();
  const read = new Set<string>();
  const readNamespace = async (namespace: string): Promise<void> => {
    const workflows = new ResourceClient(api, customKinds.workflows, namespace);
    for await (const { metadata } of workflows.streamMetadata(undefined, signal)) alive.add(metadata.uid);
    read.add(namespace);
  };
  for (const namespace of new Set(runs.map((run) => run.namespace))) await ignoreForbidden(readNamespace(namespace));
  return runs.filter(({ namespace, uid }) => read.has(namespace) && !alive.has(uid));
}
