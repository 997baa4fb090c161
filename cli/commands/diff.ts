import { InputError } from '../../core/input/problem.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { readBoth } from '../diff/both.ts';
import { compareOne, compareRuns } from '../diff/compare.ts';
import type { CompareOptions } from '../diff/compare.ts';
import type { Both, Comparison } from '../diff/comparison.ts';
import { isOrigin } from '../diff/origin.ts';
import { printComparison, printStep, printVerdict } from '../diff/print.ts';
import type { Logged } from '../runs/conversation.ts';
import { History } from '../runs/history.ts';
import { hint } from '../runs/next.ts';
import { runsAt } from '../runs/runs.ts';
import type { Runs, StoredRun, WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { commandLine, oneLine } from '../text.ts';

export interface DiffOptions extends WhereOptions, OutputOptions, CompareOptions {
  check?: boolean;
  all?: boolean;
  width?: number;
}

export async function diff(
  name: string,
  later: string | undefined,
  id: string | undefined,
  options: DiffOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const whole = (['strict', 'check', 'all', 'full'] as const).find((flag) => options[flag]);
  if (id !== undefined && whole)
    throw InputError.at(`--${whole}`, `is about the whole runs, and the step "${id}" is named. Leave one out.`);
  const runs = await readRuns(await runsAt(options, terminal), name, later, terminal.signal);
  const details = id === undefined ? undefined : await compareOne(runs, id);
  const comparison = { ...(await compareRuns(runs, options)), ...(details && { details }) };

  const { stdout, stderr, env } = terminal;
  const look = { width: options.width ?? stdout.columns, colour: Boolean(stdout.isTTY) && !env.NO_COLOR };
  const hintFor = (step: string): string => hint(runs.before.view.stored, 'diff', [comparison.after.name, step]);
  if (options.output === 'json') printJson(terminal, comparison);
  else if (details) stdout.write(details.map((step) => printStep(comparison, step, look)).join('\n'));
  else stdout.write(printComparison(comparison, { ...look, all: options.all ?? false, hintFor }));
  for (const warning of comparison.warnings) stderr.write(`warning: ${oneLine(warning)}\n`);
  if (!options.check) return exit.success;
  if (options.output !== 'json') stdout.write(`\n${printVerdict(comparison.verdict, look)}`);
  return statusOf(comparison);
}

/** A run that is named alone is the later one, and its origin the earlier. */
async function readRuns(
  kept: Runs,
  name: string,
  later: string | undefined,
  signal: AbortSignal,
): Promise<Both<Logged>> {
  const named = async (each: string): Promise<Logged> => read(await kept.find(each), signal);
  if (later !== undefined) return readBoth({ before: name, after: later }, named);
  const after = await named(name);
  const { stored, run } = after.view;
  after.view.needLog();
  const rerun = run.started?.rerun;
  const origin = rerun && (await kept.find(rerun.of));
  if (rerun && origin && isOrigin(origin, rerun)) return { before: await read(origin, signal), after };
  const why = rerun
    ? `was made from a run "${rerun.of}" that was deleted, and the run of that name is now another`
    : run.started
      ? 'is no rerun'
      : 'has not started';
  const command = commandLine('diff', ['EARLIER', stored.name], stored.flags);
  throw InputError.at(`run ${stored.name}`, `${why}, so it has no origin to compare with. Name both runs: ${command}`);
}

async function read(stored: StoredRun, signal: AbortSignal): Promise<Logged> {
  const [view, history] = [new RunView(stored, signal), new History()];
  for (const commit of await view.readOn()) history.add(commit);
  return { view, history };
}

function statusOf({ verdict: { result }, before, after }: Comparison): ExitStatus {
  if (result !== 'Undecided') return result === 'Passed' ? exit.success : exit.failed;
  return [after, before].find(({ phase }) => !hasEnded(phase))?.waits ? exit.waiting : exit.badInput;
}
