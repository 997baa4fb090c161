import { stripVTControlCharacters } from 'node:util';
import type { Entry } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import { checkpointSchema } from '../../core/run/transcript.ts';
import type { Checkpoint, Message, Part } from '../../core/run/transcript.ts';
import { isTask } from '../../core/workflow/step.ts';
import { runsAt } from '../runs/runs.ts';
import type { WhereOptions } from '../runs/runs.ts';
import { RunView } from '../runs/view.ts';
import { exit } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { withNewline } from '../text.ts';

export interface LogsOptions extends WhereOptions, OutputOptions {
  follow?: boolean;
}

/** One piece of a transcript. With `-o json` each is a line. */
interface Passage {
  kind: string;
  name?: string;
  text: string;
}

/** Prints the transcript from the run's log, so it needs no pod. */
export async function logs(
  name: string,
  id: string | undefined,
  options: LogsOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const view = new RunView(await (await runsAt(options, terminal)).find(name), terminal.signal);
  for await (const commits of view.follow()) {
    const step =
      id === undefined || (options.follow && mayGrow(view.run)) ? view.run.steps.get(id ?? '') : view.step(id);
    for (const { at, entries } of commits) {
      for (const entry of entries) {
        if (!('attempt' in entry) || (id !== undefined && entry.step !== id)) continue;
        print(await passagesOf(entry, view), { at, ...entry }, options, terminal);
      }
    }
    if (!options.follow || step?.finishedAt !== undefined) break;
  }
  return exit.success;
}

/** Until a run has started and been planned, a step that its graph lacks may yet come. */
function mayGrow({ finished, steps }: Run): boolean {
  return !finished && ![...steps.values()].some(({ step }) => isTask(step));
}

function print(
  passages: Passage[],
  { at, step, attempt }: { at: number; step: string; attempt: number },
  options: OutputOptions,
  { stdout }: Terminal,
): void {
  for (const passage of passages) {
    if (options.output === 'json') {
      stdout.write(`${JSON.stringify({ time: new Date(at), step, attempt, ...passage })}\n`);
      continue;
    }
    const heading = [step, attempt > 1 && `(attempt ${attempt})`, '·', passage.kind, passage.name]
      .filter(Boolean)
      .join(' ');
    const block = `── ${heading}\n${withNewline(passage.text)}\n`;
    stdout.write(stdout.isTTY ? stripVTControlCharacters(block) : block);
  }
}

async function passagesOf(entry: Entry, view: RunView): Promise<Passage[]> {
  if (entry.kind === 'Failed') return [{ kind: 'failure', name: entry.failure.reason, text: entry.failure.message }];
  if (entry.kind !== 'Checkpointed') return [];
  const { prompt, messages }: Checkpoint = checkpointSchema.parse(JSON.parse(await view.text(entry.body)));
  const opening = prompt
    ? [
        { kind: 'system', text: prompt.system },
        { kind: 'user', text: prompt.user },
      ]
    : [];
  return [...opening.filter(({ text }) => text), ...messages.flatMap(ofMessage)];
}

function ofMessage(message: Message): Passage[] {
  if (message.role === 'assistant') return message.parts.map(ofPart).filter(({ text }) => text);
  if (message.role !== 'tool') return [{ kind: message.role, text: message.text }];
  return message.results.map(({ name, text, isError }) => ({ kind: isError ? 'error' : 'result', name, text }));
}

function ofPart(part: Part): Passage {
  if (part.type === 'call') return { kind: 'call', name: part.name, text: JSON.stringify(part.input ?? null) };
  return { kind: part.type === 'text' ? 'assistant' : 'reasoning', text: part.text };
}
