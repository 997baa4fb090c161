import { z } from 'zod';
import {
  customKinds,
  toInputDocument,
  type WorkflowObject,
  type WorkflowTemplateObject,
} from '../../core/api/crds/kinds.ts';
import { labelKeys, toTemplateLabel } from '../../core/api/labels.ts';
import { objectNameSchema } from '../../core/api/metadata.ts';
import type { CatalogSnapshot } from '../../core/catalog/pin.ts';
import { sleep } from '../../core/clock.ts';
import { buildTrackRecord, TRACK_RECORD_RUNS } from '../../core/feedback/track-record.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { compareText } from '../../core/text.ts';
import { ApiError, hasHttpStatus } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { checkScheduledStart, getScheduledTime } from '../schedule/plan.ts';
import type { StartInput, StartNeeds } from '../tasks/resolve-workflow.ts';
import type { LeaderContext } from './context.ts';
import { findPastRun } from './rerun.ts';
import { TaskPendingError, type StartTasks } from './start-tasks.ts';

/** Unlike the other reasons for which a run is Pending, this one is not a problem. */
export const RESOLVING: Readonly<Cause> = {
  reason: 'Resolving',
  message: 'the controller is checking the workflow and choosing its skills',
};

/** The first event of a run's log, with the catalog snapshot that it pins, or else why the run must wait. */
type RunStart = { event: RunEvent; snapshot?: CatalogSnapshot } | { waiting: Cause };

type StartedEvent = EventOfKind<'Started'>;
type FoundTemplate = { template: WorkflowTemplateObject | undefined } | RunStart;

const getVersion = ({ metadata }: KubeObject): string => `${metadata.uid}@${metadata.generation}`;
const templateRefSchema = z.object({ templateRef: z.object({ name: objectNameSchema }) });

/** The scheduler lists a run just after creating it. Polling avoids a status write and an Event for that gap. */
const MAX_POLLS = 20;
const POLL_MS = 100;

/** Fetches a Workflow's template, past run and catalog, and expands it into steps in a task process. */
export function prepareStart(context: LeaderContext, workflow: WorkflowObject, tasks: StartTasks): Promise<RunStart> {
  return resolveStart(context, workflow, tasks).catch((error: unknown): RunStart => {
    if (!(error instanceof InputError)) return { waiting: toPendingCause(error) };
    // An invalid Workflow gets a first event that fails the run.
    const cause: Cause = { reason: 'InvalidWorkflow', message: error.message };
    return { event: { kind: 'Finished', phase: 'Failed', cause } };
  });
}

/** Turns an error in starting a run into the reason why it stays Pending. Rethrows an error that a retry may fix. */
export function toPendingCause(error: unknown): Cause {
  if (error instanceof TaskPendingError) return RESOLVING;
  // Admission control rejects with any of these.
  if (hasHttpStatus(error, 400, 403, 422)) {
    return { reason: 'CatalogRefused', message: `the catalog can't be pinned: ${getErrorMessage(error)}` };
  }
  // API server and network errors are retried soon. Any other error would only recur, so it goes in the status.
  if (error instanceof ApiError || getErrorCode(error) !== undefined) throw error;
  return { reason: 'CannotStart', message: getErrorMessage(error) };
}

async function resolveStart(context: LeaderContext, workflow: WorkflowObject, tasks: StartTasks): Promise<RunStart> {
  const { namespace } = workflow.metadata;
  const referenced = await findTemplate(context, workflow);
  if (!('template' in referenced)) return referenced;
  const input: StartInput = {
    namespace,
    workflow: toInputDocument(customKinds.workflows, workflow).value,
    template: referenced.template && toInputDocument(customKinds.templates, referenced.template).value,
    profiles: context.template.profiles,
    image: context.template.image,
  };
  const versions = [workflow, referenced.template].map((each) => each && getVersion(each));
  const inspect = (name: string): Promise<StartNeeds> =>
    tasks.result(name, versions.join(), (signal) =>
      context.tasks.run('inspectWorkflow', { ...input }, { namespace, signal }),
    );

  let needs = await inspect('inspect');
  while ('pastRun' in needs) {
    const pastRun = await findPastRun(context, namespace, needs.pastRun);
    if ('waiting' in pastRun) return pastRun;
    input.past = pastRun.past;
    versions.push(pastRun.past.uid);
    needs = await inspect('inspect with its past');
  }

  const found = await context.catalogs.find(namespace, needs.catalog, needs.candidate);
  if ('missing' in found) return { waiting: found.missing };
  const { layers, loaded } = found;
  const key = [...versions, ...layers.map((layer) => layer.key)].join();
  const { event, snapshot } = await tasks.result('resolve', key, async (signal) => {
    await loaded;
    return context.tasks.run('resolveWorkflow', input, { namespace, signal, layers });
  });
  return { event: addTrackRecord(event, context.informers.workflows.byIndex(namespace)), snapshot };
}

/** Throws if the Workflow is gone, which the informer will soon show. */
export async function fetchFullWorkflow(context: LeaderContext, workflow: WorkflowObject): Promise<WorkflowObject> {
  if (!workflow.isSpecTrimmed) return workflow;
  const { namespace, name, uid } = workflow.metadata;
  const whole = await new ResourceClient(context.api, customKinds.workflows, namespace).get(name, context.signal);
  if (whole?.metadata.uid !== uid) throw new Error('the Workflow has been deleted');
  return whole;
}

export const getTemplateName = ({ spec }: WorkflowObject): string | undefined =>
  templateRefSchema.safeParse(spec).data?.templateRef.name;

/**
 * Returns the template that the Workflow references, if any, or why the run must wait or will never start. It reads
 * from the API server, so that a run applied after a template edit always sees that edit.
 */
async function findTemplate({ api, clock, signal }: LeaderContext, workflow: WorkflowObject): Promise<FoundTemplate> {
  const { metadata } = workflow;
  const name = getTemplateName(workflow);
  if (name === undefined) return { template: undefined };
  const label = toTemplateLabel(name);
  if (metadata.labels?.[labelKeys.template] !== label) {
    const workflows = new ResourceClient(api, customKinds.workflows, metadata.namespace);
    await workflows.patchMetadata(workflow, { labels: { [labelKeys.template]: label } }, signal);
  }

  const at = getScheduledTime(name, metadata);
  for (let poll = 0; poll < MAX_POLLS; poll++) {
    const template = await new ResourceClient(api, customKinds.templates, metadata.namespace).get(name, signal);
    if (!template) {
      const message = `the namespace "${metadata.namespace}" has no WorkflowTemplate "${name}". The run starts once it is applied.`;
      return { waiting: { reason: 'TemplateMissing', message } };
    }
    const verdict = at === undefined ? 'admitted' : checkScheduledStart(template.status, metadata.uid, at);
    if (verdict === 'admitted') return { template };
    if (verdict !== 'open') return { event: { kind: 'Finished', phase: 'Cancelled', cause: verdict } };
    await sleep(clock, POLL_MS, signal);
  }
  return { waiting: { reason: 'AwaitingSchedule', message: `the template "${name}" does not list this run yet` } };
}

/** For a run with a goal, adds the skill sets that did well in the latest Workflows, read from statuses, not logs. */
export function addTrackRecord(event: StartedEvent, workflows: readonly WorkflowObject[]): StartedEvent {
  if (event.spec.goal === undefined) return event;
  const latest = workflows
    .flatMap(({ status }) => (status && isFinalPhase(status.phase) ? status : []))
    .sort((a, b) => compareText(b.completionTime ?? '', a.completionTime ?? ''))
    .slice(0, TRACK_RECORD_RUNS);
  return { ...event, trackRecord: buildTrackRecord(latest.flatMap(({ fingerprints = [] }) => fingerprints)) };
}
