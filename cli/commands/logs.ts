import { Option } from 'commander';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import type { LogLine } from '../../client/runs/transcript.ts';
import { sanitizeLine, sanitizeText, toSafeJson, withNewline } from '../../client/text.ts';
import { isUserStep } from '../../core/api/step-kinds.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { openRuns } from '../connect/runs.ts';
import { sharedFlags } from '../input/flags.ts';
import { exitCode, toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const logsCommand = {
  usage: 'logs <run> [step]',
  summary: 'print the transcript',
  flags: () => [
    sharedFlags.location(),
    new Option('-f, --follow', 'go on printing until the run or the step ends'),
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
    terminal.stdout.write(options.output === 'json' ? `${toSafeJson(line)}\n` : formatLine(line));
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
  return (
    !finished && (fanStep?.step.forEach ? !fanStep.fan : ![...steps.values()].some(({ step }) => isUserStep(step)))
  );
}

/** The text is sanitized even in a pipe, since a pipe often ends at a terminal. */
function formatLine({ step, attempt, thread, kind, name, text }: PrintedLine): string {
  const who = [step ?? 'the run', attempt && attempt > 1 && `(attempt ${attempt})`, thread && `· ${thread}`];
  return `── ${sanitizeLine([...who, '·', kind, name].filter(Boolean).join(' '))}\n${withNewline(sanitizeText(text))}\n`;
}
