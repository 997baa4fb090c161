import { isDeepStrictEqual } from 'node:util';
import type { V1Secret } from '@kubernetes/client-node';
import { z } from 'zod';
import type {
  ConfigMapObject,
  JobObject,
  KubeObject,
  LeaseSpec,
  PodObject,
  ResourceKind,
} from '../../../kube/objects.ts';
import { toObjectDocument, type InputDocument } from '../../parse/document.ts';
import type { RunRef } from '../../run/worker-settings.ts';
import { API_VERSION } from '../manifest.ts';
import type { runBlobSchema, runCommandSchema, runRecordSchema, TemplateStatus, WorkflowStatus } from './schemas.ts';

/** The spec is unvalidated until `defineWorkflow` has parsed it. */
export type WorkflowObject = KubeObject & {
  spec: unknown;
  status?: WorkflowStatus;
  /** Set on the informer's copy if the spec's large fields were removed. */
  isSpecTrimmed?: boolean;
  /** Set with `isSpecTrimmed`: the interval between status writes, which is computed from the full spec. */
  statusPauseMs?: number;
};
export type WorkflowTemplateObject = KubeObject & { spec: unknown; status?: TemplateStatus; isSpecTrimmed?: boolean };
export type RunCommandObject = KubeObject & z.infer<typeof runCommandSchema>;

function kind<T>(apiVersion: string, name: string): ResourceKind<KubeObject & T> {
  return { apiVersion, kind: name, plural: `${name.toLowerCase()}s` };
}

export const customKinds = {
  workflows: kind<WorkflowObject>(API_VERSION, 'Workflow'),
  templates: kind<WorkflowTemplateObject>(API_VERSION, 'WorkflowTemplate'),
  commands: kind<RunCommandObject>(API_VERSION, 'RunCommand'),
  records: kind<z.infer<typeof runRecordSchema>>(API_VERSION, 'RunRecord'),
  blobs: kind<z.infer<typeof runBlobSchema>>(API_VERSION, 'RunBlob'),
  jobs: kind<JobObject>('batch/v1', 'Job'),
  pods: kind<PodObject>('v1', 'Pod'),
  configMaps: kind<ConfigMapObject>('v1', 'ConfigMap'),
  secrets: kind<Omit<V1Secret, 'metadata'>>('v1', 'Secret'),
  events: kind<KubeObject>('v1', 'Event'),
  leases: kind<{ spec: LeaseSpec }>('coordination.k8s.io/v1', 'Lease'),
};

/** True if the status says that the run has no log yet. */
export const isWorkflowPending = ({ status }: WorkflowObject): boolean => (status?.phase ?? 'Pending') === 'Pending';

export function toRunRef({ metadata: { namespace, name, uid } }: KubeObject): RunRef {
  return { namespace, name, uid };
}

/** Rebuilds the manifest as its author wrote it. The kind is passed in because the items of a list lack it. */
export function toInputDocument(
  of: ResourceKind<KubeObject>,
  { metadata, spec }: KubeObject & { spec: unknown },
): InputDocument {
  const { name, annotations } = metadata;
  return toObjectDocument({
    apiVersion: of.apiVersion,
    kind: of.kind,
    metadata: { name },
    spec: restoreAppliedSpec(spec, annotations),
  });
}

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const step = z.looseObject({ outputSchema: z.unknown().optional() });
const specSchema = z.looseObject({ defaults: step.optional(), steps: z.array(step).optional() });
const manifestSchema = z.object({ spec: specSchema });

type Step = z.infer<typeof step>;

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== 'object' || value === null) return value;
  const present = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(present.map(([key, member]) => [key, withoutNulls(member)]));
}

/** A schema that differs in more than its nulls was edited after the apply, and is left unchanged. */
function restoreOutputSchema(stored: Step, applied: Step | undefined): Step {
  const { outputSchema } = applied ?? {};
  const isSame = outputSchema && isDeepStrictEqual(withoutNulls(outputSchema), stored.outputSchema);
  return isSame ? { ...stored, outputSchema } : stored;
}

/**
 * Returns the spec of a Workflow or a template with the nulls in its output schemas restored.
 *
 * Client-side `kubectl apply` drops null values, so `{const: null}` would accept anything. It also writes the whole
 * manifest into an annotation, which is where the original schemas are read from.
 */
export function restoreAppliedSpec(spec: unknown, annotations: Record<string, string> = {}): unknown {
  const manifest = annotations[LAST_APPLIED];
  if (!manifest?.includes(':null')) return spec;
  try {
    const applied = manifestSchema.parse(JSON.parse(manifest)).spec;
    const { defaults, steps } = specSchema.parse(spec);
    return {
      ...(spec as object),
      ...(defaults && { defaults: restoreOutputSchema(defaults, applied.defaults) }),
      ...(steps && { steps: steps.map((stored, index) => restoreOutputSchema(stored, applied.steps?.[index])) }),
    };
  } catch {
    // Anyone can write the annotation. A malformed spec is reported by validation later.
    return spec;
  }
}
