import type { V1ContainerStatus } from '@kubernetes/client-node';
import { annotations, labels } from '../kubernetes/names.ts';
import type { JobObject, KubeObject, Metadata, PodObject } from '../kubernetes/objects.ts';

/** The Job controller's label on a pod. Unlike the owner reference, it stays when the pod is orphaned. */
export const JOB_NAME = 'batch.kubernetes.io/job-name';

export type EventObject = KubeObject & { involvedObject: { name: string; uid: string }; message: string };

function pick(from: Record<string, string> | undefined, keys: string[]): Record<string, string> {
  return Object.fromEntries(Object.entries(from ?? {}).filter(([key]) => keys.includes(key)));
}

function slim(metadata: Metadata): Metadata {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    creationTimestamp,
    deletionTimestamp,
    labels: pick(metadata.labels, [labels.run, labels.worker, JOB_NAME]),
    annotations: pick(metadata.annotations, [annotations.workflow]),
  };
}

/** What the launcher reads of a Job, a pod and an Event. The rest is most of their bytes. */
export function slimJob({ metadata, status }: JobObject): JobObject {
  return { metadata: slim(metadata), status: { failed: status?.failed, succeeded: status?.succeeded } };
}

export function slimPod({ metadata, spec, status = {} }: PodObject): PodObject {
  const states = (all?: V1ContainerStatus[]): V1ContainerStatus[] | undefined =>
    all?.map(({ name, state }) => ({ name, state }) as V1ContainerStatus);
  return {
    metadata: slim(metadata),
    spec: spec && {
      nodeName: spec.nodeName,
      nodeSelector: spec.nodeSelector,
      tolerations: spec.tolerations,
      affinity: spec.affinity,
      runtimeClassName: spec.runtimeClassName,
      containers: spec.containers.map(({ name, resources }) => ({
        name,
        resources: { requests: resources?.requests },
      })),
    },
    status: {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      conditions: status.conditions?.filter(({ type }) => type === 'PodScheduled' || type === 'DisruptionTarget'),
      initContainerStatuses: states(status.initContainerStatuses),
      containerStatuses: states(status.containerStatuses),
    },
  };
}

export function slimEvent({ metadata, involvedObject: { name, uid }, message }: EventObject): EventObject {
  return { metadata: slim(metadata), involvedObject: { name, uid }, message: (message ?? '').slice(0, 1000) };
}
