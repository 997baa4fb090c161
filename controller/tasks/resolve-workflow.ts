// The CPU-bound part of starting a run: validating the Workflow, routing skills, and packing the catalog snapshot.
import type { Catalog } from '../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import type { CatalogSnapshot } from '../../core/catalog/pin.ts';
import { errorAt, InputError } from '../../core/parse/diagnostics.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import type { EventOfKind } from '../../core/run/events.ts';
import { loadWorkflowObject, type WorkflowDefinition } from '../../core/workflow/definition.ts';
import { prepareRun } from '../../engine/driver/prepare.ts';
import { defineRerun, type PastRunOutline } from '../../engine/reuse/rerun.ts';
import { checkPodProfile, type PodProfiles } from '../jobs/profile.ts';

export interface StartInput {
  namespace: string;
  /** The manifests as their authors wrote them. */
  workflow: unknown;
  template?: unknown;
  past?: PastRunOutline;
  profiles: PodProfiles;
  image: string;
}

/** What must be fetched next: the past run, or else the catalog. */
export type StartNeeds = { pastRun: string } | { catalog: string; candidate?: string };

type ResolvedWorkflow = { event: EventOfKind<'Started'>; snapshot: CatalogSnapshot };

/** Validates the Workflow as far as possible without a catalog. Throws `InputError`. */
export function inspectWorkflow(input: StartInput): StartNeeds {
  const definition = define(input);
  const { name, spec, locate } = definition;
  if (spec.rerun?.of === name) {
    throw new InputError([errorAt(locate(['rerun', 'of']), 'a run is not its own past. Name another.')]);
  }
  if (spec.rerun && !input.past) return { pastRun: spec.rerun.of };
  checkProfiles(definition, input);
  return { catalog: spec.catalog ?? 'default', candidate: spec.rerun?.candidate };
}

/** Returns the run's first event and the snapshot that it pins. Throws `InputError`. */
export function resolveWorkflow(input: StartInput, layers: readonly Catalog[]): ResolvedWorkflow {
  const definition = define(input);
  const { image, past } = input;
  const catalogName = definition.spec.catalog ?? 'default';
  const { started, snapshot } = prepareRun(definition, mergeCatalogs(layers), { catalogName, image, past });
  return { event: started, snapshot };
}

function define({ workflow, template, past }: StartInput): WorkflowDefinition {
  const templateDocument = template === undefined ? undefined : toObjectDocument(template);
  const own = loadWorkflowObject(toObjectDocument(workflow), templateDocument);
  return past ? defineRerun(own, past) : own;
}

function checkProfiles({ spec, locate }: WorkflowDefinition, { profiles, namespace }: StartInput): void {
  const uses = [
    { field: ['defaults', 'profile'], name: spec.defaults?.profile },
    ...(spec.steps ?? []).map(({ profile }, index) => ({ field: ['steps', index, 'profile'], name: profile })),
  ];
  const problems = uses.flatMap(({ field, name }) => {
    const problem = name === undefined ? undefined : checkPodProfile(profiles, name, namespace);
    return problem === undefined ? [] : [errorAt(locate(field), problem)];
  });
  if (problems.length > 0) throw new InputError(problems);
}
