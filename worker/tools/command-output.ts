import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { systemClock } from '../../core/clock.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { OutputChannel } from '../runner/protocol.ts';
import { HeadAndTail, pageChars } from './page.ts';

/** How often a silent command's files are looked at within its step's stall timeout. */
const POLLS_PER_STALL_TIMEOUT = 4;

export interface CommandActivity {
  /** The command has printed something. */
  onOutput(): void;
  stop(): void;
}

/**
 * Reports a command's progress: its start, what it prints, and changes to the files in `folder`. Using the processor is
 * none, since an endless loop does that too. The folder is searched only while the command is silent.
 */
export function watchCommandActivity(attempt: Attempt, folder: string, activity: string): CommandActivity {
  const everyMs = attempt.assignment.step.stallTimeoutMs / POLLS_PER_STALL_TIMEOUT;
  const stopped = new AbortController();
  let activeAt = 0;
  const markActive = (): void => {
    activeAt = Date.now();
    attempt.progress(activity);
  };
  const poll = async (): Promise<void> => {
    const isSilent = Date.now() - activeAt >= everyMs;
    const hasChanged = isSilent && (await hasChangedSince(folder, activeAt, stopped.signal));
    if (stopped.signal.aborted) return;
    if (hasChanged) markActive();
    cancel = systemClock.after(everyMs, () => void poll());
  };
  markActive();
  let cancel = systemClock.after(everyMs, () => void poll());
  return {
    onOutput: markActive,
    stop() {
      stopped.abort();
      cancel();
    },
  };
}

/** It follows no link. A deletion shows in its folder's time. */
async function hasChangedSince(path: string, since: number, signal: AbortSignal): Promise<boolean> {
  // The command may remove a file, or forbid a folder, at any moment.
  const stats = await lstat(path).catch(() => undefined);
  if (!stats || signal.aborted) return false;
  if (Math.floor(stats.ctimeMs) > since) return true;
  for (const name of stats.isDirectory() ? await readdir(path).catch(() => []) : []) {
    if (await hasChangedSince(join(path, name), since, signal)) return true;
  }
  return false;
}

/** What a command printed, for a model to read: both streams as they came, less the middle where that is too long. */
export class CommandOutput {
  readonly #chars: number;
  readonly #ends: HeadAndTail;
  /** A program writes to a pipe in blocks, so the other stream waits for a line's end. */
  readonly #openLines: Record<OutputChannel, string> = { stdout: '', stderr: '' };

  constructor(contextWindow?: number) {
    this.#chars = pageChars(contextWindow);
    this.#ends = new HeadAndTail(Math.floor(this.#chars / 3), Math.floor((2 * this.#chars) / 3));
  }

  add(text: string, channel: OutputChannel = 'stdout'): void {
    const buffered = this.#openLines[channel] + text;
    const cut = buffered.length > this.#chars ? buffered.length : buffered.lastIndexOf('\n') + 1;
    this.#ends.add(buffered.slice(0, cut));
    this.#openLines[channel] = buffered.slice(cut);
  }

  /** Call it once the command has ended. */
  text(): string {
    const { stdout, stderr } = this.#openLines;
    this.#ends.add([stdout, stderr].filter(Boolean).join('\n'));
    this.#openLines.stdout = this.#openLines.stderr = '';
    return this.#ends.text();
  }
}
