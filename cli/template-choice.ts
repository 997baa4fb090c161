import { hasStatus } from '../controller/kubernetes/api.ts';
import { kinds } from '../controller/kubernetes/objects.ts';
import { objectDocument } from '../core/input/document.ts';
import { didYouMean, InputError } from '../core/input/problem.ts';
import { defineDocument, defineTemplate } from '../core/workflow/definition.ts';
import type { Defined } from '../core/workflow/definition.ts';
import { API_VERSION } from '../core/workflow/manifest.ts';
import type { Workflow } from '../core/workflow/manifest.ts';
import { objectNameSchema } from '../core/workflow/metadata.ts';
import { applyTemplate } from '../core/workflow/template.ts';
import type { ClusterRuns } from './runs/cluster.ts';
import type { Terminal } from './terminal.ts';
import type { ChoiceOptions } from './workflow-choice.ts';
import { overridesOf } from './workflow-file.ts';

/** The Workflow that `--template` stands for. */
export function templateWorkflow(name: string, file: string | undefined, options: ChoiceOptions): Defined {
  const others = { [`the file ${file}`]: file, '--goal': options.goal, '--planner': options.planner };
  const [clash] = Object.entries(others).find(([, value]) => value !== undefined) ?? [];
  if (clash) throw InputError.at('--template', `can't be given together with ${clash}. Keep one.`);
  if (!objectNameSchema.safeParse(name).success)
    throw InputError.at('--template', `"${name}" is no name of a WorkflowTemplate. Give a file without --template.`);
  const workflow = { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name }, spec: { templateRef: { name } } };
  return defineDocument(objectDocument(workflow), name, overridesOf(options));
}

/** Refuses a missing template or input before a Workflow is made. For someone who may not read it, the controller does. */
export async function checkTemplate(runs: ClusterRuns, { spec }: Workflow, { signal }: Terminal): Promise<void> {
  const name = spec.templateRef?.name ?? '';
  const found = await runs
    .objects(kinds.templates)
    .get(name, signal)
    .catch((error: unknown) => (hasStatus(error, 403) ? ('hidden' as const) : Promise.reject(error)));
  if (found === 'hidden') return;
  if (!found) {
    const mend =
      didYouMean(name, await runs.namesOf(kinds.templates)) || ' Apply it, or name another namespace with -n.';
    throw InputError.at(`namespace ${runs.namespace}`, `has no WorkflowTemplate "${name}".${mend}`);
  }
  applyTemplate(spec, defineTemplate(objectDocument(found)).spec, () => ({ path: '--input' }));
}
