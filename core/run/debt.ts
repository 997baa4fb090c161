// Clarification debt scores how much people had to explain or correct in a run, and too much of it suspends the run.
// Accuracy events score reviewers in the same way. `core/feedback` compares both across runs.
import type { Reason } from '../api/reasons.ts';
import type { UserReply } from './assignment.ts';
import type { Cause } from './report.ts';

/** The points that each event adds to a run's clarification debt. */
export const DEBT_POINTS = {
  clarify: 10,
  correct: 25,
  redo: 40,
  blocked: 0,
  out_of_scope: 20,
  unread_charter: 15,
} as const;

/** The points that each event adds to a reviewer's score. Lower is better. */
export const ACCURACY_POINTS = {
  false_negative: 30,
  missed_stub: 20,
  false_positive: 15,
  severity_mismatch: 10,
  good_catch: -10,
} as const;

export type DebtKind = keyof typeof DEBT_POINTS;
export type AccuracyKind = keyof typeof ACCURACY_POINTS;
export type FeedbackKind = DebtKind | AccuracyKind;

export const feedbackKinds = Object.keys({ ...DEBT_POINTS, ...ACCURACY_POINTS }) as readonly FeedbackKind[];

/** The kinds that an answer or a rejection can be recorded as. */
export const replyDebtKinds: readonly DebtKind[] = ['blocked', 'clarify', 'correct', 'redo'];

export const isDebtKind = (kind: FeedbackKind): kind is DebtKind => kind in DEBT_POINTS;

/** Whether the event is a mistake, which costs more when repeated. Asking a question is not a mistake. */
export const isMistake = (kind: FeedbackKind): boolean => isDebtKind(kind) && kind !== 'clarify' && kind !== 'blocked';

interface ScoredEvent {
  step: string;
  points: number;
  /** The person's note or, for an automatically detected event, a description of what happened. */
  note?: string;
  by?: string;
  at: number;
}

export interface DebtEvent extends ScoredEvent {
  event: DebtKind;
  /** Absent for a script or an approval. */
  agent?: string;
  /** `run` means that the event was detected automatically. */
  source: 'feedback' | 'answer' | 'reject' | 'run';
  /** Set if the points were multiplied by `REPEAT_FACTOR`. */
  repeated?: boolean;
  /** For an answer or a rejection: the step's question. */
  question?: string;
  /** For `unread_charter`: the skills that were not read. */
  skills?: string[];
  /** How often the same cause occurred, if more than once. It is charged only once. */
  times?: number;
}

export interface AccuracyEvent extends ScoredEvent {
  event: AccuracyKind;
  reviewer: string;
}

type FeedbackEvent = DebtEvent | AccuracyEvent;

export const sumPoints = (events: readonly ScoredEvent[]): number =>
  events.reduce((sum, { points }) => sum + points, 0);

/** The multiplier for the points of a repeated mistake. */
export const REPEAT_FACTOR = 1.5;

/** A run's debt and reviewer events, as replay accumulates them. Each update takes constant time. */
export interface DebtTally {
  /** The sum of `debtEvents`. */
  debt: number;
  /** The part of `debt` that people recorded. Only this part can suspend a run. */
  recorded: number;
  /** Oldest first. */
  debtEvents: Set<DebtEvent>;
  accuracyEvents: Set<AccuracyEvent>;
  redos: number;
  /** The values of `recorded` and `redos` that a person has already been asked about. */
  acknowledged: { debt: number; redos: number };
  /** What people wrote when resuming a suspended run. Steps that are added to the graph later receive it too. */
  requirements: UserReply[];
  /** The events by kind and step, oldest first. */
  byStep: Map<string, FeedbackEvent[]>;
  /** The number of debt events by kind and step. A fan's items count toward the fan. */
  counts: Map<string, number>;
  /** For each cause that is charged only once, the event that was charged. */
  causes: Map<string, DebtEvent>;
}

export const createDebtTally = (): DebtTally => ({
  debt: 0,
  recorded: 0,
  debtEvents: new Set(),
  accuracyEvents: new Set(),
  redos: 0,
  acknowledged: { debt: 0, redos: 0 },
  requirements: [],
  byStep: new Map(),
  counts: new Map(),
  causes: new Map(),
});

const eventKey = (event: FeedbackKind, step: string): string => `${event} ${step}`;

/** Returns the step's latest event of this kind, which is the only one that can be undone. */
export function findLatestFeedback(tally: DebtTally, step: string, event: FeedbackKind): FeedbackEvent | undefined {
  return tally.byStep.get(eventKey(event, step))?.at(-1);
}

/** `family` is the fan's id for an item, or else the step's. By default, a family's second mistake is `repeated`. */
export function addDebt(tally: DebtTally, family: string, details: Omit<DebtEvent, 'points'>): DebtEvent {
  const { event } = details;
  const repeated = isMistake(event) && (details.repeated ?? Boolean(tally.counts.get(eventKey(event, family))));
  const added = { ...details, repeated, points: DEBT_POINTS[event] * (repeated ? REPEAT_FACTOR : 1) };
  tally.debtEvents.add(added);
  indexEvent(tally, added);
  updateTotals(tally, family, added, 1);
  return added;
}

export function addAccuracy(tally: DebtTally, details: Omit<AccuracyEvent, 'points'>): void {
  const added = { ...details, points: ACCURACY_POINTS[details.event] };
  tally.accuracyEvents.add(added);
  indexEvent(tally, added);
}

export function undoLatestFeedback(tally: DebtTally, family: string, step: string, event: FeedbackKind): void {
  const undone = tally.byStep.get(eventKey(event, step))?.pop();
  if (!undone) return;
  if ('reviewer' in undone) return void tally.accuracyEvents.delete(undone);
  tally.debtEvents.delete(undone);
  updateTotals(tally, family, undone, -1);
  tally.acknowledged.debt = Math.min(tally.acknowledged.debt, tally.recorded);
  tally.acknowledged.redos = Math.min(tally.acknowledged.redos, tally.redos);
}

export function markDebtAcknowledged(tally: DebtTally): void {
  tally.acknowledged = { debt: tally.recorded, redos: tally.redos };
}

function indexEvent({ byStep }: DebtTally, added: FeedbackEvent): void {
  const key = eventKey(added.event, added.step);
  const earlier = byStep.get(key);
  if (earlier) earlier.push(added);
  else byStep.set(key, [added]);
}

function updateTotals(tally: DebtTally, family: string, { event, points, source }: DebtEvent, sign: 1 | -1): void {
  const key = eventKey(event, family);
  tally.counts.set(key, (tally.counts.get(key) ?? 0) + sign);
  tally.debt += sign * points;
  if (source !== 'run') tally.recorded += sign * points;
  if (event === 'redo') tally.redos += sign;
}

/** A run is suspended when people have recorded this much debt since it was last acknowledged. */
export const SUSPEND_DEBT_POINTS = 80;
/** From this `redo` on, each one suspends the run until a person confirms the scope. */
export const CONFIRM_SCOPE_REDOS = 2;

export const isDebtSuspension = (reason: Reason | undefined): boolean =>
  reason === 'ClarificationDebt' || reason === 'ScopeUnconfirmed';

/** Returns why the run must wait for a person because of its debt, or undefined if it may continue. */
export function findDebtSuspension(tally: DebtTally): Cause | undefined {
  const { recorded, redos, acknowledged } = tally;
  const requirements = recorded - acknowledged.debt >= SUSPEND_DEBT_POINTS;
  const scope = redos >= CONFIRM_SCOPE_REDOS && redos > acknowledged.redos;
  if (!requirements && !scope) return undefined;
  const redone = `work was sent back to be redone ${redos} times`;
  if (!requirements) return { reason: 'ScopeUnconfirmed', message: `${redone}. Confirm the scope by resuming it.` };
  const debt = `its clarification debt has reached ${tally.debt}`;
  const message = scope
    ? `${debt}, and ${redone}. Confirm the scope, and resume it with new requirements.`
    : `${debt}. Resume it with new requirements.`;
  return { reason: 'ClarificationDebt', message };
}
