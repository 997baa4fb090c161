import type { V1Job, V1Pod } from '@kubernetes/client-node';
import type { ConfigMap } from '../core/catalog/pack/config-maps.ts';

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
export type ConfigMapObject = KubeObject & ConfigMap;

export interface LeaseSpec {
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

export function objectKey({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}
