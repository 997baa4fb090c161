import { createInterface } from 'node:readline';
import type { Key } from 'node:readline';
import { sleep, systemClock } from '../../core/clock.ts';
import type { Progress } from '../progress/progress.ts';

/** The person pressed Ctrl-C or Ctrl-D, or their terminal is gone. */
export class PersonLeft extends Error {
  override readonly name = 'PersonLeft';
}

export interface Prompter {
  /** Prints text that stays, above the board. */
  say(text: string): void;
  /** Rejects with `PersonLeft`, or with the signal's reason. Lines that were pasted at once come as one text. */
  read(label: string, signal: AbortSignal): Promise<string>;
  /** Drops what was typed before a question was shown, so that it can't answer it. */
  dropTypedAhead(signal: AbortSignal): Promise<void>;
}

/** Reads lines under the live board. The board is part of readline's prompt, so that one of them draws the screen. */
export function prompterOf(input: NodeJS.ReadableStream, output: NodeJS.WritableStream, progress: Progress): Prompter {
  let gone = false;
  for (const event of ['end', 'error']) input.on(event, () => (gone = true));
  return {
    say(text) {
      const giveBack = progress.lend(() => {});
      output.write(text);
      giveBack();
    },
    async dropTypedAhead(signal) {
      input.resume();
      await sleep(systemClock, 50, signal);
      input.pause();
    },
    async read(label, signal) {
      signal.throwIfAborted();
      if (gone) throw new PersonLeft();
      return readLine({ input, output, progress }, label, signal);
    },
  };
}

async function readLine(
  { input, output, progress }: { input: NodeJS.ReadableStream; output: NodeJS.WritableStream; progress: Progress },
  label: string,
  signal: AbortSignal,
): Promise<string> {
  const lines: string[] = [];
  let frame = '';
  const draw = (next: string): void => {
    if (next === frame || lines.length > 0) return;
    frame = next;
    reader.setPrompt(frame ? `${frame}\n${label}` : label);
    reader.prompt(true);
  };
  // Before readline ends the line, so that no board is left above it.
  const onKey = (_: unknown, { name }: Key): void => {
    if (name === 'return' || name === 'enter') draw('');
  };
  input.on('keypress', onKey);
  const giveBack = progress.lend((next) => queueMicrotask(() => listening.signal.aborted || draw(next)));
  const reader = createInterface({ input, output, terminal: true, prompt: label, historySize: 0 });
  const listening = new AbortController();
  reader.prompt();
  try {
    return await new Promise<string>((resolve, reject) => {
      const leave = (): void => reject(new PersonLeft());
      // Ctrl-Z would stop the process that the other steps report to.
      reader
        .on('SIGINT', leave)
        .on('close', leave)
        .on('error', leave)
        .on('SIGTSTP', () => {});
      reader.on('line', (line) => {
        if (lines.push(line) === 1) setImmediate(() => resolve([...lines, reader.line].join('\n').trim()));
      });
      signal.addEventListener('abort', () => reject(signal.reason), { signal: listening.signal });
    });
  } finally {
    listening.abort();
    if (frame && lines.length === 0) output.write(`\u001B[${reader.getCursorPos().rows}A\r\u001B[J${label}`);
    if (lines.length === 0 || reader.line) output.write('\n');
    input.off('keypress', onKey);
    reader.close();
    giveBack();
  }
}
