import type { Cause } from '../../core/run/report.ts';
import { annotations, labels, scheduledName, templateLabel, timeOf } from '../kubernetes/names.ts';
import type { TemplateStatus } from '../kubernetes/resources.ts';
import type { Metadata } from '../kubernetes/objects.ts';

/** The reason of a scheduled Workflow that never started, as its time was closed without it. */
export const SUPERSEDED = 'Superseded';

/** The Workflow for one time. It has no owner, so that deleting its template leaves it. */
export function scheduledWorkflow(template: string, at: number): object {
  return {
    metadata: {
      name: scheduledName(template, at),
      labels: { [labels.template]: templateLabel(template) },
      annotations: { [annotations.scheduledAt]: timeOf(at) },
    },
    spec: { templateRef: { name: template } },
  };
}

/** The time that the template's schedule made this Workflow for. A copy under another name is an ordinary run. */
export function scheduledAt(template: string, metadata: Pick<Metadata, 'name' | 'annotations'>): number | undefined {
  const at = Date.parse(metadata.annotations?.[annotations.scheduledAt] ?? '');
  return Number.isFinite(at) && metadata.name === scheduledName(template, at) ? at : undefined;
}

/**
 * Whether a scheduled Workflow may start. Its name can't keep a time to one run, since a deleted run frees its name.
 * So it starts only once the template's status lists its UID, and the write that lists it also closes its time.
 */
export function admission(status: TemplateStatus | undefined, uid: string, at: number): 'admitted' | 'open' | Cause {
  if (status?.active?.some((run) => run.uid === uid)) return 'admitted';
  if (Date.parse(status?.nextScheduleTime ?? '') <= at) return 'open';
  const message = `the schedule has gone past ${timeOf(at)} without this Workflow, and starts no second run for one time. Submit the template to run it now.`;
  return { reason: SUPERSEDED, message };
}
