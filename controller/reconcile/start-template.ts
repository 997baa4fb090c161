import { z } from 'zod';
import { sleep } from '../../core/clock.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { objectNameSchema } from '../../core/workflow/metadata.ts';
import { Collection } from '../kubernetes/collection.ts';
import { labels, templateLabel } from '../kubernetes/names.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { TemplateObject, WorkflowObject } from '../kubernetes/objects.ts';
import { admission, scheduledAt } from '../schedule/scheduled-run.ts';
import type { Term } from './term.ts';

type Reach = Pick<Term, 'api' | 'clock' | 'signal'>;

const referenceSchema = z.object({ templateRef: z.object({ name: objectNameSchema }) });

/** The scheduler lists a run just after it has created it, which is not worth a status and an Event. */
const LOOKS = 20;
const LOOK_EVERY_MS = 100;

export const templateNameOf = ({ spec }: WorkflowObject): string | undefined =>
  referenceSchema.safeParse(spec).data?.templateRef.name;

/**
 * The template that the Workflow names, if it names one; or why the run waits for it, or will never start.
 * The API server is asked, so that a run which is applied after an edit of its template has that edit.
 */
export async function templateFor(
  reach: Reach,
  workflow: WorkflowObject,
): Promise<{ template: TemplateObject | undefined } | { waiting: Cause } | { entry: Entry }> {
  const { api, clock, signal } = reach;
  const { metadata } = workflow;
  const name = templateNameOf(workflow);
  if (name === undefined) return { template: undefined };
  await label(reach, workflow, name);
  const at = scheduledAt(name, metadata);
  for (let look = 0; look < LOOKS; look++) {
    const template = await new Collection(api, kinds.templates, metadata.namespace).get(name, signal);
    if (!template) {
      const message = `the namespace "${metadata.namespace}" has no WorkflowTemplate "${name}". The run starts once it is applied.`;
      return { waiting: { reason: 'TemplateMissing', message } };
    }
    const verdict = at === undefined ? 'admitted' : admission(template.status, metadata.uid, at);
    if (verdict === 'admitted') return { template };
    if (verdict !== 'open') return { entry: { kind: 'Finished', phase: 'Cancelled', cause: verdict } };
    await sleep(clock, LOOK_EVERY_MS, signal);
  }
  return { waiting: { reason: 'AwaitingSchedule', message: `the template "${name}" does not list this run yet` } };
}

async function label({ api, signal }: Reach, { metadata }: WorkflowObject, template: string): Promise<void> {
  const value = templateLabel(template);
  if (metadata.labels?.[labels.template] === value) return;
  await api.call({
    method: 'PATCH',
    path: `${new Collection(api, kinds.workflows, metadata.namespace).path}/${metadata.name}`,
    // A UID can't change, so a later Workflow of this name refuses the patch.
    body: { metadata: { uid: metadata.uid, labels: { [labels.template]: value } } },
    headers: { 'content-type': 'application/merge-patch+json' },
    signal,
  });
}
