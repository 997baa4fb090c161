// A Workflow's spec can be 1 MiB, and is read only to start its run. So the informer keeps a large one's bulk out of memory.
import { KiB } from '../../core/limits.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { lengthOf } from '../driver/memory.ts';
import { appliedSpec } from '../kubernetes/applied-spec.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { TemplateObject, WorkflowObject } from '../kubernetes/objects.ts';
import { pauseAfterWrite } from './status-writer.ts';
import type { Term } from './term.ts';

/** The fields that are read from the informer's copy. All others are its bulk. */
const KEPT_FIELDS = new Set(['templateRef', 'ttlSecondsAfterFinished', 'schedule']);

const keptFields = (spec: unknown): object =>
  Object.fromEntries(Object.entries(spec ?? {}).filter(([field]) => KEPT_FIELDS.has(field)));

/** A smaller spec is kept until its run ends, which saves a request at the start. */
const KEPT_BYTES = 16 * KiB;

export function withoutBulk(workflow: WorkflowObject): WorkflowObject {
  if (!hasEnded(workflow.status?.phase)) {
    const spec = appliedSpec(workflow.spec, workflow.metadata.annotations);
    if (lengthOf(spec) <= KEPT_BYTES) return { ...workflow, spec };
  }
  return { ...workflow, spec: keptFields(workflow.spec), lacksBulk: true, statusPauseMs: pauseAfterWrite(workflow) };
}

export function templateWithoutBulk(template: TemplateObject): TemplateObject {
  if (lengthOf(template.spec) <= KEPT_BYTES) return template;
  return { ...template, spec: keptFields(template.spec), lacksBulk: true };
}

/** Throws where the Workflow is gone, which the watch will soon show. */
export async function withBulk({ api, signal }: Term, workflow: WorkflowObject): Promise<WorkflowObject> {
  if (!workflow.lacksBulk) return workflow;
  const { namespace, name, uid } = workflow.metadata;
  const whole = await new Collection(api, kinds.workflows, namespace).get(name, signal);
  if (whole?.metadata.uid !== uid) throw new Error('the Workflow has been deleted');
  return whole;
}
