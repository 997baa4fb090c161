// A Workflow's spec can be 1 MiB and is read only to start the run, so the informers cache large specs in trimmed form.
import { restoreAppliedSpec, type WorkflowObject, type WorkflowTemplateObject } from '../../core/api/crds/kinds.ts';
import { KiB } from '../../core/limits.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { estimateJsonLength } from '../../engine/driver/memory.ts';
import { getStatusIntervalMs } from './status.ts';

/** The fields that are read from the informer's copy. */
const KEPT_FIELDS = new Set(['templateRef', 'ttlSecondsAfterFinished', 'schedule']);

const pickKeptFields = (spec: unknown): object =>
  Object.fromEntries(Object.entries(spec ?? {}).filter(([field]) => KEPT_FIELDS.has(field)));

/** A smaller spec is cached until its run ends, which saves a request at the start. */
const MAX_CACHED_SPEC_BYTES = 16 * KiB;

export function trimWorkflowSpec(workflow: WorkflowObject): WorkflowObject {
  if (!isFinalPhase(workflow.status?.phase)) {
    const spec = restoreAppliedSpec(workflow.spec, workflow.metadata.annotations);
    if (estimateJsonLength(spec) <= MAX_CACHED_SPEC_BYTES) return { ...workflow, spec };
  }
  const statusIntervalMs = getStatusIntervalMs(workflow);
  return { ...workflow, spec: pickKeptFields(workflow.spec), isSpecTrimmed: true, statusIntervalMs };
}

export function trimTemplateSpec(template: WorkflowTemplateObject): WorkflowTemplateObject {
  if (estimateJsonLength(template.spec) <= MAX_CACHED_SPEC_BYTES) return template;
  return { ...template, spec: pickKeptFields(template.spec), isSpecTrimmed: true };
}
