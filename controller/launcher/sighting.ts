import type { V1ContainerStatus } from '@kubernetes/client-node';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Sighting } from '../engine/decision.ts';
import type { PodObject } from '../kubernetes/objects.ts';
import { TOOL_CONTAINER } from './tool-container.ts';

const PASSING_WAITS = new Set(['ContainerCreating', 'PodInitializing']);

/** Kubernetes alternates between these two for one cause. */
const IMAGE_WAITS = new Set(['ErrImagePull', 'ImagePullBackOff']);

/** What a pod says of its worker. A container that something else injected can hold it up, but can't fail it. */
export function sightingOf({ metadata, status }: PodObject, missingMount?: string): Sighting {
  const cause = (reason: string, what: string): Cause => ({ reason, message: `pod ${metadata.name} ${what}`.trim() });
  const condition = (type: string, holds: string): { reason?: string; message?: string } | undefined =>
    status?.conditions?.find((each) => each.type === type && each.status === holds);
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const own = all.filter(({ name }) => name === 'worker' || name === TOOL_CONTAINER);

  const starved = own.find(({ state }) => state?.terminated?.reason === 'OOMKilled');
  if (starved) {
    const limit =
      starved.name === TOOL_CONTAINER
        ? 'resources.limits.memory in the step'
        : "worker.resources in the chart's values";
    return { state: 'crashed', cause: cause('OOMKilled', `ran out of memory. Raise ${limit}.`), retryable: true };
  }
  const disruption = condition('DisruptionTarget', 'True');
  if (disruption) return { state: 'lost', cause: cause('Evicted', `was evicted: ${disruption.message}`) };
  if (metadata.deletionTimestamp) return { state: 'lost', cause: cause('PodDeleted', 'was deleted') };
  const ended = (status?.phase === 'Failed' ? [...own, ...all] : own).find(hasEndedEarly);
  if (ended) {
    const { exitCode, message = '' } = ended.state?.terminated ?? {};
    // A pod that passes a limit of its own, as on its disk, is stopped with no DisruptionTarget.
    const what = status?.message
      ? `was stopped by its node: ${status.message}`
      : `lost its container "${ended.name}", which exited with status ${exitCode}. ${message.slice(-1000)}`;
    return { state: 'crashed', cause: cause('WorkerCrashed', what), retryable: true };
  }
  if (status?.phase === 'Failed') {
    return { state: 'lost', cause: cause(status.reason ?? 'PodFailed', `was refused by its node: ${status.message}`) };
  }
  if (own.length > 0 && own.every(({ state }) => !state?.waiting)) return { state: 'running' };
  const waiting = all
    .map(({ state }) => state?.waiting)
    .find((each) => each?.reason && !PASSING_WAITS.has(each.reason));
  if (waiting?.reason) {
    const reason = IMAGE_WAITS.has(waiting.reason) ? 'ImagePullBackOff' : waiting.reason;
    return { state: 'heldUp', cause: cause(reason, `can't start: ${waiting.message ?? waiting.reason}`) };
  }
  if (missingMount) return { state: 'heldUp', cause: cause('FailedMount', `can't start: ${missingMount}`) };
  const unscheduled = condition('PodScheduled', 'False');
  if (!unscheduled) return { state: 'starting' };
  return {
    state: 'heldUp',
    cause: cause(unscheduled.reason ?? 'Unschedulable', `has no node: ${unscheduled.message}`),
  };
}

/** Why admission refused a Job or its pod. A quota that has not been counted yet refuses as a full one does. */
export function refusalOf(what: 'Job' | 'pod', message: string): Cause {
  const other = what === 'Job' ? 'JobRefused' : 'PodRefused';
  const reason = /exceeded quota|status unknown for quota/.test(message) ? QUOTA : other;
  return { reason, message: `its ${what} was refused: ${message.replace(/^Error creating: /, '')}` };
}

/** The tool container ends well once the worker lets it go, which may be before the result is committed. */
function hasEndedEarly({ name, state }: V1ContainerStatus): boolean {
  return state?.terminated !== undefined && (name === 'worker' || state.terminated.exitCode !== 0);
}
