import { createInterface, type Key } from 'node:readline';
import { sleep, systemClock } from '../../core/clock.ts';
import type { RunProgress } from '../output/progress.ts';

/** The user pressed Ctrl-C or Ctrl-D, or the terminal was closed. */
export class PromptClosedError extends Error {
  override readonly name = 'PromptClosedError';
}

type Streams = { input: NodeJS.ReadableStream; output: NodeJS.WritableStream; progress: RunProgress };

export interface Prompter {
  /** Prints text above the progress display. */
  print(text: string): void;
  /** Rejects with `PromptClosedError`, or with the signal's reason. Lines pasted together are returned as one text. */
  read(label: string, signal: AbortSignal): Promise<string>;
  /** Discards input typed before a question was shown, so that it is not taken as the answer. */
  dropTypedAhead(signal: AbortSignal): Promise<void>;
}

/** Reads lines below the progress display, which becomes part of readline's prompt so that only readline draws. */
export function createPrompter(streams: Streams): Prompter {
  const { input, output, progress } = streams;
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
      return readLine(streams, label, signal);
    },
  };
}

async function readLine({ input, output, progress }: Streams, label: string, signal: AbortSignal): Promise<string> {
  const lines: string[] = [];
  let frame = '';
  const draw = (next: string): void => {
    if (next === frame || lines.length > 0) return;
    frame = next;
    reader.setPrompt(frame ? `${frame}\n${label}` : label);
    reader.prompt(true);
  };
  // Clear the display before readline ends the line, so that no copy of it stays on screen.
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
      reader.on('SIGINT', onClose).on('close', onClose).on('error', onClose);
      // Ignore Ctrl-Z, which would stop the process that the running steps report to.
      reader.on('SIGTSTP', () => {});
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
