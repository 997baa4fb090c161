import { findGatedEntries, previewWorkflow, type WorkflowPreview } from '../../client/local/preview.ts';
import { findCallableAgents } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { WHERE_TO_SET } from '../../worker/models/providers.ts';
import { downgradeToWarning, type VisibleCatalog } from './catalogs.ts';
import {
  okResult,
  problemToResult,
  skippedResult,
  warningResult,
  type CheckOutput,
  type CheckRunner,
} from './findings.ts';
import { checkModel, probeModelServer, type WorkerEnvironment } from './models.ts';

/** What the user asked to check. */
export interface DoctorSubject {
  /** The workflow file's definition or, with only `--model`, a placeholder workflow. */
  definition?: WorkflowDefinition;
  hasFile: boolean;
  /** Each `--catalog` folder, by its path. */
  folders: ReadonlyMap<string, Catalog>;
  /** The catalog that a local run would use. */
  localCatalog: Catalog;
  probe: boolean;
}

/** A workflow's steps and catalog, with the agents that it can call. */
export interface WorkflowRequirements extends WorkflowPreview {
  agents: Agent[];
}

/** Where the workflow would run. */
interface RunEnvironment {
  /** Absent if no run could start with the catalog. */
  visible?: VisibleCatalog;
  catalogName?: string;
  workers: WorkerEnvironment;
}

/** Checks the workflow and its agents. Only agents named by the file or by `--model` are checked. */
export async function checkWorkflowAndModels(
  runner: CheckRunner,
  subject: DoctorSubject,
  { visible, catalogName, workers }: RunEnvironment,
): Promise<WorkflowRequirements | undefined> {
  const { definition, hasFile } = subject;
  if (!definition) {
    runner.add('model', [skippedResult('No model is named.', 'Give a workflow file, or --model TYPE/NAME.')]);
    return undefined;
  }
  const validation = visible && validateWorkflow(definition, visible.catalog, catalogName);
  const { results = [], value: requirements } = validation ?? {};
  if (hasFile || !requirements) runner.add('workflow', visible?.isComplete ? results : results.map(downgradeToWarning));
  if (!requirements) {
    const fix =
      visible?.isComplete === false
        ? 'What it lacks may be in a layer that you may not read. Give that as --catalog DIR.'
        : 'Fix what is above, and run this again.';
    runner.add('model', [skippedResult("The workflow's agents are not known.", fix)]);
    return undefined;
  }
  for (const { id, lacks } of workers.env ? findGatedEntries(requirements, workers.env) : []) {
    const message = `"${id}" is gated off, as it lacks ${lacks}.`;
    runner.add('workflow', [warningResult(message, `Set a variable ${WHERE_TO_SET}.`)]);
  }
  for (const agent of requirements.agents) {
    const { results: found, value: endpoint } = checkModel(agent, workers);
    runner.add('model', found);
    if (endpoint && subject.probe) await runner.check('model', (signal) => probeModelServer(endpoint, signal));
  }
  return requirements;
}

/** `catalogName` is set only for a cluster's catalog. */
function validateWorkflow(
  definition: WorkflowDefinition,
  base: Catalog,
  catalogName?: string,
): CheckOutput<WorkflowRequirements> {
  const { name, spec } = definition;
  if (spec.templateRef) {
    const fix = `Give the file of the WorkflowTemplate "${spec.templateRef.name}".`;
    return { results: [skippedResult(`${name} only names a template.`, fix)] };
  }
  try {
    // Another check reports the catalog's diagnostics.
    const preview = previewWorkflow(definition, { ...base, problems: [] }, catalogName);
    const { steps, catalog, warnings } = preview;
    const granted = steps.flatMap(({ work }) => (work.kind === 'plan' ? (work.grants?.agents ?? []) : []));
    const agents = [...findCallableAgents(steps, catalog, granted)].flatMap((id) => catalog.agents.get(id) ?? []);
    const results = [okResult(`${name} is valid.`), ...warnings.map((text) => warningResult(text))];
    return { results, value: { ...preview, agents } };
  } catch (error) {
    if (error instanceof InputError) return { results: error.diagnostics.map(problemToResult) };
    throw error;
  }
}
