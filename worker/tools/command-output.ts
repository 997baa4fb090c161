import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { systemClock } from '../../core/clock.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { OutputChannel } from '../runner/protocol.ts';
import { HeadAndTail, pageChars } from './page.ts';

/** How many times per stall timeout a silent command's files are checked for changes. */
const POLLS_PER_STALL_TIMEOUT = 4;

type CommandActivity = { onOutput(): void; stop(): void };

/**
 * Reports progress when a command starts, prints, or changes a file in `folder`. CPU use does not count, because an
 * infinite loop uses CPU too. The folder is scanned only while the command is silent.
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

/** Does not follow symbolic links. A deletion is detected through the parent folder's ctime. */
async function hasChangedSince(path: string, since: number, signal: AbortSignal): Promise<boolean> {
  // The command may delete a file or change a folder's permissions at any time.
  const stats = await lstat(path).catch(() => undefined);
  if (!stats || signal.aborted) return false;
  if (Math.floor(stats.ctimeMs) > since) return true;
  for (const name of stats.isDirectory() ? await readdir(path).catch(() => []) : []) {
    if (await hasChangedSince(join(path, name), since, signal)) return true;
  }
  return false;
}

/** Collects a command's output for a model: both streams interleaved, without the middle if it is too long. */
export class CommandOutput {
  readonly #chars: number;
  readonly #ends: HeadAndTail;
  /** Programs write to pipes in blocks, so partial lines are buffered to keep the two streams from mixing. */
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

  /** Call this after the command has exited. */
  text(): string {
    const { stdout, stderr } = this.#openLines;
    this.#ends.add([stdout, stderr].filter(Boolean).join('\n'));
    this.#openLines.stdout = this.#openLines.stderr = '';
    return this.#ends.text();
  }
}
