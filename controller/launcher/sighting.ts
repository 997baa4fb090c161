import type { Cause } from '../../core/run/entry.ts';
import type { Sighting } from '../engine/decision.ts';
import type { PodObject } from '../kubernetes/objects.ts';
import { WORKER_CONTAINER } from './job.ts';

const PASSING_WAITS = new Set(['ContainerCreating', 'PodInitializing']);

/** Kubernetes alternates between these two for one cause. */
const IMAGE_WAITS = new Set(['ErrImagePull', 'ImagePullBackOff']);

/** What a pod says of its worker. */
export function sightingOf({ metadata, status }: PodObject): Sighting {
  const cause = (reason: string, what: string): Cause => ({ reason, message: `pod ${metadata.name} ${what}`.trim() });
  const condition = (type: string, holds: string): { reason?: string; message?: string } | undefined =>
    status?.conditions?.find((each) => each.type === type && each.status === holds);
  const { terminated, waiting, running } =
    status?.containerStatuses?.find(({ name }) => name === WORKER_CONTAINER)?.state ?? {};

  if (terminated?.reason === 'OOMKilled') {
    const mend = "ran out of memory. Raise the workers' memory limit in the chart's values.";
    return { state: 'crashed', cause: cause('OOMKilled', mend), retryable: true };
  }
  const disruption = condition('DisruptionTarget', 'True');
  if (disruption) return { state: 'lost', cause: cause('Evicted', `was evicted: ${disruption.message}`) };
  if (metadata.deletionTimestamp) return { state: 'lost', cause: cause('PodDeleted', 'was deleted') };
  if (terminated) {
    const what = `exited with status ${terminated.exitCode} before its result. ${terminated.message?.slice(-1000) ?? ''}`;
    return { state: 'crashed', cause: cause('WorkerCrashed', what), retryable: true };
  }
  if (status?.phase === 'Failed') {
    return { state: 'lost', cause: cause(status.reason ?? 'PodFailed', `was refused by its node: ${status.message}`) };
  }
  if (running) return { state: 'running' };
  if (waiting?.reason && !PASSING_WAITS.has(waiting.reason)) {
    const reason = IMAGE_WAITS.has(waiting.reason) ? 'ImagePullBackOff' : waiting.reason;
    return { state: 'heldUp', cause: cause(reason, `can't start: ${waiting.message ?? waiting.reason}`) };
  }
  const unscheduled = condition('PodScheduled', 'False');
  if (!unscheduled) return { state: 'starting' };
  return {
    state: 'heldUp',
    cause: cause(unscheduled.reason ?? 'Unschedulable', `has no node: ${unscheduled.message}`),
  };
}
