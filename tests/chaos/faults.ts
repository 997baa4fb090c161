import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { kubectl } from '../cluster/harness/kubectl.ts';
import type { TestNamespace } from '../cluster/harness/namespace.ts';
import { listNodeProcesses } from '../cluster/harness/processes.ts';
import { controllers, leader, system } from '../cluster/harness/release.ts';
import type { Random } from '../simulation/random.ts';
import { repository } from '../support/paths.ts';

export interface FaultContext {
  random: Random;
  space: TestNamespace;
  /** The UIDs of the worker pods that were killed. */
  killed: Set<string>;
}

/** Resolves to false if there was no target. */
type Fault = (scene: FaultContext) => Promise<boolean>;

/** Retries an action for up to three minutes, to outlast an outage. */
export async function withRetries<T>(action: () => Promise<T>) {
  for (const deadline = Date.now() + 180_000; ; await sleep(1000)) {
    try {
      return await action();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

function killProcess(pod: V1Pod) {
  const [found] = listNodeProcesses(pod.metadata!.uid!);
  return found !== undefined && process.kill(found.pid, 'SIGKILL');
}

const toWorker =
  (strike: (pod: V1Pod, space: TestNamespace) => Promise<unknown> | boolean): Fault =>
  async ({ random, space, killed }) => {
    const running = (await space.pods()).filter(
      ({ status, metadata }) => status?.phase === 'Running' && !metadata?.deletionTimestamp,
    );
    const pod = random.pick(running);
    if (!pod || (await strike(pod, space)) === false) return false;
    killed.add(pod.metadata!.uid!);
    return true;
  };

/** The pod is deleted after a kill too, or the kubelet's restart backoff would grow to minutes. */
const toLeader =
  (kill: boolean): Fault =>
  async () => {
    const name = await leader();
    const pod = (await controllers()).find(({ metadata }) => metadata?.name === name && !metadata.deletionTimestamp);
    if (!pod || (kill && !killProcess(pod))) return false;
    await system.kubectl(['delete', 'pod', name, '--wait=false']);
    return true;
  };

const restart =
  (part: string): Fault =>
  async ({ random }) => {
    const seconds = random.between(0, 8);
    await promisify(execFile)(join(repository, 'tests/cluster/cluster'), ['restart', part, String(seconds)]);
    await sleep((seconds + 1) * 1000);
    await withRetries(() => kubectl(['get', '--raw', '/readyz', '--request-timeout=5s']));
    return true;
  };

function evict({ metadata }: V1Pod, space: TestNamespace) {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: metadata!.name } };
  const path = `/api/v1/namespaces/${space.name}/pods/${metadata!.name}/eviction`;
  return kubectl(['create', '--raw', path, '-f', '-'], JSON.stringify(eviction));
}

export const faults: Record<string, Fault> = {
  'the leader is killed': toLeader(true),
  'the leader is stopped': toLeader(false),
  'a worker is killed': toWorker(killProcess),
  'a worker is evicted': toWorker(evict),
  "a worker's pod is deleted": toWorker(({ metadata }, space) =>
    space.kubectl(['delete', 'pod', metadata!.name!, '--now', '--wait=false']),
  ),
  'the API server is killed': restart('apiserver'),
  'etcd is killed': restart('etcd'),
  'the kubelet is killed': restart('kubelet'),
};
