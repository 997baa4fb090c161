import { customKinds, toRunRef, type RunCommandObject } from '../../core/api/crds/kinds.ts';
import { labelKeys } from '../../core/api/labels.ts';
import type { RunRef, WorkerSettings } from '../../core/run/worker-settings.ts';
import type { WorkerAuthorizer } from '../../engine/rpc/server.ts';
import { builtinKinds, type JobObject, type KubeObject, type ObjectMeta, type PodObject } from '../../kube/objects.ts';
import { VirtualClock } from '../support/clock.ts';
import { memoryStore, type MemoryStore } from '../support/memory-store.ts';
import { MemoryApiServer } from './api-server.ts';
import { Oracle, SimulationReport } from './oracle.ts';
import { Random } from './random.ts';
import { generateFaultRates, generateLimits, generateScenario, type Scenario } from './scenario.ts';

export const NAMESPACE = 'team';
export const NEVER_ABORTED = new AbortController().signal;

/** Everything in one seed's simulation that outlives a controller. */
export function createCluster(seed: number) {
  const random = new Random(seed);
  const clock = new VirtualClock();
  return {
    seed,
    random,
    clock,
    report: new SimulationReport(clock),
    server: new MemoryApiServer(clock),
    rates: generateFaultRates(random),
    ...generateLimits(random),
    runs: [] as SimulatedRun[],
    /** The controller processes that are alive: the leader, and any deposed leader that has not noticed yet. */
    replicas: [] as SimulatedReplica[],
    /** For each open worker stream, a function that breaks it. */
    streams: new Set<() => void>(),
    /** For each open watch, a function that breaks it. */
    watches: new Set<() => void>(),
    /** The calls that the model server has received, oldest first. */
    modelCalls: [] as { at: number; tokens: number }[],
    apiDownUntil: 0,
    resourceQuotaFullUntil: 0,
  };
}

export type Cluster = ReturnType<typeof createCluster>;

/** A controller process that has won the election. */
export interface SimulatedReplica {
  holdsLease: boolean;
  readonly authorizer: Pick<WorkerAuthorizer<ObjectMeta>, 'authorize'>;
  stop(): void;
}

export interface SimulatedPod {
  readonly run: SimulatedRun;
  readonly job: JobObject;
  /** The pod as it was created. */
  readonly object: PodObject;
  readonly settings: WorkerSettings;
  state: 'pending' | 'running' | 'ended';
  /** Whether the pod is cut off from the network. */
  isPartitioned: boolean;
  /** Breaks the worker's latest stream. */
  breakStream?: () => void;
  crash(): void;
  evict(): void;
  delete(): void;
}

export interface SimulatedRun {
  cluster: Cluster;
  ref: RunRef;
  scenario: Scenario;
  oracle: Oracle;
  /** A copy of the run's RunRecords and RunBlobs. */
  store: MemoryStore;
  pods: SimulatedPod[];
  /** The latest version of each RunCommand by UID, including those that the controller has deleted. */
  commands: Map<string, RunCommandObject>;
}

/** Creates a Workflow with a random scenario, and shows its oracle each change to the run's objects as it is stored. */
export function createRun(cluster: Cluster, name: string): SimulatedRun {
  const { server, random, report } = cluster;
  const ref = toRunRef(server.create(customKinds.workflows, NAMESPACE, { metadata: { name }, spec: {} }));
  const oracle = new Oracle(name, report);
  const store = memoryStore((record, blobs) => oracle.onRecord(record, blobs));
  const run = { cluster, ref, scenario: generateScenario(random, name), oracle, store, pods: [], commands: new Map() };
  const isOwn = ({ metadata }: KubeObject) => metadata.labels?.[labelKeys.run] === ref.uid;

  server.subscribe(customKinds.records, ({ object }) => {
    if (isOwn(object)) void store.create(object.spec.sequence, object.spec.record, NEVER_ABORTED);
  });
  server.subscribe(customKinds.blobs, ({ object }) => {
    // The name is UID-BLOB-CHUNK, and no blob of a simulation is large enough for a second chunk.
    if (isOwn(object)) store.held.set(object.metadata.name.split('-')[1]!, Buffer.from(object.spec.data, 'base64'));
  });
  server.subscribe(customKinds.commands, ({ object }) => {
    if (object.spec.runUid === ref.uid) run.commands.set(object.metadata.uid, object);
  });
  server.subscribe(customKinds.workflows, ({ object: { metadata, status } }) => {
    if (metadata.uid === ref.uid) oracle.note(`status:${status?.phase}`, status?.reason);
  });
  server.subscribe(builtinKinds.jobs, ({ type, object }) => {
    if (isOwn(object) && type === 'ADDED') oracle.onJobCreated(object);
    if (isOwn(object) && type === 'DELETED') oracle.onJobDeleted(object);
  });
  cluster.runs.push(run);
  return run;
}
