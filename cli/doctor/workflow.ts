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

/** What the user named to be checked. */
export interface DoctorSubject {
  /** The file's or, for `--model` alone, one that stands for any workflow. */
  definition?: WorkflowDefinition;
  hasFile: boolean;
  /** Each `--catalog`, by its path. */
  folders: ReadonlyMap<string, Catalog>;
  /** What a run on this machine would have. */
  localCatalog: Catalog;
  probe: boolean;
}

/** Where a run would be. */
export interface RunEnvironment {
  /** Absent where no run could start on it. */
  visible?: VisibleCatalog;
  catalogName?: string;
  workers: WorkerEnvironment;
}

/** Checks the workflow and its agents. No agent is checked that the user did not name by a file or by `--model`. */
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
    : { verdicts: [] };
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

/** Only a cluster's catalog has a name. */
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
    // The catalog's problems are another check's.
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

/** The skills and MCP servers that the steps name, and that lack what they require. */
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
