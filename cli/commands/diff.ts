import { Option } from 'commander';
import type { CompareOptions } from '../../client/diff/compare.ts';
import type { RunComparison } from '../../client/diff/comparison.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { sanitizeLine } from '../../client/text.ts';
import { openRuns } from '../connect/runs.ts';
import { integerFlag, rejectFlags, sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printJson,
  printWarnings,
  toIo,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

const STRICT_HELP = 'like --check, but also fail on a new Concern, or a newly skipped, removed or failing step';

export const diffCommand = {
  usage: 'diff <run> [later] [step]',
  summary: 'compare two runs, or a rerun with its origin: skills, prompts, outputs, checks, tokens and cost',
  flags: () => [
    sharedFlags.location(),
    new Option('--check', 'exit with status 1 if a step that passed before now fails or did not finish'),
    new Option('--strict', STRICT_HELP).implies({ check: true }),
    new Option('--all', 'also list unchanged steps'),
    new Option('--full', 'show each step that differs in detail'),
    integerFlag('--width <columns>', "the output width, side by side from 120; defaults to the terminal's"),
    sharedFlags.output(),
  ],
  action: diff,
} satisfies CommandDefinition;

export interface DiffOptions extends LocationOptions, OutputOptions, CompareOptions {
  check?: boolean;
  all?: boolean;
  width?: number;
}

/** Compares two runs, or one step of them. With `--check`, the exit code says whether the later run regressed. */
async function diff(
  name: string,
  later: string | undefined,
  id: string | undefined,
  options: DiffOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { compareRuns, compareStepInDetail, readRunPair } = await import('../../client/diff/compare.ts');
  const { formatRunCommand } = await import('../../client/runs/next-command.ts');
  const { formatComparison, formatStepDetail, formatVerdict } = await import('../output/diff.ts');
  const conflict = `is about the whole runs, and the step "${id}" is named. Leave one out.`;
  if (id !== undefined) rejectFlags(options, ['strict', 'check', 'all', 'full'], conflict);
  const runs = await readRunPair(await openRuns(options, toIo(terminal)), name, later, terminal.signal);
  const details = id === undefined ? undefined : await compareStepInDetail(runs, id);
  const comparison = { ...(await compareRuns(runs, options)), ...(details && { details }) };

  const { stdout, env } = terminal;
  const style = { width: options.width ?? stdout.columns, colour: Boolean(stdout.isTTY) && !env.NO_COLOR };
  const hintFor = (step: string): string =>
    formatRunCommand(runs.before.reader.stored, 'diff', [comparison.after.name, step]);
  if (options.output === 'json') printJson(terminal, comparison);
  else if (details) stdout.write(details.map((step) => formatStepDetail(comparison, step, style)).join('\n'));
  else stdout.write(formatComparison(comparison, { ...style, all: options.all ?? false, hintFor }));
  printWarnings(terminal, comparison.warnings.map(sanitizeLine));
  if (!options.check) return exitCode.success;
  if (options.output !== 'json') stdout.write(`\n${formatVerdict(comparison.verdict, style)}`);
  return toExitCode(comparison);
}

async function toExitCode({ verdict: { result }, before, after }: RunComparison): Promise<ExitCode> {
  const { isFinalPhase } = await import('../../core/run/summary.ts');
  if (result !== 'Undecided') return result === 'Passed' ? exitCode.success : exitCode.failed;
  return [after, before].find(({ phase }) => !isFinalPhase(phase))?.waits ? exitCode.waiting : exitCode.badInput;
}
