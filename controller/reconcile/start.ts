import { codeOf, InputError, messageOf } from '../../core/input/problem.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { ApiError, hasStatus } from '../kubernetes/api.ts';
import { documentOf, kinds } from '../kubernetes/objects.ts';
import type { KubeObject, WorkflowObject } from '../kubernetes/objects.ts';
import type { StartInput, StartNeeds } from '../tasks/start.ts';
import { pastFor } from './start-rerun.ts';
import { TaskPending } from './start-tasks.ts';
import type { StartTasks } from './start-tasks.ts';
import { templateFor } from './start-template.ts';
import type { Term } from './term.ts';
import { withTrackRecord } from './track-record.ts';

/** No fault, unlike the other reasons for which a run waits. */
export const RESOLVING: Readonly<Cause> = {
  reason: 'Resolving',
  message: 'the controller is checking the workflow and choosing its skills',
};

type First = { entry: Entry } | { waiting: Cause };

/**
 * The first entry of a run's log, or why the run must wait for one.
 * `pinning` is told of the snapshot's parts before they are written, so that they are not collected meanwhile.
 */
export async function firstEntry(
  term: Term,
  workflow: WorkflowObject,
  pending: StartTasks,
  pinning: (parts: string[]) => void,
): Promise<First> {
  const first = await resolve(term, workflow, pending, pinning).catch(explain);
  if ('entry' in first) pending.clear();
  return first;
}

async function resolve(
  term: Term,
  workflow: WorkflowObject,
  pending: StartTasks,
  pinning: (parts: string[]) => void,
): Promise<First> {
  const { namespace } = workflow.metadata;
  const named = await templateFor(term, workflow);
  if (!('template' in named)) return named;
  const input: StartInput = {
    namespace,
    workflow: documentOf(kinds.workflows, workflow).value,
    template: named.template && documentOf(kinds.templates, named.template).value,
    profiles: term.template.profiles,
    image: term.template.image,
  };
  const versions = [workflow, named.template].map(versionOf);
  const inspect = (name: string): Promise<StartNeeds> =>
    pending.result(name, versions.join(), (signal) =>
      term.tasks.run('inspectWorkflow', { ...input }, { namespace, signal }),
    );

  let needs = await inspect('inspect');
  while ('pastRun' in needs) {
    const earlier = await pastFor(term, namespace, needs.pastRun);
    if ('waiting' in earlier) return earlier;
    input.past = earlier.past;
    versions.push(earlier.past.uid);
    needs = await inspect('inspect with its past');
  }

  const found = await term.catalogs.find(namespace, needs.catalog, needs.candidate);
  if ('missing' in found) return { waiting: found.missing };
  const { layers, loaded } = found;
  const key = [...versions, ...layers.map((layer) => layer.key)].join();
  const { entry, snapshot } = await pending.result('resolve', key, async (signal) => {
    await loaded;
    return term.tasks.run('resolveWorkflow', input, { namespace, signal, layers });
  });
  pinning(snapshot.pin.parts);
  await term.snapshots.write(namespace, snapshot);
  return { entry: withTrackRecord(entry, term.mirrors.workflows.in(namespace)) };
}

function versionOf(object: KubeObject | undefined): string | undefined {
  return object && `${object.metadata.uid}@${object.metadata.generation}`;
}

function explain(error: unknown): First {
  if (error instanceof TaskPending) return { waiting: RESOLVING };
  // Admission refuses with any of these.
  if (hasStatus(error, 400, 403, 422))
    return { waiting: { reason: 'CatalogRefused', message: `the catalog can't be pinned: ${messageOf(error)}` } };
  // A fault of the API server or the network is tried again soon. Any other would only come again, so it is shown.
  if (error instanceof ApiError || codeOf(error) !== undefined) throw error;
  if (!(error instanceof InputError)) return { waiting: { reason: 'CannotStart', message: messageOf(error) } };
  return { entry: { kind: 'Finished', phase: 'Failed', cause: { reason: 'InvalidWorkflow', message: error.message } } };
}
