import type { V1ContainerStatus } from '@kubernetes/client-node';
import { parseQuantity } from '../../core/api/field-schemas.ts';
import { toReason, type Reason } from '../../core/api/reasons.ts';
import type { Cause } from '../../core/run/report.ts';
import type { WorkerStatus } from '../../engine/launcher.ts';
import type { PodObject } from '../../kube/objects.ts';
import { TOOL_CONTAINER } from './job-spec.ts';

const TRANSIENT_REASONS = new Set(['ContainerCreating', 'PodInitializing']);

/** Kubernetes alternates between these two reasons for the same cause. */
const IMAGE_PULL_REASONS = new Set(['ErrImagePull', 'ImagePullBackOff']);

/** Derives a worker's status from its pod. An injected sidecar can block the worker's start, but can't fail it. */
export function podToWorkerStatus({ metadata, status }: PodObject, missingMount?: string): WorkerStatus {
  const cause = (reason: Reason, what: string): Cause => ({ reason, message: `pod ${metadata.name} ${what}`.trim() });
  const condition = (type: string, holds: string): { reason?: string; message?: string } | undefined =>
    status?.conditions?.find((each) => each.type === type && each.status === holds);
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const own = all.filter(({ name }) => name === 'worker' || name === TOOL_CONTAINER);

  const oomKilled = own.find(({ state }) => state?.terminated?.reason === 'OOMKilled');
  if (oomKilled) {
    const isTool = oomKilled.name === TOOL_CONTAINER;
    const limit = isTool ? 'resources.limits.memory in the step' : "worker.resources in the chart's values";
    return { state: 'crashed', cause: cause('OOMKilled', `ran out of memory. Raise ${limit}.`), retryable: true };
  }
  const disruption = condition('DisruptionTarget', 'True');
  if (disruption) return { state: 'lost', cause: cause('Evicted', `was evicted: ${disruption.message}`) };
  if (metadata.deletionTimestamp) return { state: 'lost', cause: cause('PodDeleted', 'was deleted') };
  const ended = (status?.phase === 'Failed' ? [...own, ...all] : own).find(hasExitedUnexpectedly);
  if (ended) {
    const { exitCode, message = '' } = ended.state?.terminated ?? {};
    // A pod that exceeds one of its own limits, such as ephemeral storage, gets no DisruptionTarget condition.
    const what = status?.message
      ? `was stopped by its node: ${status.message}`
      : `lost its container "${ended.name}", which exited with status ${exitCode}. ${message.slice(-1000)}`;
    return { state: 'crashed', cause: cause('WorkerCrashed', what), retryable: true };
  }
  if (status?.phase === 'Failed') {
    const reason = status.reason ? toReason(status.reason) : 'PodFailed';
    return { state: 'lost', cause: cause(reason, `was refused by its node: ${status.message}`) };
  }
  if (own.length > 0 && own.every(({ state }) => !state?.waiting)) return { state: 'running' };
  const waits = all.map(({ state }) => state?.waiting);
  const waiting = waits.find((each) => each?.reason && !TRANSIENT_REASONS.has(each.reason));
  if (waiting?.reason) {
    const reason = IMAGE_PULL_REASONS.has(waiting.reason) ? 'ImagePullBackOff' : toReason(waiting.reason);
    return { state: 'blocked', cause: cause(reason, `can't start: ${waiting.message ?? waiting.reason}`) };
  }
  if (missingMount) return { state: 'blocked', cause: cause('FailedMount', `can't start: ${missingMount}`) };
  const unscheduled = condition('PodScheduled', 'False');
  if (!unscheduled) return { state: 'starting' };
  const reason = unscheduled.reason ? toReason(unscheduled.reason) : 'Unschedulable';
  return { state: 'blocked', cause: cause(reason, `has no node: ${unscheduled.message}`) };
}

/** A worker exits with 0 only when it is dismissed, or is asked to stop. */
export function isWorkerDismissed({ status }: PodObject): boolean {
  return status?.containerStatuses?.find(({ name }) => name === 'worker')?.state?.terminated?.exitCode === 0;
}

/** Explains why admission rejected a Job or its pod. A quota whose usage is not computed yet is treated as full. */
export function toAdmissionCause(what: 'Job' | 'pod', message: string): Cause {
  const other = what === 'Job' ? 'JobRefused' : 'PodRefused';
  const reason = /exceeded quota|status unknown for quota/.test(message) ? 'QuotaExceeded' : other;
  return { reason, message: `its ${what} was refused: ${message.replace(/^Error creating: /, '')}` };
}

/** The tool container exits with 0 once the worker disconnects, which may be before the result is committed. */
function hasExitedUnexpectedly({ name, state }: V1ContainerStatus): boolean {
  return state?.terminated !== undefined && (name === 'worker' || state.terminated.exitCode !== 0);
}

/** What a pod needs from a node, and whether it is scheduled. */
export interface PodScheduling {
  node?: string;
  /** The resources that the scheduler reports as insufficient. */
  insufficient: string[];
  /** In milli-units, so that sums are exact. */
  requests: Record<string, number>;
  /** Equal for pods that may run on the same nodes. */
  placement: string;
  runsCommands: boolean;
  createdAt: number;
}

export function readPodScheduling({ metadata, spec, status }: PodObject): PodScheduling {
  const { nodeName: node, containers = [], nodeSelector, tolerations, affinity, runtimeClassName } = spec ?? {};
  const requests: Record<string, number> = { pods: 1000 };
  for (const [resource, quantity] of containers.flatMap(({ resources }) => Object.entries(resources?.requests ?? {}))) {
    requests[resource] = (requests[resource] ?? 0) + Math.round(parseQuantity(quantity) * 1000);
  }
  // For example "0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu. preemption: …"
  const message = status?.conditions?.find(({ type }) => type === 'PodScheduled')?.message ?? '';
  const reported = message.match(/(?<=(?:Insufficient|Too many) )[\w./-]*\w/g) ?? [];
  return {
    node,
    insufficient: node === undefined ? [...new Set(reported)] : [],
    requests,
    placement: JSON.stringify({ nodeSelector, tolerations, affinity, runtimeClassName }),
    runsCommands: containers.some(({ name }) => name === TOOL_CONTAINER),
    createdAt: Date.parse(metadata.creationTimestamp),
  };
}
