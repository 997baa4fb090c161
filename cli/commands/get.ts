import { InputError } from '../../core/input/problem.ts';
import { describeRun, describeStep } from '../runs/describe.ts';
import { runJson } from '../runs/json.ts';
import { watchToEnd } from '../runs/report.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import type { ShownStep } from '../runs/shown.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

export interface GetOptions extends WhereOptions, OutputOptions {
  watch?: boolean;
  all?: boolean;
}

export async function get(
  name: string,
  id: string | undefined,
  options: GetOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const { all = false, watch } = options;
  if (all && watch) throw InputError.at('--all', "can't be given together with --watch, which folds fans. Keep one.");
  const view = await RunView.of(await (await runsAt(options, terminal)).find(name), terminal.signal);
  const shown = view.summary();
  const step = shown.steps.find((each) => each.id === id);
  if (id !== undefined && !step) view.step(id);
  if (watch) return watchToEnd(view, options, terminal);
  const wanted = (each: ShownStep): boolean => id === undefined || each.id === id || (all && each.itemOf === id);
  if (options.output === 'json') printJson(terminal, await runJson(view, wanted));
  else terminal.stdout.write(step ? describeStep(view, shown, step, all) : describeRun(view, shown, all));
  return exit.success;
}
