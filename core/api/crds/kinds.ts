import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { toObjectDocument, type InputDocument } from '../../parse/document.ts';
import type { RunRef } from '../../run/worker-settings.ts';
import { API_VERSION } from '../manifest.ts';
import { LAST_APPLIED } from '../metadata.ts';
import type { runBlobSchema, runCommandSchema, runRecordSchema, TemplateStatus, WorkflowStatus } from './schemas.ts';

/** A custom resource as the API server returns it. Structurally it is a `KubeObject`, which core may not import. */
interface CustomObject {
  metadata: {
    name: string;
    namespace: string;
    uid: string;
    resourceVersion: string;
    generation?: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    managedFields?: unknown;
  };
}

/** The spec is unvalidated until core/workflow/definition.ts has loaded it. */
type ObjectWithSpec = CustomObject & { spec: unknown };

export type WorkflowObject = ObjectWithSpec & {
  status?: WorkflowStatus;
  /** Set on the informer's copy if the spec's large fields were removed. */
  isSpecTrimmed?: boolean;
  /** Set with `isSpecTrimmed`: the interval between status writes, which is computed from the full spec. */
  statusIntervalMs?: number;
};
export type WorkflowTemplateObject = ObjectWithSpec & { status?: TemplateStatus; isSpecTrimmed?: boolean };
export type RunCommandObject = CustomObject & z.infer<typeof runCommandSchema>;

/** Describes a kind to a `ResourceClient`. */
interface CustomKind<T> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set. It only carries the type of the kind's objects. */
  object?: T;
}

export const customKinds = {
  workflows: defineKind<WorkflowObject>('Workflow'),
  templates: defineKind<WorkflowTemplateObject>('WorkflowTemplate'),
  commands: defineKind<RunCommandObject>('RunCommand'),
  records: defineKind<CustomObject & z.infer<typeof runRecordSchema>>('RunRecord'),
  blobs: defineKind<CustomObject & z.infer<typeof runBlobSchema>>('RunBlob'),
};

function defineKind<T>(kind: string): CustomKind<T> {
  return { apiVersion: API_VERSION, kind, plural: `${kind.toLowerCase()}s` };
}

/** True if the status says that the run has no log yet. */
export const isWorkflowPending = ({ status }: WorkflowObject): boolean => (status?.phase ?? 'Pending') === 'Pending';

export function toRunRef({ metadata: { namespace, name, uid } }: CustomObject): RunRef {
  return { namespace, name, uid };
}

/** Rebuilds the manifest as its author wrote it. The kind is passed in because the items of a list lack it. */
export function toInputDocument({ apiVersion, kind }: CustomKind<unknown>, object: ObjectWithSpec): InputDocument {
  const { name, annotations } = object.metadata;
  return toObjectDocument({ apiVersion, kind, metadata: { name }, spec: restoreAppliedSpec(object.spec, annotations) });
}

const stepSchema = z.looseObject({ outputSchema: z.unknown().optional() });
const specSchema = z.looseObject({ defaults: stepSchema.optional(), steps: z.array(stepSchema).optional() });
const manifestSchema = z.object({ spec: specSchema });

type AppliedStep = z.infer<typeof stepSchema>;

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

/** A schema that differs in more than its nulls was edited after the apply, and is left unchanged. */
function restoreOutputSchema(stored: AppliedStep, applied: AppliedStep | undefined): AppliedStep {
  const { outputSchema } = applied ?? {};
  const isSame = outputSchema && isDeepStrictEqual(withoutNulls(outputSchema), stored.outputSchema);
  return isSame ? { ...stored, outputSchema } : stored;
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (typeof value !== 'object' || value === null) return value;
  const present = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(present.map(([key, member]) => [key, withoutNulls(member)]));
}
