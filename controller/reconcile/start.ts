import { codeOf, errorAt, InputError, messageOf } from '../../core/input/problem.ts';
import { defineRerun, rerunOf } from '../../core/rerun/definition.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { inSlices } from '../../core/slices.ts';
import { defineWorkflow } from '../../core/workflow/definition.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { materializing } from '../../core/workflow/materialize.ts';
import { startedEntry } from '../driver/open.ts';
import { ApiError, hasStatus } from '../kubernetes/api.ts';
import { documentOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { whyNotProfile } from '../launcher/profile.ts';
import type { Profiles } from '../launcher/profile.ts';
import { pastFor } from './start-rerun.ts';
import { templateFor } from './start-template.ts';
import type { Term } from './term.ts';
import { withTrackRecord } from './track-record.ts';

/**
 * The first entry of a run's log, or why the run must wait for one.
 * `pinning` is told of the snapshot's parts before they are written, so that they are not collected meanwhile.
 */
export async function firstEntry(
  term: Term,
  workflow: WorkflowObject,
  pinning: (parts: string[]) => void,
): Promise<{ entry: Entry } | { waiting: Cause }> {
  const { namespace } = workflow.metadata;
  try {
    const named = await templateFor(term, workflow);
    if (!('template' in named)) return named;
    const template = named.template && documentOf(kinds.templates, named.template);
    const own = defineWorkflow(documentOf(kinds.workflows, workflow), template);
    const earlier = await pastFor(term, refOf(workflow), own);
    if ('waiting' in earlier) return earlier;
    const { past } = earlier;
    const definition = past ? defineRerun(own, past) : own;
    checkProfiles(definition, term.template.profiles, namespace);
    const catalogName = definition.spec.catalog ?? 'default';
    const found = await term.catalogs.find(namespace, catalogName, definition.spec.rerun?.candidate);
    if ('missing' in found) return { waiting: found.missing };
    const materialized = await inSlices(materializing(definition, found.catalog, catalogName), term.clock);
    const rerun = past && rerunOf(definition, materialized, past);
    pinning(materialized.snapshot.pin.parts);
    await term.snapshots.write(namespace, materialized.snapshot);
    const entry = { ...startedEntry(definition, materialized, term.template.image), rerun };
    return { entry: withTrackRecord(entry, term.mirrors.workflows.in(namespace)) };
  } catch (error) {
    // Admission refuses with any of these.
    if (hasStatus(error, 400, 403, 422))
      return { waiting: { reason: 'CatalogRefused', message: `the catalog can't be pinned: ${messageOf(error)}` } };
    // A fault of the API server or the network is tried again soon. Any other would only come again, so it is shown.
    if (error instanceof ApiError || codeOf(error) !== undefined) throw error;
    if (!(error instanceof InputError)) return { waiting: { reason: 'CannotStart', message: messageOf(error) } };
    return {
      entry: { kind: 'Finished', phase: 'Failed', cause: { reason: 'InvalidWorkflow', message: error.message } },
    };
  }
}

function checkProfiles({ spec, placeOf }: Definition, profiles: Profiles, namespace: string): void {
  const uses = [
    { field: ['defaults', 'profile'], name: spec.defaults?.profile },
    ...(spec.steps ?? []).map(({ profile }, index) => ({ field: ['steps', index, 'profile'], name: profile })),
  ];
  const problems = uses.flatMap(({ field, name }) => {
    const why = name === undefined ? undefined : whyNotProfile(profiles, name, namespace);
    return why === undefined ? [] : [errorAt(placeOf(field), why)];
  });
  if (problems.length > 0) throw new InputError(problems);
}
