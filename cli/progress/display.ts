import { formatDuration } from '../../core/clock.ts';
import type { Shown, ShownStep } from '../runs/shown.ts';

/** Draws a run's progress on standard error. `activities` says what each step's worker is busy with. */
export interface Display {
  show(shown: Shown, activities: ReadonlyMap<string, string>): void;
  /** Leaves the terminal to a question, until the function that it gives is called. A board goes to `above` meanwhile. */
  lend(above: (frame: string) => void): () => void;
  close(): void;
}

export function durationOf(times: Pick<ShownStep, 'startedAt' | 'finishedAt' | 'stoppedAt'>): string {
  const { startedAt, finishedAt, stoppedAt = Date.now() } = times;
  return startedAt === undefined ? '' : formatDuration(Math.max(0, (finishedAt ?? stoppedAt) - startedAt));
}

/** In whole seconds, and at least one. */
export function ageOf(at: number): string {
  return formatDuration(Math.max(1, Math.round((Date.now() - at) / 1000)) * 1000);
}
