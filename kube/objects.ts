import type {
  V1ConfigMap,
  V1Deployment,
  V1Job,
  V1Namespace,
  V1Pod,
  V1ResourceQuota,
  V1Secret,
} from '@kubernetes/client-node';

export interface ObjectMeta {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: { kind: string; name: string; uid: string }[];
  managedFields?: unknown;
}

export interface KubeObject {
  metadata: ObjectMeta;
}

export type JobObject = KubeObject & Omit<V1Job, 'metadata'>;
export type PodObject = KubeObject & Omit<V1Pod, 'metadata'>;
export type ConfigMapObject = KubeObject & Omit<V1ConfigMap, 'metadata'>;
export type DeploymentObject = KubeObject & Omit<V1Deployment, 'metadata'>;
export type NamespaceObject = KubeObject & Omit<V1Namespace, 'metadata'>;
export type ResourceQuotaObject = KubeObject & Omit<V1ResourceQuota, 'metadata'>;
export type EventObject = KubeObject & { involvedObject: { name: string; uid: string }; message: string };
export type LeaseObject = KubeObject & { spec: LeaseSpec };

interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
}

export interface ResourceKind<T extends KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set. It only carries the type of the kind's objects. */
  object?: T;
}

export const builtinKinds = {
  configMaps: defineKind<ConfigMapObject>('v1', 'ConfigMap'),
  deployments: defineKind<DeploymentObject>('apps/v1', 'Deployment'),
  events: defineKind<EventObject>('v1', 'Event'),
  jobs: defineKind<JobObject>('batch/v1', 'Job'),
  leases: defineKind<LeaseObject>('coordination.k8s.io/v1', 'Lease'),
  namespaces: defineKind<NamespaceObject>('v1', 'Namespace'),
  pods: defineKind<PodObject>('v1', 'Pod'),
  resourceQuotas: defineKind<ResourceQuotaObject>('v1', 'ResourceQuota'),
  secrets: defineKind<KubeObject & Omit<V1Secret, 'metadata'>>('v1', 'Secret'),
};

function defineKind<T extends KubeObject>(apiVersion: string, kind: string): ResourceKind<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

/** The `namespace/name` key by which informers and work queues identify an object. */
export function objectKey({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}
