import { z } from 'zod';
import {
  customKinds,
  toInputDocument,
  toRunRef,
  type WorkflowObject,
  type WorkflowTemplateObject,
} from '../../core/api/crds/kinds.ts';
import { labelKeys, toTemplateLabel } from '../../core/api/labels.ts';
import { objectNameSchema } from '../../core/api/metadata.ts';
import { sleep } from '../../core/clock.ts';
import { buildTrackRecord, TRACK_RECORD_RUNS } from '../../core/feedback/track-record.ts';
import { getErrorCode, getErrorMessage, InputError } from '../../core/parse/diagnostics.ts';
import type { EventOfKind, RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { compareText } from '../../core/text.ts';
import { LogReader } from '../../engine/log/log.ts';
import { isRunProgressing, outlinePastRun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import type { Store } from '../../engine/store.ts';
import { ApiError, hasHttpStatus } from '../../kube/client.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';
import { checkScheduledStart, getScheduledTime } from '../schedule/plan.ts';
import { createKubernetesStore } from '../storage/kubernetes-store.ts';
import type { StartInput, StartNeeds } from '../tasks/resolve-workflow.ts';
import type { LeaderContext } from './context.ts';
import { TaskPendingError, type StartTasks } from './start-tasks.ts';

/** Unlike the other reasons for which a run is Pending, this one is not a problem. */
export const RESOLVING: Readonly<Cause> = {
  reason: 'Resolving',
  message: 'the controller is checking the workflow and choosing its skills',
};

type FirstEvent = { entry: RunEvent } | { waiting: Cause };

/**
 * Prepares the first event of a run's log, or returns why the run must wait. `onPin` is called with the snapshot's
 * parts before they are written, so that they are not garbage collected meanwhile.
 */
export async function prepareFirstEvent(
  context: LeaderContext,
  workflow: WorkflowObject,
  startTasks: StartTasks,
  onPin: (parts: string[]) => void,
): Promise<FirstEvent> {
  const first = await resolveStart(context, workflow, startTasks, onPin).catch(classifyStartError);
  if ('entry' in first) startTasks.clear();
  return first;
}

async function resolveStart(
  context: LeaderContext,
  workflow: WorkflowObject,
  startTasks: StartTasks,
  onPin: (parts: string[]) => void,
): Promise<FirstEvent> {
  const { namespace } = workflow.metadata;
  const named = await findTemplate(context, workflow);
  if (!('template' in named)) return named;
  const input: StartInput = {
    namespace,
    workflow: toInputDocument(customKinds.workflows, workflow).value,
    template: named.template && toInputDocument(customKinds.templates, named.template).value,
    profiles: context.template.profiles,
    image: context.template.image,
  };
  const versions = [workflow, named.template].map(getVersion);
  const inspect = (name: string): Promise<StartNeeds> =>
    startTasks.result(name, versions.join(), (signal) =>
      context.tasks.run('inspectWorkflow', { ...input }, { namespace, signal }),
    );

  let needs = await inspect('inspect');
  while ('pastRun' in needs) {
    const earlier = await findPastRun(context, namespace, needs.pastRun);
    if ('waiting' in earlier) return earlier;
    input.past = earlier.past;
    versions.push(earlier.past.uid);
    needs = await inspect('inspect with its past');
  }

  const found = await context.catalogs.find(namespace, needs.catalog, needs.candidate);
  if ('missing' in found) return { waiting: found.missing };
  const { layers, loaded } = found;
  const key = [...versions, ...layers.map((layer) => layer.key)].join();
  const { entry, snapshot } = await startTasks.result('resolve', key, async (signal) => {
    await loaded;
    return context.tasks.run('resolveWorkflow', input, { namespace, signal, layers });
  });
  onPin(snapshot.pin.parts);
  await context.snapshots.write(namespace, snapshot);
  return { entry: addTrackRecord(entry, context.informers.workflows.byIndex(namespace)) };
}

function getVersion(object: KubeObject | undefined): string | undefined {
  return object && `${object.metadata.uid}@${object.metadata.generation}`;
}

function classifyStartError(error: unknown): FirstEvent {
  if (error instanceof TaskPendingError) return { waiting: RESOLVING };
  // Admission control rejects with any of these.
  if (hasHttpStatus(error, 400, 403, 422))
    return { waiting: { reason: 'CatalogRefused', message: `the catalog can't be pinned: ${getErrorMessage(error)}` } };
  // API server and network errors are retried soon. Any other error would only recur, so it goes in the status.
  if (error instanceof ApiError || getErrorCode(error) !== undefined) throw error;
  if (!(error instanceof InputError)) return { waiting: { reason: 'CannotStart', message: getErrorMessage(error) } };
  return { entry: { kind: 'Finished', phase: 'Failed', cause: { reason: 'InvalidWorkflow', message: error.message } } };
}

type Reach = Pick<LeaderContext, 'api' | 'clock' | 'signal'>;

const referenceSchema = z.object({ templateRef: z.object({ name: objectNameSchema }) });

/**
 * The scheduler lists a run just after creating it. Polling briefly avoids a status write and an Event for that gap.
 */
const MAX_POLLS = 20;
const POLL_MS = 100;

export const getTemplateName = ({ spec }: WorkflowObject): string | undefined =>
  referenceSchema.safeParse(spec).data?.templateRef.name;

/**
 * Returns the template that the Workflow references, if any, or why the run must wait or will never start. It reads
 * from the API server, so that a run applied after a template edit always sees that edit.
 */
async function findTemplate(
  context: Reach,
  workflow: WorkflowObject,
): Promise<{ template: WorkflowTemplateObject | undefined } | { waiting: Cause } | { entry: RunEvent }> {
  const { api, clock, signal } = context;
  const { metadata } = workflow;
  const name = getTemplateName(workflow);
  if (name === undefined) return { template: undefined };
  await ensureTemplateLabel(context, workflow, name);
  const at = getScheduledTime(name, metadata);
  for (let poll = 0; poll < MAX_POLLS; poll++) {
    const template = await new ResourceClient(api, customKinds.templates, metadata.namespace).get(name, signal);
    if (!template) {
      const message = `the namespace "${metadata.namespace}" has no WorkflowTemplate "${name}". The run starts once it is applied.`;
      return { waiting: { reason: 'TemplateMissing', message } };
    }
    const verdict = at === undefined ? 'admitted' : checkScheduledStart(template.status, metadata.uid, at);
    if (verdict === 'admitted') return { template };
    if (verdict !== 'open') return { entry: { kind: 'Finished', phase: 'Cancelled', cause: verdict } };
    await sleep(clock, POLL_MS, signal);
  }
  return { waiting: { reason: 'AwaitingSchedule', message: `the template "${name}" does not list this run yet` } };
}

async function ensureTemplateLabel(
  { api, signal }: Reach,
  { metadata }: WorkflowObject,
  template: string,
): Promise<void> {
  const value = toTemplateLabel(template);
  if (metadata.labels?.[labelKeys.template] === value) return;
  await api.call({
    method: 'PATCH',
    path: `${new ResourceClient(api, customKinds.workflows, metadata.namespace).path}/${metadata.name}`,
    // The UID is immutable, so the patch fails on a later Workflow of the same name.
    body: { metadata: { uid: metadata.uid, labels: { [labelKeys.template]: value } } },
    headers: { 'content-type': 'application/merge-patch+json' },
    signal,
  });
}

export function openPastStore({ api, storage }: LeaderContext, run: RunRef): Store {
  return createKubernetesStore(api, run, { s3: storage.s3 ?? 'off' });
}

/** Finds the run that a Workflow's `rerun` names, in the same namespace only, or returns why the rerun must wait. */
async function findPastRun(
  context: LeaderContext,
  namespace: string,
  of: string,
): Promise<{ past: PastRunOutline } | { waiting: Cause }> {
  const workflow = await new ResourceClient(context.api, customKinds.workflows, namespace).get(of, context.signal);
  if (!workflow || workflow.metadata.deletionTimestamp) {
    const message = `the namespace "${namespace}" has no Workflow "${of}" to run again. Apply it, or delete this one.`;
    return { waiting: { reason: 'PastRunMissing', message } };
  }
  const read = async (): Promise<Run> =>
    replay(await new LogReader(openPastStore(context, toRunRef(workflow)), context.signal).readNew());
  const run = await context.memory.reads.for(namespace)(workflow.status?.storage?.bytes ?? 0, context.signal, read);
  if (!isRunProgressing(run)) return { past: outlinePastRun(of, run, workflow.metadata.uid) };
  const message = `the Workflow "${of}" is still at work. This one starts once that ends, or waits for a person.`;
  return { waiting: { reason: 'PastRunAtWork', message } };
}

type Started = EventOfKind<'Started'>;

/**
 * Adds the track record to the first event of a run that has a goal: the skill sets that did well in the most recent of
 * these Workflows. It reads only their statuses, and no logs.
 */
export function addTrackRecord(entry: Started, workflows: readonly WorkflowObject[]): Started {
  if (entry.spec.goal === undefined) return entry;
  const latest = workflows
    .flatMap(({ status }) => (status && isFinalPhase(status.phase) ? status : []))
    .sort((a, b) => compareText(b.completionTime ?? '', a.completionTime ?? ''))
    .slice(0, TRACK_RECORD_RUNS);
  return { ...entry, trackRecord: buildTrackRecord(latest.flatMap(({ fingerprints = [] }) => fingerprints)) };
}
