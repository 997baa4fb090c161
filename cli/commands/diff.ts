import { InputError } from '../../core/input/problem.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { readBoth } from '../diff/both.ts';
import { compareOne, compareRuns } from '../diff/compare.ts';
import type { CompareOptions } from '../diff/compare.ts';
import type { Comparison } from '../diff/comparison.ts';
import { printComparison, printStep, printVerdict } from '../diff/print.ts';
import type { Logged } from '../runs/conversation.ts';
import { History } from '../runs/history.ts';
import { hint } from '../runs/next.ts';
import { runsAt } from '../runs/runs.ts';
import type { StoredRun, WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit, printJson } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';

export interface DiffOptions extends WhereOptions, OutputOptions, CompareOptions {
  check?: boolean;
  all?: boolean;
  width?: number;
}

export async function diff(
  before: string,
  after: string,
  id: string | undefined,
  options: DiffOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const whole = (['strict', 'check', 'all', 'full'] as const).find((flag) => options[flag]);
  if (id !== undefined && whole)
    throw InputError.at(`--${whole}`, `is about the whole runs, and the step "${id}" is named. Leave one out.`);
  const kept = await runsAt(options, terminal);
  const runs = await readBoth({ before, after }, async (name) => read(await kept.find(name), terminal.signal));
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

async function read(stored: StoredRun, signal: AbortSignal): Promise<Logged> {
  const [view, history] = [new RunView(stored, signal), new History()];
  for (const commit of await view.readOn()) history.add(commit);
  return { view, history };
}

function statusOf({ verdict: { result }, before, after }: Comparison): ExitStatus {
  if (result !== 'Undecided') return result === 'Passed' ? exit.success : exit.failed;
  return [after, before].find(({ phase }) => !hasEnded(phase))?.waits ? exit.waiting : exit.badInput;
}
