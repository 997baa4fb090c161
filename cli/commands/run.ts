import { Option } from 'commander';
import type { LocalRunOptions, NewLocalRun } from '../../client/local/prepare.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { WorkflowDefinition } from '../../core/workflow/definition.ts';
import { sharedFlags } from '../input/flags.ts';
import type { WorkflowOrGoalOptions } from '../input/workflow.ts';
import { toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const runCommand = {
  usage: 'run [file]',
  summary: 'run a workflow on this machine',
  flags: () => [
    sharedFlags.workflow(),
    sharedFlags.goal(),
    new Option('--plan-only', 'print the plan as a Workflow to edit, and run none of it'),
    new Option('--workspace <dir>', 'work on a copy of this folder, as it is now'),
    sharedFlags.localPermissions(),
    sharedFlags.catalog(),
    sharedFlags.output(),
    new Option('--local', 'run is always local').hideHelp(),
  ],
  action: run,
} satisfies CommandDefinition;

type RunOptions = WorkflowOrGoalOptions & LocalRunOptions & OutputOptions;

/** Runs a workflow on this machine, with the same engine and worker as in a cluster. */
async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowOrGoal } = await import('../input/workflow.ts');
  const { createLocalRun } = await import('../../client/local/prepare.ts');
  const { executeInForeground } = await import('../interactive/foreground.ts');
  const { definition } = await readWorkflowOrGoal(file, options);
  if (options.planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  const { local, started } = definition.spec.rerun
    ? await createRerun(definition, options, terminal)
    : await createLocalRun(definition, options, toIo(terminal));
  return executeInForeground(local, { ...options, started }, terminal);
}

/** A file with `spec.rerun` asks no question first. Its steps with side effects wait for approval, as in a cluster. */
async function createRerun(
  definition: WorkflowDefinition,
  options: RunOptions,
  terminal: Terminal,
): Promise<NewLocalRun> {
  const { createLocalRerun } = await import('../../client/rerun/local.ts');
  const { reviewForecast } = await import('../output/forecast.ts');
  return createLocalRerun(
    definition,
    options,
    (forecast) => reviewForecast(forecast, { ask: false, warn: false }, terminal),
    toIo(terminal),
  );
}
