import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { systemClock } from '../../core/clock.ts';
import type { Attempt } from '../attempt.ts';

/** How often a silent command's files are looked at within its step's stall timeout. */
const LOOKS = 4;

export interface Life {
  /** The command has printed something. */
  printed(): void;
  stop(): void;
}

/**
 * Reports a command's progress: its start, what it prints, and changes to the files in `folder`. Using the processor is
 * none, since an endless loop does that too. The folder is searched only while the command is silent.
 */
export function watchLife(attempt: Attempt, folder: string, activity: string): Life {
  const everyMs = attempt.assignment.step.stallTimeoutMs / LOOKS;
  const stopped = new AbortController();
  let aliveAt = 0;
  const alive = (): void => {
    aliveAt = Date.now();
    attempt.progress(activity);
  };
  const look = async (): Promise<void> => {
    const isSilent = Date.now() - aliveAt >= everyMs;
    const hasChanged = isSilent && (await changedSince(folder, aliveAt, stopped.signal));
    if (stopped.signal.aborted) return;
    if (hasChanged) alive();
    cancel = systemClock.after(everyMs, () => void look());
  };
  alive();
  let cancel = systemClock.after(everyMs, () => void look());
  return {
    printed: alive,
    stop() {
      stopped.abort();
      cancel();
    },
  };
}

/** It follows no link. A deletion shows in its folder's time. */
async function changedSince(path: string, since: number, signal: AbortSignal): Promise<boolean> {
  // The command may remove a file, or forbid a folder, at any moment.
  const stats = await lstat(path).catch(() => undefined);
  if (!stats || signal.aborted) return false;
  if (Math.floor(stats.ctimeMs) > since) return true;
  for (const name of stats.isDirectory() ? await readdir(path).catch(() => []) : []) {
    if (await changedSince(join(path, name), since, signal)) return true;
  }
  return false;
}
