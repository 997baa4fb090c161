import { customKinds } from '../../core/api/crds/kinds.ts';
import { checkGraph } from '../../core/api/graph.ts';
import { definesWork, type Workflow, type WorkflowSpec } from '../../core/api/manifest.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import { didYouMean } from '../../core/text.ts';
import { loadTemplateObject, type LoadedWorkflow } from '../../core/workflow/definition.ts';
import { applyTemplate, listRequiredInputs } from '../../core/workflow/overlay.ts';
import { ignoreForbidden } from '../../kube/client.ts';
import type { Io } from '../io.ts';
import type { StoredRun } from '../runs/stored-run.ts';
import type { ClusterRuns } from './runs.ts';

/** Performs the checks that need neither the cluster nor its catalog. Throws an `InputError`. */
export function checkSubmittable({ definition: { spec, locate }, isTemplate }: LoadedWorkflow): void {
  if (definesWork(spec) && !spec.templateRef) checkGraph(spec, locate);
  const [missing] = isTemplate ? listRequiredInputs(spec) : [];
  if (missing !== undefined)
    throw InputError.at('--input', `the template requires the input "${missing}". Give it as --input ${missing}=TEXT.`);
}

/** Rejects a missing template or input early. If the user may not read the template, the controller checks it. */
export async function checkTemplate(runs: ClusterRuns, spec: WorkflowSpec, signal: AbortSignal): Promise<void> {
  const name = spec.templateRef?.name ?? '';
  const reading = runs.objects(customKinds.templates).get(name, signal);
  const readable = await ignoreForbidden(reading.then((found) => ({ found })));
  if (!readable) return;
  if (!readable.found) {
    const fix =
      didYouMean(name, await runs.listNames(customKinds.templates)) || ' Apply it, or name another namespace with -n.';
    throw InputError.at(`namespace ${runs.namespace}`, `has no WorkflowTemplate "${name}".${fix}`);
  }
  applyTemplate(spec, loadTemplateObject(toObjectDocument(readable.found)).spec, () => ({ path: '--input' }));
}

/** If the Workflow has no name, or the name is taken, it is named `namePrefix` plus a random suffix. */
export async function createWorkflow(
  runs: ClusterRuns,
  { metadata: { name, ...metadata }, spec }: Pick<Workflow, 'metadata' | 'spec'>,
  namePrefix: string,
  { signal, logger }: Io,
): Promise<StoredRun> {
  runs.announce();
  const workflows = runs.objects(customKinds.workflows);
  const create = (naming: object): ReturnType<typeof workflows.create> =>
    runs.explainErrors(workflows.create({ metadata: { ...metadata, ...naming }, spec }, signal), 'skillwave-edit');
  const workflow =
    (name === undefined ? undefined : await create({ name })) ??
    (await create({ generateName: `${namePrefix.slice(0, 50).replace(/[-.]+$/, '')}-` }));
  if (!workflow) throw new Error('the API server found no free name for the Workflow. Try again.');
  const stored = runs.toStoredRun(workflow);
  const renamed = name !== undefined && stored.name !== name ? `, as "${name}" is taken` : '';
  logger.info(`Created Workflow ${runs.namespace}/${stored.name}${renamed}.`);
  return stored;
}
