// The simulated Job controller and kubelet. They write to the API server directly, without faults.
import type { V1ContainerState, V1PodStatus } from '@kubernetes/client-node';
import { formatKubeTime, labelKeys } from '../../core/api/labels.ts';
import { WORKER_SETTINGS, type WorkerSettings } from '../../core/run/worker-settings.ts';
import { builtinKinds, type JobObject, type PodObject } from '../../kube/objects.ts';
import { WorkerSession } from '../../worker/session/session.ts';
import { runAgent } from './agent.ts';
import { NAMESPACE, type Cluster, type SimulatedPod, type SimulatedRun } from './cluster.ts';
import { openWorkerStream } from './network.ts';

const TERMINATION_GRACE_MS = 5000;
const FAILED_CREATE_RETRY_MS = 10_000;

/** Creates the pods of each Job, counts those that end in its status, and deletes them with it. */
export function startJobController(cluster: Cluster) {
  const { server, clock, random, runs } = cluster;
  const soon = (action: () => void) => clock.after(random.between(0, 50), action);

  server.subscribe(builtinKinds.jobs, ({ type, object: job }) => {
    const run = runs.find(({ ref }) => ref.uid === job.metadata.labels?.[labelKeys.run])!;
    if (type === 'ADDED') soon(() => createPods(run, job));
    if (type !== 'DELETED') return;
    soon(() => {
      for (const pod of run.pods) if (pod.job.metadata.uid === job.metadata.uid) pod.delete();
    });
  });
  server.subscribe(builtinKinds.pods, ({ type, object: { metadata, status } }) => {
    const hasSucceeded = status?.phase === 'Succeeded';
    if (type !== 'MODIFIED' || !(hasSucceeded || status?.phase === 'Failed' || metadata.deletionTimestamp)) return;
    const owner = { metadata: { ...metadata, ...metadata.ownerReferences![0] } };
    soon(() => {
      const counts = {
        ...server.refresh(builtinKinds.jobs, owner)?.status,
        [hasSucceeded ? 'succeeded' : 'failed']: 1,
      };
      server.update(builtinKinds.jobs, owner, { status: counts });
    });
  });
}

/** Kubernetes may start two pods for one Job. It reports a pod that a ResourceQuota rejects only in an Event. */
function createPods(run: SimulatedRun, job: JobObject) {
  const { server, clock, random, rates, resourceQuotaFullUntil } = run.cluster;
  if (!server.refresh(builtinKinds.jobs, job)) return;
  if (clock.now() < resourceQuotaFullUntil) {
    const { name, uid } = job.metadata;
    run.oracle.onQuotaExceeded(job);
    server.create(builtinKinds.events, NAMESPACE, {
      metadata: { generateName: `${name}.` },
      involvedObject: { kind: 'Job', name, uid },
      reason: 'FailedCreate',
      message: `Error creating: pods "${name}" is forbidden: exceeded quota: pods`,
    });
    return void clock.after(FAILED_CREATE_RETRY_MS, () => createPods(run, job));
  }
  run.pods.push(new KubeletPod(run, job));
  if (!random.chance(rates.twinPod)) return;
  run.oracle.note('twinPod', job.metadata.name);
  run.pods.push(new KubeletPod(run, job));
}

/** A pod as its kubelet runs it. Its process is the real worker session, with a simulated agent. */
class KubeletPod implements SimulatedPod {
  readonly run: SimulatedRun;
  readonly job: JobObject;
  readonly object: PodObject;
  readonly settings: WorkerSettings;
  state: SimulatedPod['state'] = 'pending';
  isPartitioned = false;
  readonly #process = new AbortController();
  #isDeleted = false;

  constructor(run: SimulatedRun, job: JobObject) {
    const { name, uid } = job.metadata;
    const { metadata, spec } = job.spec!.template;
    this.run = run;
    this.job = job;
    this.settings = JSON.parse(spec!.containers[0]!.env!.find((variable) => variable.name === WORKER_SETTINGS)!.value!);
    this.object = run.cluster.server.create(builtinKinds.pods, NAMESPACE, {
      metadata: {
        generateName: `${name}-`,
        labels: { ...metadata?.labels, 'batch.kubernetes.io/job-name': name },
        ownerReferences: [{ kind: 'Job', name, uid }],
      },
      // The volumes and variables are left out, because serializing them for each watch event is slow.
      spec: { nodeName: 'node', containers: spec!.containers.map((container) => ({ name: container.name })) },
      status: { phase: 'Pending' },
    });
    run.cluster.clock.after(run.cluster.random.between(0, 800), () => this.#start());
  }

  crash() {
    this.#end(1);
  }

  evict() {
    this.#end(137, { conditions: [{ type: 'DisruptionTarget', status: 'True', message: 'the node is drained' }] });
  }

  /** A partitioned pod's kubelet doesn't learn of the deletion, so its worker runs until it is dismissed. */
  delete() {
    const { server, clock, random } = this.run.cluster;
    if (this.#isDeleted) return;
    this.#isDeleted = true;
    if (this.state === 'ended') return server.delete(builtinKinds.pods, this.object);
    const deletionTimestamp = formatKubeTime(clock.now() + TERMINATION_GRACE_MS);
    server.update(builtinKinds.pods, this.object, { metadata: { deletionTimestamp } });
    clock.after(random.between(0, TERMINATION_GRACE_MS), () => {
      if (!this.isPartitioned || this.state !== 'running') this.#end(143);
    });
  }

  #start() {
    const { cluster, oracle } = this.run;
    if (this.state === 'ended') return;
    if (cluster.random.chance(cluster.rates.badImage)) {
      oracle.faultyWorkers.add(this.settings.worker);
      oracle.note('badImage', this.object.metadata.name);
      return this.#setStatus({ phase: 'Pending' }, { waiting: { reason: 'ImagePullBackOff' } });
    }
    this.state = 'running';
    this.#setStatus({ phase: 'Running' }, { running: {} });
    const session = new WorkerSession({
      settings: this.settings,
      address: this.settings.controller.address,
      connect: () => openWorkerStream(this),
      execute: (attempt) => runAgent(this, attempt),
      env: {},
      clock: cluster.clock,
      log() {},
      signal: this.#process.signal,
    });
    session.run().then(
      () => this.#end(0),
      () => this.#end(1),
    );
  }

  #end(exitCode: number, status: V1PodStatus = {}) {
    if (this.state === 'ended') return;
    this.state = 'ended';
    this.#process.abort();
    this.run.oracle.note('pod ended', `${this.object.metadata.name} ${this.object.metadata.uid} with ${exitCode}`);
    if (this.#isDeleted) return this.run.cluster.server.delete(builtinKinds.pods, this.object);
    this.#setStatus({ ...status, phase: exitCode === 0 ? 'Succeeded' : 'Failed' }, { terminated: { exitCode } });
  }

  #setStatus(status: V1PodStatus, state: V1ContainerState) {
    const containerStatuses = this.object.spec!.containers.map(({ name }) => ({ name, state }));
    this.run.cluster.server.update(builtinKinds.pods, this.object, { status: { ...status, containerStatuses } });
  }
}
