import { buildRunJson } from '../../client/runs/json.ts';
import { RunReader } from '../../client/runs/reader.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import type { StepView } from '../../client/runs/view.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { openRuns } from '../connect/runs.ts';
import { formatRunDetails, formatStepDetails } from '../output/describe-run.ts';
import { watchRun } from '../output/run-result.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface GetOptions extends LocationOptions, OutputOptions {
  watch?: boolean;
  all?: boolean;
}

export async function get(
  name: string,
  id: string | undefined,
  options: GetOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { all = false, watch } = options;
  if (all && watch) throw InputError.at('--all', "can't be given together with --watch, which folds fans. Keep one.");
  const view = await RunReader.open(await (await openRuns(options, terminal)).find(name), terminal.signal);
  const shown = view.view();
  const step = shown.steps.find((each) => each.id === id);
  if (id !== undefined && !step) view.getStep(id);
  if (watch) return watchRun(view, options, terminal);
  const wanted = (each: StepView): boolean => id === undefined || each.id === id || (all && each.itemOf === id);
  if (options.output === 'json') printJson(terminal, await buildRunJson(view, wanted));
  else terminal.stdout.write(step ? formatStepDetails(view, shown, step, all) : formatRunDetails(view, shown, all));
  return exitCode.success;
}
