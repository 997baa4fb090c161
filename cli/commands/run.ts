import { InputError } from '../../core/input/problem.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { carryToEnd } from '../runs/carry.ts';
import { LocalRuns } from '../runs/local.ts';
import type { LocalRun } from '../runs/local.ts';
import { stepGraph } from '../runs/allow-shell.ts';
import { checkAllowed, secretsDirOf } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import { prepare } from '../runs/prepare.ts';
import type { PrepareOptions } from '../runs/prepare.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { chosenWorkflow } from '../workflow-choice.ts';
import type { ChoiceOptions } from '../workflow-choice.ts';

export interface RunOptions extends ChoiceOptions, PrepareOptions, MachineOptions, OutputOptions {
  planOnly?: boolean;
}

/** Runs a workflow on this machine, with the cluster's engine and worker. */
export async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitStatus> {
  const { definition } = await chosenWorkflow(file, options);
  if (options.planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  if (definition.spec.rerun) return (await import('../rerun/here.ts')).rerunHere(definition, options, terminal);
  secretsDirOf(options);
  const local = await new LocalRuns(terminal).create(definition.name);
  const first = await firstEntry(local, definition, options, terminal).catch(async (error: unknown) => {
    await local.remove();
    throw error;
  });
  if (options.planOnly) await local.planOnly(definition);
  return carryToEnd(local, { ...options, first }, terminal);
}

async function firstEntry(
  local: LocalRun,
  definition: Definition,
  options: RunOptions,
  terminal: Terminal,
): Promise<Entry> {
  const { entry, materialized } = await prepare(local, definition, options, terminal);
  const { steps } = materialized.foreseen ?? materialized;
  checkAllowed(steps, stepGraph(steps, entry.workspace), options);
  return entry;
}
