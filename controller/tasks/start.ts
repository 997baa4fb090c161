// The part of starting a run that needs only the processor: reading the Workflow, routing, and packing its snapshot.
import type { Catalog } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import type { Snapshot } from '../../core/catalog/pin.ts';
import { objectDocument } from '../../core/input/document.ts';
import { errorAt, InputError } from '../../core/input/problem.ts';
import { defineRerun, rerunOf } from '../../core/rerun/definition.ts';
import type { Found } from '../../core/rerun/definition.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import { defineWorkflow } from '../../core/workflow/definition.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { startedEntry } from '../driver/open.ts';
import { whyNotProfile } from '../launcher/profile.ts';
import type { Profiles } from '../launcher/profile.ts';

export interface StartInput {
  namespace: string;
  /** The objects as their authors wrote them. */
  workflow: unknown;
  template?: unknown;
  past?: Found;
  profiles: Profiles;
  image: string;
}

/** What must be fetched next: the past run, or else the catalog. */
export type StartNeeds = { pastRun: string } | { catalog: string; candidate?: string };

/** Checks the Workflow as far as that needs no catalog. Throws an `InputError`. */
export function inspectWorkflow(input: StartInput): StartNeeds {
  const definition = define(input);
  const { name, spec, placeOf } = definition;
  if (spec.rerun?.of === name) {
    throw new InputError([errorAt(placeOf(['rerun', 'of']), 'a run is not its own past. Name another.')]);
  }
  if (spec.rerun && !input.past) return { pastRun: spec.rerun.of };
  checkProfiles(definition, input);
  return { catalog: spec.catalog ?? 'default', candidate: spec.rerun?.candidate };
}

/** The run's first entry, and the snapshot that it pins. Throws an `InputError`. */
export function resolveWorkflow(
  input: StartInput,
  layers: readonly Catalog[],
): { entry: EntryOf<'Started'>; snapshot: Snapshot } {
  const definition = define(input);
  const materialized = materialize(definition, mergeCatalogs(layers), definition.spec.catalog ?? 'default');
  const rerun = input.past && rerunOf(definition, materialized, input.past);
  return { entry: { ...startedEntry(definition, materialized, input.image), rerun }, snapshot: materialized.snapshot };
}

function define({ workflow, template, past }: StartInput): Definition {
  const own = defineWorkflow(objectDocument(workflow), template === undefined ? undefined : objectDocument(template));
  return past ? defineRerun(own, past) : own;
}

function checkProfiles({ spec, placeOf }: Definition, { profiles, namespace }: StartInput): void {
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
