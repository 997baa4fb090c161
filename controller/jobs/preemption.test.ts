import { expect, it } from 'vitest';
import type { PodObject } from '../../kube/objects.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import type { PodClaim } from './namespace-queue.ts';
import { PodQuota } from './pod-quota.ts';
import { readPodScheduling, type PodScheduling } from './pod-status.ts';
import { POD_CAP_DURATION_MS } from './preemption.ts';

type Worker = Omit<PodClaim, 'pod'> & { pod?: PodScheduling; cpu: number };

/** One node with this many CPUs, and a scheduler that serves pending pods in order. Limits are the defaults. */
function cluster(cpus: number, preemption?: boolean) {
  const clock = new VirtualClock();
  const podQuota = new PodQuota({ pods: 200, podsPerNamespace: 100, preemption }, clock);
  const start = clock.now();
  const pods = new Set<Worker>();
  const state = { cpus, preempted: [] as string[], queued: new Set<string>(), created: 0 };
  const later = (action: () => void) => void clock.after(100, action);
  const onNode = () => [...pods].filter(({ pod }) => pod?.node);

  function schedule() {
    for (const worker of [...pods].filter(({ pod }) => !pod?.node)) {
      const fits = onNode().reduce((sum, { cpu }) => sum + cpu, worker.cpu) <= state.cpus;
      const message = '0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available.';
      worker.pod = readPodScheduling({
        metadata: { creationTimestamp: new Date(start + Number(worker.key.split('/')[1])).toISOString() },
        spec: { nodeName: fits ? 'node' : undefined, containers: [{ resources: { requests: { cpu: worker.cpu } } }] },
        status: { conditions: [{ type: 'PodScheduled', message }] },
      } as unknown as PodObject);
      podQuota.markUnschedulable(worker, !fits);
    }
  }
  function end(worker: Worker) {
    pods.delete(worker);
    podQuota.release(worker);
    schedule();
  }
  function ask(namespace: string, count = 1, cpu = 1) {
    for (let each = 0; each < count; each++) {
      const worker: Worker = {
        key: `${namespace}/${++state.created}`,
        namespace,
        run: namespace,
        prewarmed: false,
        cpu,
        onGranted: () => later(() => (pods.add(worker), schedule())),
        onWaiting() {},
        onSlotRevoked() {},
        onQueuedForNode: (behind) => void state.queued[behind ? 'add' : 'delete'](namespace),
        withdraw() {
          worker.pod = undefined;
          pods.delete(worker);
          later(() => (podQuota.requeue(worker), podQuota.markUnschedulable(worker, false)));
        },
        onPreempted() {
          state.preempted.push(worker.key);
          later(() => (end(worker), void ask(namespace, 1, cpu)));
        },
      };
      podQuota.request(worker);
    }
    return clock.advance(500);
  }
  const running = (namespace: string) => onNode().filter((worker) => worker.namespace === namespace);
  return { clock, state, ask, end, running, pending: () => pods.size - onNode().length };
}

it('gives the next free capacity on a full node to the namespace that has no pod, ahead of older pending pods', async () => {
  const { clock, state, ask, end, running } = cluster(10);
  await ask('big', 50);
  await ask('small');
  await clock.advance(3000);
  end(running('big')[0]!);
  await clock.advance(60_000);
  expect([running('small').length, running('big').length, state.preempted]).toEqual([1, 9, []]);
});

it('preempts the newest pod if none ends, only once for a chain of steps, and lifts the cap later', async () => {
  const { clock, state, ask, end, running } = cluster(10);
  await ask('big', 50);
  await ask('small');
  await clock.advance(13_000);
  for (let step = 0; step < 5; step++) {
    end(running('small')[0]!);
    await clock.advance(1000);
    await ask('small');
  }
  end(running('small')[0]!);
  await clock.advance(POD_CAP_DURATION_MS);
  expect([running('big').length, state.preempted]).toEqual([10, ['big/10']]);
});

it('frees capacity for a small namespace behind two others that want every pod', async () => {
  const { clock, ask, running } = cluster(12);
  for (const namespace of ['a', 'b', 'c']) await ask(namespace, 50);
  await ask('small');
  await clock.advance(30_000);
  expect(running('small')).toHaveLength(1);
});

it.each([
  ['no pod that could ever fit', 'other', 1000],
  ['a namespace that competes only with itself', 'big', 1],
])('preempts nothing for %s', async (_, namespace, cpu) => {
  const { clock, state, ask, running, pending } = cluster(10);
  await ask('big', 50);
  await ask(namespace, 1, cpu);
  await clock.advance(60_000);
  expect([running('big').length, pending(), state.preempted]).toEqual([10, 41, []]);
});

it('backs off from preempting if something else takes the freed capacity', async () => {
  const { clock, state, ask } = cluster(40);
  await ask('big', 50);
  state.cpus = 0;
  await ask('small');
  await clock.advance(600_000);
  expect(state.preempted.length).toBeLessThanOrEqual(6);
});

it('stops no pod with limits.preemption off', async () => {
  const { clock, state, ask } = cluster(10, false);
  await ask('big', 50);
  await ask('small');
  await clock.advance(60_000);
  expect(state.preempted).toEqual([]);
});

it("queues a pod without a deadline behind other workers' pods, but not one that could never fit", async () => {
  const { clock, state, ask } = cluster(10);
  await ask('big', 50);
  await ask('huge', 1, 1000);
  await clock.advance(40_000);
  expect([...state.queued]).toEqual(['big']);
});
