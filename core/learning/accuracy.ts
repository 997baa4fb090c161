import { pointsOf } from './events.ts';
import type { AccuracyEvent, AccuracyKind } from './events.ts';
import { distinct, oldestFirst } from './scores.ts';
import type { RunScores } from './scores.ts';

export const WINDOW_RUNS = 3;
export const TUNING_SUGGESTED_AT = 30;
export const TUNING_REQUIRED_AT = 50;
export const CHECKLIST_AT = 3;
export const PATTERN_AT = 5;

export interface Accuracy {
  reviewer: string;
  /** The names of its last `WINDOW_RUNS` runs, oldest first. */
  runs: string[];
  /** The sum of `events`. Lower is better, and it may be negative. */
  points: number;
  /** Those of `runs`. */
  events: (AccuracyEvent & { run: string })[];
  tuning: 'none' | 'suggested' | 'required';
  /** Whether its false negatives call for a checklist line. */
  checklist: boolean;
  /** Whether its good catches make a pattern to spread. */
  pattern: boolean;
}

/** Each reviewer's accuracy across runs, in any order. The worst comes first. */
export function reviewerAccuracies(runs: readonly RunScores[]): Accuracy[] {
  return distinct(runs.flatMap(({ reviewers }) => reviewers))
    .map((reviewer) => accuracyOf(reviewer, runs))
    .sort((a, b) => b.points - a.points || a.reviewer.localeCompare(b.reviewer));
}

/** A reviewer's runs are those in which that agent did a step or was a step's `reviewer`. */
export function accuracyOf(reviewer: string, runs: readonly RunScores[]): Accuracy {
  const its = runs.filter(({ agents, reviewers }) => reviewers.includes(reviewer) || agents.includes(reviewer));
  const window = oldestFirst(its).slice(-WINDOW_RUNS);
  const events = window.flatMap(({ name, accuracyEvents }) =>
    accuracyEvents.filter((event) => event.reviewer === reviewer).map((event) => ({ ...event, run: name })),
  );
  const points = pointsOf(events);
  const among = (kind: AccuracyKind): number => events.filter(({ event }) => event === kind).length;
  return {
    reviewer,
    runs: window.map(({ name }) => name),
    points,
    events,
    tuning: points >= TUNING_REQUIRED_AT ? 'required' : points >= TUNING_SUGGESTED_AT ? 'suggested' : 'none',
    checklist: among('false_negative') >= CHECKLIST_AT,
    pattern: among('good_catch') >= PATTERN_AT,
  };
}
