import { prepareLocalRun, type LocalRunOptions } from '../../client/local/prepare.ts';
import { LocalRuns, type LocalRun } from '../../client/local/runs.ts';
import { executeInForeground } from '../../client/local/runtime.ts';
import {
  buildStepGraph,
  checkShellAllowed,
  resolveSecretsDir,
  type LocalPermissions,
} from '../../client/runs/local-permissions.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { readWorkflowOrGoal, type WorkflowOrGoalOptions } from '../input/workflow.ts';
import type { ExitCode, OutputOptions, Terminal } from '../output/terminal.ts';

export interface RunOptions extends WorkflowOrGoalOptions, LocalRunOptions, LocalPermissions, OutputOptions {
  planOnly?: boolean;
}

/** Runs a workflow on this machine, with the same engine and worker as in a cluster. */
export async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitCode> {
  const { definition } = await readWorkflowOrGoal(file, options);
  if (options.planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  if (definition.spec.rerun)
    return (await import('../../client/rerun/local.ts')).rerunLocally(definition, options, terminal);
  resolveSecretsDir(options);
  const local = await new LocalRuns(terminal).create(definition.name);
  const first = await firstEntry(local, definition, options, terminal).catch(async (error: unknown) => {
    await local.remove();
    throw error;
  });
  if (options.planOnly) await local.markPlanOnly(definition);
  return executeInForeground(local, { ...options, first }, terminal);
}

async function firstEntry(
  local: LocalRun,
  definition: WorkflowDefinition,
  options: RunOptions,
  terminal: Terminal,
): Promise<RunEvent> {
  const { entry, materialized } = await prepareLocalRun(local, definition, options, terminal);
  const { steps } = materialized.provisional ?? materialized;
  checkShellAllowed(steps, buildStepGraph(steps, entry.workspace), options);
  return entry;
}
