import type { AccuracyEvent, DebtEvent } from './events.ts';

/** A run's debt and its reviewers' events, as the fold of its log keeps them. */
export interface Tally {
  /** The sum of `debtEvents`. */
  debt: number;
  /** Oldest first. */
  debtEvents: Set<DebtEvent>;
  accuracyEvents: Set<AccuracyEvent>;
}

export const emptyTally = (): Tally => ({ debt: 0, debtEvents: new Set(), accuracyEvents: new Set() });
