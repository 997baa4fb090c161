import type * as k8s from '@kubernetes/client-node';

export interface NamespacedName {
  namespace: string;
  name: string;
}

export interface ObjectMeta extends NamespacedName {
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

type WithMetadata<T> = KubeObject & Omit<T, 'metadata'>;

export type JobObject = WithMetadata<k8s.V1Job>;
export type PodObject = WithMetadata<k8s.V1Pod>;
export type ConfigMapObject = WithMetadata<k8s.V1ConfigMap>;
export type DeploymentObject = WithMetadata<k8s.V1Deployment>;
export type NamespaceObject = WithMetadata<k8s.V1Namespace>;
export type ResourceQuotaObject = WithMetadata<k8s.V1ResourceQuota>;
export type EventObject = KubeObject & { involvedObject: { name: string; uid: string }; message: string };
export type LeaseObject = KubeObject & { spec: LeaseSpec };

type LeaseSpec = { holderIdentity?: string; leaseDurationSeconds?: number; acquireTime?: string; renewTime?: string };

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
  secrets: defineKind<WithMetadata<k8s.V1Secret>>('v1', 'Secret'),
};

function defineKind<T extends KubeObject>(apiVersion: string, kind: string): ResourceKind<T> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

/** The `namespace/name` key by which informers and work queues identify an object. */
export const objectKey = ({ namespace, name }: NamespacedName): string => `${namespace}/${name}`;
