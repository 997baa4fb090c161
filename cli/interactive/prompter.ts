import { createInterface, type Key } from 'node:readline';
import { sleep, systemClock } from '../../core/clock.ts';
import type { RunProgress } from '../output/progress.ts';

/** The person pressed Ctrl-C or Ctrl-D, or their terminal is gone. */
export class PromptClosedError extends Error {
  override readonly name = 'PersonLeft';
}

export interface Prompter {
  /** Prints text that stays, above the board. */
  print(text: string): void;
  /** Rejects with `PersonLeft`, or with the signal's reason. Lines that were pasted at once come as one text. */
  read(label: string, signal: AbortSignal): Promise<string>;
  /** Drops what was typed before a question was shown, so that it can't answer it. */
  dropTypedAhead(signal: AbortSignal): Promise<void>;
}

/** Reads lines under the live board. The board is part of readline's prompt, so that one of them draws the screen. */
export function createPrompter(
  input: NodeJS.ReadableStream,
  output: NodeJS.WritableStream,
  progress: RunProgress,
): Prompter {
  let isClosed = false;
  for (const event of ['end', 'error']) input.on(event, () => (isClosed = true));
  return {
    print(text) {
      const release = progress.yieldToPrompt(() => {});
      output.write(text);
      release();
    },
    async dropTypedAhead(signal) {
      input.resume();
      await sleep(systemClock, 50, signal);
      input.pause();
    },
    async read(label, signal) {
      signal.throwIfAborted();
      if (isClosed) throw new PromptClosedError();
      return readLine({ input, output, progress }, label, signal);
    },
  };
}

async function readLine(
  { input, output, progress }: { input: NodeJS.ReadableStream; output: NodeJS.WritableStream; progress: RunProgress },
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
  const release = progress.yieldToPrompt((next) => queueMicrotask(() => listening.signal.aborted || draw(next)));
  const reader = createInterface({ input, output, terminal: true, prompt: label, historySize: 0 });
  const listening = new AbortController();
  reader.prompt();
  try {
    return await new Promise<string>((resolve, reject) => {
      const onClose = (): void => reject(new PromptClosedError());
      // Ctrl-Z would stop the process that the other steps report to.
      reader
        .on('SIGINT', onClose)
        .on('close', onClose)
        .on('error', onClose)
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
    release();
  }
}
