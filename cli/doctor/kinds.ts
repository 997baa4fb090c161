import type { V1Deployment, V1Namespace, V1ResourceQuota } from '@kubernetes/client-node';
import type { Kind, KubeObject } from '../../controller/kubernetes/objects.ts';

export type Deployment = KubeObject & Omit<V1Deployment, 'metadata'>;
export type Namespace = KubeObject & Omit<V1Namespace, 'metadata'>;
export type Quota = KubeObject & Omit<V1ResourceQuota, 'metadata'>;

/** Kinds that the controller has no use for. */
export const moreKinds: { deployments: Kind<Deployment>; namespaces: Kind<Namespace>; quotas: Kind<Quota> } = {
  deployments: { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' },
  namespaces: { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' },
  quotas: { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas' },
};
