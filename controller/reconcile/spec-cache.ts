// A Workflow's spec can be 1 MiB, and is read only to start its run. So the informer keeps a large one's bulk out of memory.
import { KiB } from '../../core/limits.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { lengthOf } from '../driver/memory.ts';
import { appliedSpec } from '../kubernetes/applied-spec.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Term } from './term.ts';

const BULK = new Set(['steps', 'source', 'goal', 'agents', 'inputs']);

/** A smaller spec is kept until its run ends, which saves a request at the start. */
const KEPT_BYTES = 16 * KiB;

export function withoutBulk(workflow: WorkflowObject): WorkflowObject {
  if (!hasEnded(workflow.status?.phase)) {
    const spec = appliedSpec(workflow.spec, workflow.metadata.annotations);
    if (lengthOf(spec) <= KEPT_BYTES) return { ...workflow, spec };
  }
  const rest = Object.entries(workflow.spec ?? {}).filter(([field]) => !BULK.has(field));
  return { ...workflow, spec: Object.fromEntries(rest), lacksBulk: true };
}

/** Throws where the Workflow is gone, which the watch will soon show. */
export async function withBulk({ api, signal }: Term, workflow: WorkflowObject): Promise<WorkflowObject> {
  if (!workflow.lacksBulk) return workflow;
  const { namespace, name, uid } = workflow.metadata;
  const whole = await new Collection(api, kinds.workflows, namespace).get(name, signal);
  if (whole?.metadata.uid !== uid) throw new Error('the Workflow has been deleted');
  return whole;
}
