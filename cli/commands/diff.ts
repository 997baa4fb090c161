import { compareRuns, compareStepInDetail, isOrigin, type CompareOptions } from '../../client/diff/compare.ts';
import { readBoth, type BeforeAfter, type RunComparison } from '../../client/diff/comparison.ts';
import { formatRunCommand } from '../../client/runs/next-command.ts';
import { RunReader } from '../../client/runs/reader.ts';
import type { LocationOptions, RunRepository, StoredRun } from '../../client/runs/stored-run.ts';
import { RunTimeline } from '../../client/runs/timeline.ts';
import type { RunWithTimeline } from '../../client/runs/transcript.ts';
import { formatCommandLine, sanitizeLine } from '../../client/text.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { openRuns } from '../connect/runs.ts';
import { formatComparison, formatStepDetail, formatVerdict } from '../output/diff.ts';
import { exitCode, printJson, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface DiffOptions extends LocationOptions, OutputOptions, CompareOptions {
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
): Promise<ExitCode> {
  const whole = (['strict', 'check', 'all', 'full'] as const).find((flag) => options[flag]);
  if (id !== undefined && whole)
    throw InputError.at(`--${whole}`, `is about the whole runs, and the step "${id}" is named. Leave one out.`);
  const runs = await readRuns(await openRuns(options, terminal), name, later, terminal.signal);
  const details = id === undefined ? undefined : await compareStepInDetail(runs, id);
  const comparison = { ...(await compareRuns(runs, options)), ...(details && { details }) };

  const { stdout, stderr, env } = terminal;
  const look = { width: options.width ?? stdout.columns, colour: Boolean(stdout.isTTY) && !env.NO_COLOR };
  const hintFor = (step: string): string =>
    formatRunCommand(runs.before.reader.stored, 'diff', [comparison.after.name, step]);
  if (options.output === 'json') printJson(terminal, comparison);
  else if (details) stdout.write(details.map((step) => formatStepDetail(comparison, step, look)).join('\n'));
  else stdout.write(formatComparison(comparison, { ...look, all: options.all ?? false, hintFor }));
  for (const warning of comparison.warnings) stderr.write(`warning: ${sanitizeLine(warning)}\n`);
  if (!options.check) return exitCode.success;
  if (options.output !== 'json') stdout.write(`\n${formatVerdict(comparison.verdict, look)}`);
  return statusOf(comparison);
}

/** With only one name, that run must be a rerun, and is compared with its origin. */
async function readRuns(
  kept: RunRepository,
  name: string,
  later: string | undefined,
  signal: AbortSignal,
): Promise<BeforeAfter<RunWithTimeline>> {
  const named = async (each: string): Promise<RunWithTimeline> => read(await kept.find(each), signal);
  if (later !== undefined) return readBoth({ before: name, after: later }, named);
  const after = await named(name);
  const { stored, run } = after.reader;
  after.reader.requireLog();
  const rerun = run.started?.rerun;
  const origin = rerun && (await kept.find(rerun.of));
  if (rerun && origin && isOrigin(origin, rerun)) return { before: await read(origin, signal), after };
  const why = rerun
    ? `was made from a run "${rerun.of}" that was deleted, and the run of that name is now another`
    : run.started
      ? 'is no rerun'
      : 'has not started';
  const command = formatCommandLine('diff', ['EARLIER', stored.name], stored.flags);
  throw InputError.at(`run ${stored.name}`, `${why}, so it has no origin to compare with. Name both runs: ${command}`);
}

async function read(stored: StoredRun, signal: AbortSignal): Promise<RunWithTimeline> {
  const [view, history] = [new RunReader(stored, signal), new RunTimeline()];
  for (const commit of await view.refresh()) history.add(commit);
  return { reader: view, timeline: history };
}

function statusOf({ verdict: { result }, before, after }: RunComparison): ExitCode {
  if (result !== 'Undecided') return result === 'Passed' ? exitCode.success : exitCode.failed;
  return [after, before].find(({ phase }) => !isFinalPhase(phase))?.waits ? exitCode.waiting : exitCode.badInput;
}
