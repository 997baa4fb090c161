import type { V1Job, V1Pod, V1Secret } from '@kubernetes/client-node';
import type { z } from 'zod';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { objectDocument } from '../../core/input/document.ts';
import type { InputDocument } from '../../core/input/document.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { API_VERSION } from '../../core/workflow/manifest.ts';
import { appliedSpec } from './applied-spec.ts';
import type { runBlobSchema, runCommandSchema, runRecordSchema, TemplateStatus, WorkflowStatus } from './resources.ts';

export interface Metadata {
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
  metadata: Metadata;
}

/** Its spec is whatever was applied, until `defineWorkflow` has read it. */
export type WorkflowObject = KubeObject & {
  spec: unknown;
  status?: WorkflowStatus;
  /** Set on the informer's copy where the spec's large fields were left out. */
  lacksBulk?: boolean;
  /** With `lacksBulk`: the pause between two writes of its status, which depends on the whole spec. */
  statusPauseMs?: number;
};
export type TemplateObject = KubeObject & { spec: unknown; status?: TemplateStatus; lacksBulk?: boolean };
export type CommandObject = KubeObject & z.infer<typeof runCommandSchema>;
export type JobObject = KubeObject & Omit<V1Job, 'metadata'>;
export type PodObject = KubeObject & Omit<V1Pod, 'metadata'>;
export type ConfigMapObject = KubeObject & ConfigMap;

export interface LeaseSpec {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
}

export interface Kind<T extends KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set. It carries the type of the kind's objects. */
  object?: T;
}

function kind<T>(apiVersion: string, name: string): Kind<KubeObject & T> {
  return { apiVersion, kind: name, plural: `${name.toLowerCase()}s` };
}

export const kinds = {
  workflows: kind<WorkflowObject>(API_VERSION, 'Workflow'),
  templates: kind<TemplateObject>(API_VERSION, 'WorkflowTemplate'),
  commands: kind<CommandObject>(API_VERSION, 'RunCommand'),
  records: kind<z.infer<typeof runRecordSchema>>(API_VERSION, 'RunRecord'),
  blobs: kind<z.infer<typeof runBlobSchema>>(API_VERSION, 'RunBlob'),
  jobs: kind<JobObject>('batch/v1', 'Job'),
  pods: kind<PodObject>('v1', 'Pod'),
  configMaps: kind<ConfigMapObject>('v1', 'ConfigMap'),
  secrets: kind<Omit<V1Secret, 'metadata'>>('v1', 'Secret'),
  events: kind<KubeObject>('v1', 'Event'),
  leases: kind<{ spec: LeaseSpec }>('coordination.k8s.io/v1', 'Lease'),
};

export function keyOf({ namespace, name }: { namespace: string; name: string }): string {
  return `${namespace}/${name}`;
}

/** Whether the run has no log yet, as far as its status tells. */
export const isPending = ({ status }: WorkflowObject): boolean => (status?.phase ?? 'Pending') === 'Pending';

export function refOf({ metadata: { namespace, name, uid } }: KubeObject): RunRef {
  return { namespace, name, uid };
}

/** The object as its author wrote it. A listed object lacks its kind. */
export function documentOf(of: Kind<KubeObject>, { metadata, spec }: KubeObject & { spec: unknown }): InputDocument {
  const { name, annotations } = metadata;
  return objectDocument({
    apiVersion: of.apiVersion,
    kind: of.kind,
    metadata: { name },
    spec: appliedSpec(spec, annotations),
  });
}
