// Faults that happen at a random time. Those that happen to a request, message, pod or model call have a rate instead:
// see `generateFaultRates`. A new feature adds its faults here, and its rules to the oracle.
import { customKinds } from '../../core/api/crds/kinds.ts';
import { formatKubeTime } from '../../core/api/labels.ts';
import { NAMESPACE, type Cluster, type SimulatedPod, type SimulatedRun } from './cluster.ts';
import { replaceLeader, STORAGE } from './controllers.ts';
import { sendCommand } from './user.ts';

const clusterFaults: Record<string, (cluster: Cluster) => void> = {
  'controller crashes': (cluster) => replaceLeader(cluster, { lingerMs: 0, gapMs: cluster.random.between(0, 5000) }),
  'leader is deposed': (cluster) => replaceLeader(cluster, { gapMs: 0, lingerMs: cluster.random.between(0, 30_000) }),
  'stream breaks': ({ random, streams }) => random.pick([...streams])?.(),
  'API server restarts'(cluster) {
    const { clock, random, watches } = cluster;
    const downMs = random.between(0, random.chance(0.4) ? 20_000 : 1000);
    cluster.apiDownUntil = Math.max(cluster.apiDownUntil, clock.now() + downMs);
    for (const breakWatch of watches) breakWatch();
  },
  'ResourceQuota is full'(cluster) {
    const { clock, random } = cluster;
    // The longer period exceeds a step's start timeout, which must not count this wait.
    const fullMs = random.chance(0.05) ? 240_000 : random.between(0, 10_000);
    cluster.resourceQuotaFullUntil = Math.max(cluster.resourceQuotaFullUntil, clock.now() + fullMs);
  },
  'storage is full'(cluster) {
    setFinishedRunBytes(cluster, STORAGE.namespaceBytes);
    cluster.clock.after(cluster.random.between(0, 20_000), () => setFinishedRunBytes(cluster, 0));
  },
};

const runFaults: Record<string, (run: SimulatedRun) => void> = {
  'worker crashes': (run) => pickFaultyPod(run)?.crash(),
  'pod is evicted': (run) => pickFaultyPod(run)?.evict(),
  'pod is deleted': (run) => pickFaultyPod(run)?.delete(),
  'pod is partitioned'(run) {
    const { clock, random } = run.cluster;
    const pod = pickFaultyPod(run);
    if (!pod) return;
    pod.isPartitioned = true;
    pod.breakStream?.();
    // The longer period is enough for the controller to give up on the worker.
    clock.after(random.chance(0.6) ? 150_000 : random.between(1000, 120_000), () => (pod.isPartitioned = false));
  },
  'user cancels'(run) {
    const { clock, random } = run.cluster;
    sendCommand(run, 'Cancel');
    if (random.chance(0.7)) clock.after(random.between(0, 3000), () => sendCommand(run, 'Retry'));
  },
  'user retries': (run) => sendCommand(run, 'Retry'),
  'user suspends': (run) => sendCommand(run, 'Suspend'),
  'user resumes': (run) => sendCommand(run, 'Resume'),
  'user replies to any step'(run) {
    const { random } = run.cluster;
    const action = random.pick(['Approve', 'Reject', 'Answer'] as const)!;
    sendCommand(run, action, { step: random.pick([...run.oracle.log.steps.keys()]), note: 'Yes.' });
  },
};

export const faultNames = Object.keys({ ...clusterFaults, ...runFaults });

/** Schedules a random subset of the faults, each a few times, in the first 25 s. */
export function scheduleFaults(cluster: Cluster) {
  const { random, clock, report, runs } = cluster;
  function schedule(name: string, inject: () => void) {
    for (let left = random.chance(0.35) ? random.between(1, 4) : 0; left > 0; left--) {
      clock.after(random.between(0, 25_000), () => {
        report.note(name);
        inject();
      });
    }
  }
  for (const [name, inject] of Object.entries(clusterFaults)) schedule(name, () => inject(cluster));
  for (const run of runs) for (const [name, inject] of Object.entries(runFaults)) schedule(name, () => inject(run));
}

/** Picks a pod that has not ended, and tells the oracle that its worker's attempts may now fail. */
function pickFaultyPod({ cluster, pods, oracle }: SimulatedRun): SimulatedPod | undefined {
  const pod = cluster.random.pick(pods.filter(({ state }) => state !== 'ended'));
  if (pod) oracle.faultyWorkers.add(pod.settings.worker);
  return pod;
}

/** Sets the storage that an old Workflow reports, which counts toward its namespace's budget. */
function setFinishedRunBytes({ server }: Cluster, bytes: number) {
  const metadata = { namespace: NAMESPACE, name: 'finished' };
  const status = { phase: 'Failed', completionTime: formatKubeTime(-3_600_000), storage: { bytes } };
  const workflow = server.get(customKinds.workflows, metadata);
  if (workflow) server.update(customKinds.workflows, workflow, { status });
  else server.create(customKinds.workflows, NAMESPACE, { metadata, spec: {}, status });
}
