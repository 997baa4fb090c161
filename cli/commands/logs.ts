import type { Entry } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import { isTask } from '../../core/workflow/step.ts';
import { passagesOf } from '../runs/passages.ts';
import type { Passage } from '../runs/passages.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine, plain, toJson, withNewline } from '../text.ts';

export interface LogsOptions extends WhereOptions, OutputOptions {
  follow?: boolean;
}

/** With `-o json` each is a line. What concerns the whole run has no step, and what no worker did has no attempt. */
interface Line extends Passage {
  time: Date;
  step: string | null;
  attempt: number | null;
}

/** Prints the transcript from the run's log, so it needs no pod. A fan's has those of its items. */
export async function logs(
  name: string,
  id: string | undefined,
  options: LogsOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const view = new RunView(await (await runsAt(options, terminal)).find(name), terminal.signal);
  const wanted = (step: string | null): boolean => id === undefined || step === id || !!step?.startsWith(`${id}:`);
  const expired = new Set<string | null>();
  const print = (line: Line): void => {
    // Each of a step's checkpoints would say so.
    if (line.kind === 'expired' && expired.has(line.step)) return;
    if (line.kind === 'expired') expired.add(line.step);
    terminal.stdout.write(options.output === 'json' ? `${toJson(line)}\n` : format(line));
  };
  for await (const commits of view.follow()) {
    view.needLog();
    const mayLack = id === undefined || (options.follow && mayCome(view.run, id));
    const state = mayLack ? view.run.steps.get(id ?? '') : view.step(id);
    for (const { at, entries } of commits) {
      for (const entry of entries.filter((each) => wanted(placeOf(each).step))) {
        for (const passage of await passagesOf(entry, view))
          print({ time: new Date(at), ...placeOf(entry), ...passage });
      }
    }
    if (!options.follow || state?.finishedAt !== undefined) break;
  }
  return exit.success;
}

function placeOf(entry: Entry): Pick<Line, 'step' | 'attempt'> {
  return { step: ('step' in entry && entry.step) || null, attempt: ('attempt' in entry && entry.attempt) || null };
}

/** A step that the graph lacks may yet come: until the run has been planned or, for an item, until its fan has spread. */
function mayCome({ finished, steps }: Run, id: string): boolean {
  const of = steps.get(id.replace(/:\d+$/, ''));
  return !finished && (of?.step.forEach ? !of.fan : ![...steps.values()].some(({ step }) => isTask(step)));
}

/** A pipe often ends at a terminal too, so the text is made safe there as well. */
function format({ step, attempt, thread, kind, name, text }: Line): string {
  const who = [step ?? 'the run', attempt && attempt > 1 && `(attempt ${attempt})`, thread && `· ${thread}`];
  return `── ${oneLine([...who, '·', kind, name].filter(Boolean).join(' '))}\n${withNewline(plain(text))}\n`;
}
