import { RunReader } from '../../client/runs/reader.ts';
import type { LocationOptions } from '../../client/runs/stored-run.ts';
import { readLogLines, type LogLine } from '../../client/runs/transcript.ts';
import { sanitizeLine, sanitizeText, toSafeJson, withNewline } from '../../client/text.ts';
import { isUserStep } from '../../core/api/step-kinds.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { openRuns } from '../connect/runs.ts';
import { exitCode, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';

export interface LogsOptions extends LocationOptions, OutputOptions {
  follow?: boolean;
}

/** One line of `-o json`. `step` is null for run-level events, and `attempt` for events that involve no worker. */
interface TranscriptLine extends LogLine {
  time: Date;
  step: string | null;
  attempt: number | null;
}

/** Prints the transcript from the run's log, so it needs no pod. A fan's transcript includes its items. */
export async function logs(
  name: string,
  id: string | undefined,
  options: LogsOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const view = new RunReader(await (await openRuns(options, terminal)).find(name), terminal.signal);
  const wanted = (step: string | null): boolean => id === undefined || step === id || !!step?.startsWith(`${id}:`);
  const expired = new Set<string | null>();
  const print = (line: TranscriptLine): void => {
    // Report expiry once for each step, not for each checkpoint.
    if (line.kind === 'expired' && expired.has(line.step)) return;
    if (line.kind === 'expired') expired.add(line.step);
    terminal.stdout.write(options.output === 'json' ? `${toSafeJson(line)}\n` : formatLine(line));
  };
  for await (const commits of view.follow()) {
    view.requireLog();
    const mayLack = id === undefined || (options.follow && mayAppearLater(view.run, id));
    const state = mayLack ? view.run.steps.get(id ?? '') : view.getStep(id);
    for (const { at, events: entries } of commits) {
      for (const entry of entries.filter((each) => wanted(getOrigin(each).step))) {
        for (const passage of await readLogLines(entry, view))
          print({ time: new Date(at), ...getOrigin(entry), ...passage });
      }
    }
    if (!options.follow || state?.finishedAt !== undefined) break;
  }
  return exitCode.success;
}

function getOrigin(entry: RunEvent): Pick<TranscriptLine, 'step' | 'attempt'> {
  return { step: ('step' in entry && entry.step) || null, attempt: ('attempt' in entry && entry.attempt) || null };
}

/** An unknown step may still appear until the run is planned or, for an item, until its fan is expanded. */
function mayAppearLater({ finished, steps }: Run, id: string): boolean {
  const of = steps.get(id.replace(/:\d+$/, ''));
  return !finished && (of?.step.forEach ? !of.fan : ![...steps.values()].some(({ step }) => isUserStep(step)));
}

/** The text is sanitized even in a pipe, since a pipe often ends at a terminal. */
function formatLine({ step, attempt, thread, kind, name, text }: TranscriptLine): string {
  const who = [step ?? 'the run', attempt && attempt > 1 && `(attempt ${attempt})`, thread && `· ${thread}`];
  return `── ${sanitizeLine([...who, '·', kind, name].filter(Boolean).join(' '))}\n${withNewline(sanitizeText(text))}\n`;
}
