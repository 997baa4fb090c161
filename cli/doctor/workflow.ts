import { findCallableAgents, type Step } from '../../core/api/step.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import { findUnmetGates, type Catalog } from '../../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import type { Environment } from '../../core/environment.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { listAuthoredSteps } from '../../core/workflow/preview.ts';
import { WHERE_TO_SET } from '../../worker/models/providers.ts';
import { downgradeToWarning, type VisibleCatalog } from './catalogs.ts';
import {
  okResult,
  problemToResult,
  skippedResult,
  warningResult,
  type CheckOutput,
  type CheckResult,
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

/** Where the workflow would run. */
export interface RunEnvironment {
  /** Absent if no run could start with the catalog. */
  visible?: VisibleCatalog;
  catalogName?: string;
  workers: WorkerEnvironment;
}

/** Checks the workflow and its agents. Only agents named by the file or by `--model` are checked. */
export async function checkWorkflowAndModels(
  runner: CheckRunner,
  subject: DoctorSubject,
  environment: RunEnvironment,
): Promise<WorkflowRequirements | undefined> {
  const { definition, hasFile } = subject;
  const { visible, catalogName, workers } = environment;
  if (!definition) {
    runner.add('model', [skippedResult('No model is named.', 'Give a workflow file, or --model TYPE/NAME.')]);
    return undefined;
  }
  const { results: verdicts, value: requirements } = visible
    ? validateWorkflow(definition, visible.catalog, catalogName)
    : { results: [] };
  if (hasFile || !requirements)
    runner.add('workflow', visible?.isComplete ? verdicts : verdicts.map(downgradeToWarning));
  if (!requirements) {
    const fix =
      visible?.isComplete === false
        ? 'What it lacks may be in a layer that you may not read. Give that as --catalog DIR.'
        : 'Mend what is above, and run this again.';
    runner.add('model', [skippedResult("The workflow's agents are not known.", fix)]);
    return undefined;
  }
  if (workers.env) runner.add('workflow', checkEntryRequirements(requirements, workers.env));
  for (const agent of requirements.agents) {
    const { results: found, value: endpoint } = checkModel(agent, workers);
    runner.add('model', found);
    if (endpoint && subject.probe) await runner.check('model', (signal) => probeModelServer(endpoint, signal));
  }
  return requirements;
}

/** What a run of the workflow would use. */
export interface WorkflowRequirements {
  steps: Step[];
  catalog: Catalog;
  agents: Agent[];
  gitSecret?: string;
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
    const materialized = expandWorkflow(definition, { ...base, problems: [] }, catalogName);
    const { steps, warnings } = listAuthoredSteps(materialized);
    const { pin, parts } = materialized.snapshot;
    const catalog = openCatalogSnapshot(pin.digest, (part) => parts.get(part));
    const granted = steps.flatMap(({ work }) => (work.kind === 'plan' ? (work.grants?.agents ?? []) : []));
    const agents = [...findCallableAgents(steps, catalog, granted)].flatMap((id) => catalog.agents.get(id) ?? []);
    return {
      results: [okResult(`${name} is valid.`), ...warnings.map((text) => warningResult(text))],
      value: { steps, catalog, agents, gitSecret: materialized.workspace?.git?.secret },
    };
  } catch (error) {
    if (error instanceof InputError) return { results: error.diagnostics.map(problemToResult) };
    throw error;
  }
}

/** Warns about the steps' skills and MCP servers whose requirements are not met. */
function checkEntryRequirements({ steps, catalog }: WorkflowRequirements, env: Environment): CheckResult[] {
  const entries = steps.flatMap(({ spec }) => [
    ...[...spec.skills, ...spec.skillsOnDemand].flatMap((id) => catalog.skills.get(id) ?? []),
    ...spec.mcpProviders.flatMap((id) => catalog.mcpServers.get(id) ?? []),
  ]);
  return [...new Set(entries)].flatMap((entry) => {
    const lacks = findUnmetGates(entry, env);
    if (lacks.length === 0) return [];
    return warningResult(
      `"${entry.id}" is gated off, as it lacks ${lacks.join(' and ')}.`,
      `Set a variable ${WHERE_TO_SET}.`,
    );
  });
}
