/** What each event adds to a run's clarification debt. */
export const DEBT_POINTS = {
  clarify: 10,
  correct: 25,
  redo: 40,
  blocked: 0,
  out_of_scope: 20,
  unread_charter: 15,
} as const;

/** What each event adds to a reviewer's score. Lower is better. */
export const ACCURACY_POINTS = {
  false_negative: 30,
  missed_stub: 20,
  false_positive: 15,
  severity_mismatch: 10,
  good_catch: -10,
} as const;

/** The reason of the failure that is an `out_of_scope`. */
export const OUT_OF_SCOPE = 'OutOfScope';

export type DebtKind = keyof typeof DEBT_POINTS;
export type AccuracyKind = keyof typeof ACCURACY_POINTS;
export type EventKind = DebtKind | AccuracyKind;

export const eventKinds = Object.keys({ ...DEBT_POINTS, ...ACCURACY_POINTS }) as readonly EventKind[];

/** What an answer or a rejection can be recorded as. */
export const replyKinds: readonly DebtKind[] = ['blocked', 'clarify', 'correct', 'redo'];

export const isDebtKind = (kind: EventKind): kind is DebtKind => kind in DEBT_POINTS;

/** Whether the event is a mistake, which can be repeated. A question is none. */
export const isError = (kind: EventKind): boolean => isDebtKind(kind) && kind !== 'clarify' && kind !== 'blocked';

interface Recorded {
  step: string;
  points: number;
  /** The person's words or, for what the run noticed itself, what happened. */
  note?: string;
  by?: string;
  at: number;
}

export interface DebtEvent extends Recorded {
  event: DebtKind;
  /** Absent for a script or an approval. */
  agent?: string;
  /** `run` is for what the run noticed itself. */
  source: 'feedback' | 'answer' | 'reject' | 'run';
  /** Set where the points are 1.5 times the event's own. */
  repeated?: boolean;
  /** For an answer or a rejection: what the step had asked. */
  question?: string;
  /** For an unread charter: the skills. */
  skills?: string[];
  /** How often the same cause came up, where that was more than once. It is charged once. */
  times?: number;
}

export interface AccuracyEvent extends Recorded {
  event: AccuracyKind;
  reviewer: string;
}

export const pointsOf = (events: readonly Recorded[]): number => events.reduce((sum, { points }) => sum + points, 0);
