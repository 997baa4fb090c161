import { Option } from 'commander';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import type { StepView } from '../../client/runs/view.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { openRunReader } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const getCommand = {
  usage: 'get <run> [step]',
  summary: 'show the status of a run or a step',
  flags: () => [
    sharedFlags.location(),
    new Option('--all', 'list every item of a fan'),
    sharedFlags.watch(),
    sharedFlags.output(),
  ],
  action: get,
} satisfies CommandDefinition;

interface GetOptions extends LocationOptions, OutputOptions {
  watch?: boolean;
  all?: boolean;
}

/** Shows the status of a run, or of one of its steps. */
async function get(name: string, id: string | undefined, options: GetOptions, terminal: Terminal): Promise<ExitCode> {
  const { buildRunJson } = await import('../../client/runs/json.ts');
  const { formatRunDetails, formatStepDetails } = await import('../output/describe-run.ts');
  const { watchRun } = await import('../output/run-result.ts');
  const { all = false, watch } = options;
  if (all && watch) throw InputError.at('--all', "can't be given together with --watch, which folds fans. Keep one.");
  const reader = await openRunReader(name, options, toIo(terminal));
  const view = reader.view();
  const step = view.steps.find((each) => each.id === id);
  // This throws, with a suggestion.
  if (id !== undefined && !step) reader.getStep(id);
  if (watch) return watchRun(reader, options, terminal);
  const wanted = (each: StepView): boolean => id === undefined || each.id === id || (all && each.itemOf === id);
  if (options.output === 'json') printJson(terminal, await buildRunJson(reader, wanted));
  else terminal.stdout.write(step ? formatStepDetails(reader, view, step, all) : formatRunDetails(reader, view, all));
  return exitCode.success;
}
