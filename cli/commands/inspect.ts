// The commands that show runs: `list`, `get`, `logs` and `output`.
import { Option } from 'commander';
import type { ListedRun, LocationOptions } from '../../client/runs/stored-run.ts';
import type { LogLine } from '../../client/runs/transcript.ts';
import type { StepView } from '../../client/runs/view.ts';
import { sanitizeLine, sanitizeText, toSafeJson, withNewline } from '../../client/text.ts';
import { isUserStep } from '../../core/api/step-kinds.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { truncate } from '../../core/text.ts';
import { openRunReader, openRuns } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, printJson, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const listCommand = {
  usage: 'list',
  summary: 'list runs, newest first',
  flags: () => [sharedFlags.location(), sharedFlags.output()],
  action: list,
} satisfies CommandDefinition;

async function list(options: LocationOptions & OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const runs = await (await openRuns(options, toIo(terminal))).list();
  if (options.output === 'json') printJson(terminal, { runs: runs.map(toListedJson) });
  else if (runs.length === 0) terminal.stderr.write('No runs.\n');
  else terminal.stdout.write(await formatRuns(runs));
  return exitCode.success;
}

function toListedJson({ name, phase, reason, message, waits, createdAt }: ListedRun): object {
  return { name, phase, reason: reason ?? null, message: message ?? null, waits, createdAt: new Date(createdAt) };
}

async function formatRuns(runs: readonly ListedRun[]): Promise<string> {
  const { isQuestion } = await import('../../client/runs/advice.ts');
  const { formatAge } = await import('../output/progress.ts');
  const { formatTable } = await import('../output/table.ts');
  // A run can wait for a reply while its other steps are still running.
  const isWaiting = ({ phase, reason, waits }: ListedRun): boolean =>
    waits || phase === 'Blocked' || phase === 'Pending' || isQuestion(reason);
  const formatWait = (run: ListedRun): string => (isWaiting(run) ? truncate(sanitizeLine(run.message ?? ''), 80) : '');
  const rows = runs.map((run) => [run.name, formatPhase(run), run.progress, formatAge(run.createdAt), formatWait(run)]);
  return formatTable(['NAME', 'PHASE', 'STEPS', 'AGE', runs.some(formatWait) ? 'WAITS FOR' : ''], rows);
}

function formatPhase({ phase, reason }: ListedRun): string {
  return reason && reason !== phase ? `${phase} (${sanitizeLine(reason)})` : phase;
}

const allFlag = (): Option => new Option('--all', 'list every item of a fan');

export const getCommand = {
  usage: 'get <run> [step]',
  summary: 'show the status of a run or a step',
  flags: () => [sharedFlags.location(), allFlag(), sharedFlags.watch(), sharedFlags.output()],
  action: get,
} satisfies CommandDefinition;

interface GetOptions extends LocationOptions, OutputOptions {
  watch?: boolean;
  all?: boolean;
}

async function get(name: string, id: string | undefined, options: GetOptions, terminal: Terminal): Promise<ExitCode> {
  const { buildRunJson } = await import('../../client/runs/json.ts');
  const { formatRunDetails, formatStepDetails } = await import('../output/describe-run.ts');
  const { watchRun } = await import('../output/run-result.ts');
  const { all = false, watch } = options;
  if (all && watch)
    throw InputError.at('--all', "can't be given together with --watch, which collapses fans. Keep one.");
  const reader = await openRunReader(name, options, toIo(terminal));
  const view = reader.view();
  const step = view.steps.find((each) => each.id === id);
  // An unknown id throws, with a suggestion.
  if (id !== undefined && !step) reader.getStep(id);
  if (watch) return watchRun(reader, options, terminal);
  const wanted = (each: StepView): boolean => id === undefined || each.id === id || (all && each.itemOf === id);
  if (options.output === 'json') printJson(terminal, await buildRunJson(reader, wanted));
  else terminal.stdout.write(step ? formatStepDetails(reader, view, step, all) : formatRunDetails(reader, view, all));
  return exitCode.success;
}

export const logsCommand = {
  usage: 'logs <run> [step]',
  summary: 'print the transcript of a run or a step',
  flags: () => [
    sharedFlags.location(),
    new Option('-f, --follow', 'keep printing until the run or the step ends'),
    sharedFlags.output(),
  ],
  action: logs,
} satisfies CommandDefinition;

interface LogsOptions extends LocationOptions, OutputOptions {
  follow?: boolean;
}

/** One line of `-o json`. `step` is null for run-level events, and `attempt` for events that involve no worker. */
interface PrintedLine extends LogLine {
  time: Date;
  step: string | null;
  attempt: number | null;
}

/** Prints the transcript from the run's log, so it needs no pod. A fan's transcript includes its items. */
async function logs(name: string, id: string | undefined, options: LogsOptions, terminal: Terminal): Promise<ExitCode> {
  const { RunReader } = await import('../../client/runs/reader.ts');
  const { readLogLines } = await import('../../client/runs/transcript.ts');
  const reader = new RunReader(await (await openRuns(options, toIo(terminal))).find(name), terminal.signal);
  const wanted = (step: string | null): boolean => id === undefined || step === id || !!step?.startsWith(`${id}:`);
  const expired = new Set<string | null>();
  const print = (line: PrintedLine): void => {
    // Report expiry once for each step, not for each checkpoint.
    if (line.kind === 'expired' && expired.has(line.step)) return;
    if (line.kind === 'expired') expired.add(line.step);
    terminal.stdout.write(options.output === 'json' ? `${toSafeJson(line)}\n` : formatLogLine(line));
  };
  for await (const commits of reader.follow()) {
    reader.requireLog();
    const isOptional = id === undefined || (options.follow && mayAppearLater(reader.run, id));
    const state = isOptional ? reader.run.steps.get(id ?? '') : reader.getStep(id);
    for (const { at, events } of commits) {
      for (const event of events.filter((each) => wanted(getOrigin(each).step))) {
        for (const line of await readLogLines(event, reader))
          print({ time: new Date(at), ...getOrigin(event), ...line });
      }
    }
    if (!options.follow || state?.finishedAt !== undefined) break;
  }
  return exitCode.success;
}

function getOrigin(event: RunEvent): Pick<PrintedLine, 'step' | 'attempt'> {
  return { step: ('step' in event && event.step) || null, attempt: ('attempt' in event && event.attempt) || null };
}

/** An unknown step may still appear until the run is planned or, for an item, until its fan is expanded. */
function mayAppearLater({ finished, steps }: Run, id: string): boolean {
  const fanStep = steps.get(id.replace(/:\d+$/, ''));
  const isPlanned = [...steps.values()].some(({ step }) => isUserStep(step));
  return !finished && (fanStep?.step.forEach ? !fanStep.fan : !isPlanned);
}

/** The text is sanitized even in a pipe, since a pipe often ends at a terminal. */
function formatLogLine({ step, attempt, thread, kind, name, text }: PrintedLine): string {
  const who = [step ?? 'the run', attempt && attempt > 1 && `(attempt ${attempt})`, thread && `· ${thread}`];
  return `── ${sanitizeLine([...who, '·', kind, name].filter(Boolean).join(' '))}\n${withNewline(sanitizeText(text))}\n`;
}

export const outputCommand = {
  usage: 'output <run> [step]',
  summary: 'print the full output of a run or a step',
  flags: () => [sharedFlags.location(), new Option('--patch', 'print the file changes, for git apply')],
  action: output,
} satisfies CommandDefinition;

type PatchFlags = LocationOptions & { patch?: boolean };

/** Prints the full output, or the file changes. In a pipe the text is exact, with no newline added. */
async function output(name: string, id: string | undefined, flags: PatchFlags, terminal: Terminal): Promise<ExitCode> {
  const { formatRunCommand } = await import('../../client/runs/next-command.ts');
  const { buildPatch } = await import('../../client/runs/patch.ts');
  const { getRunOutput } = await import('../../core/run/run.ts');
  const reader = await openRunReader(name, flags, toIo(terminal));
  reader.requireLog();
  const { run, stored } = reader;
  const step = id === undefined ? undefined : reader.getStep(id);
  const payload = step ? step.output : getRunOutput(run);
  const text = flags.patch ? await buildPatch(reader, id) : payload && (await reader.readText(payload));
  if (text) terminal.stdout.write(terminal.stdout.isTTY ? withNewline(sanitizeText(text)) : text);

  const { phase } = step ?? reader.view();
  if (phase === 'Succeeded') return exitCode.success;
  const subject = step ? `step "${id}"` : `run ${stored.name}`;
  const outputNote = payload ? 'this is the output of its last step that has succeeded' : 'it has no output';
  const note = flags.patch ? describePartialPatch(step !== undefined, !text) : outputNote;
  terminal.stderr.write(`${subject} is ${phase}, and ${note}. See: ${formatRunCommand(stored, 'get')}\n`);
  return exitCode.failed;
}

function describePartialPatch(isStep: boolean, isEmpty: boolean): string {
  if (isEmpty)
    return isStep ? 'it has checkpointed no changes' : 'the steps that have succeeded so far changed nothing';
  return isStep
    ? "these are the changes that it has checkpointed, which are not in the run's patch"
    : 'these are the changes so far, of the steps that have succeeded';
}
