import { stripVTControlCharacters } from 'node:util';
import { formatDuration } from '../../core/clock.ts';
import type { RunSummary, StepSummary } from '../../core/run/summary.ts';

/** Draws a run's progress on standard error. `activities` says what each step's worker is busy with. */
export interface Display {
  show(summary: RunSummary, activities: ReadonlyMap<string, string>): void;
  close(): void;
}

/** Text from a model or a server, made safe to put on one line of a terminal. */
export function oneLine(text: string): string {
  return stripVTControlCharacters(text)
    .replaceAll(/[\s\p{Cc}]+/gu, ' ')
    .trim();
}

export function durationOf({ startedAt, finishedAt }: Pick<StepSummary, 'startedAt' | 'finishedAt'>): string {
  return startedAt === undefined ? '' : formatDuration(Math.max(0, (finishedAt ?? Date.now()) - startedAt));
}
