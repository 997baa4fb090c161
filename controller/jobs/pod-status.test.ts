import { expect, it } from 'vitest';
import type { PodObject } from '../../kube/objects.ts';
import { podToWorkerStatus } from './pod-status.ts';

const containers = (states: Record<string, object>) => ({
  containerStatuses: Object.entries(states).map(([name, state]) => ({ name, state })),
});
const waiting = (reason: string) => containers({ worker: { waiting: { reason, message: 'the detail' } } });
const exited = (exitCode: number, reason = 'Error') => ({ terminated: { exitCode, reason, message: 'the detail' } });
const condition = (type: string, status: string, reason: string) => ({
  conditions: [{ type, status, reason, message: 'the detail' }],
});

function sight(status: object, metadata: object = {}) {
  const workerStatus = podToWorkerStatus({ metadata: { name: 'p', ...metadata }, status } as PodObject);
  return 'cause' in workerStatus
    ? `${workerStatus.state} ${workerStatus.cause.reason}: ${workerStatus.cause.message}`
    : workerStatus.state;
}

it.each<[string, object, RegExp]>([
  ['is new', {}, /^starting$/],
  ['is being created', waiting('ContainerCreating'), /^starting$/],
  ['has no node', condition('PodScheduled', 'False', 'Unschedulable'), /^blocked Unschedulable: .*the detail/],
  ["can't pull", waiting('ErrImagePull'), /^blocked ImagePullBackOff: .*the detail/],
  ['backs off from pulling', waiting('ImagePullBackOff'), /^blocked ImagePullBackOff: /],
  ['lacks a Secret', waiting('CreateContainerConfigError'), /^blocked CreateContainerConfigError: .*the detail/],
  ['runs beside a failed sidecar', containers({ proxy: exited(1), worker: { running: {} } }), /^running$/],
  ['crashed beside a sidecar', containers({ proxy: { running: {} }, worker: exited(1) }), /^crashed .*1\. the detail/],
  ['exited well with no result', containers({ worker: exited(0, 'Completed') }), /^crashed WorkerCrashed: /],
  ['ran out of memory', containers({ worker: exited(137, 'OOMKilled') }), /^crashed OOMKilled: .*Raise/],
  [
    'was killed by an eviction',
    { ...containers({ worker: exited(137) }), ...condition('DisruptionTarget', 'True', 'EvictionByEvictionAPI') },
    /^lost Evicted: .*the detail/,
  ],
  [
    'filled its disk',
    {
      phase: 'Failed',
      reason: 'Evicted',
      message: 'Storage exceeds the limit 1Gi.',
      ...containers({ worker: exited(137) }),
    },
    /^crashed WorkerCrashed: pod p was stopped by its node: Storage exceeds the limit 1Gi.$/,
  ],
  ['was refused by its node', { phase: 'Failed', reason: 'OutOfcpu', message: 'full' }, /^lost OutOfcpu: .*full/],
])('explains a pod that %s', (_, status, expected) => {
  expect(sight(status)).toMatch(expected);
});

it('spends no retry on a worker that exits because its pod is deleted', () => {
  expect(sight(containers({ worker: exited(143) }), { deletionTimestamp: 'now' })).toMatch(/^lost PodDeleted: /);
});
