import type { Reply } from '../run/assignment.ts';
import { ACCURACY_POINTS, DEBT_POINTS, isError } from './events.ts';
import type { AccuracyEvent, DebtEvent, EventKind } from './events.ts';

/** What a repeated error's points are multiplied by. */
export const REPEAT_FACTOR = 1.5;

/** A run's debt and its reviewers' events, as the fold of its log keeps them. Each change takes constant time. */
export interface Tally {
  /** The sum of `debtEvents`. */
  debt: number;
  /** The part of it that people recorded. Only that suspends a run. */
  recorded: number;
  /** Oldest first. */
  debtEvents: Set<DebtEvent>;
  accuracyEvents: Set<AccuracyEvent>;
  redos: number;
  /** The recorded debt and the redos that a person has been asked about. */
  asked: { debt: number; redos: number };
  /** What people wrote on resuming after that. Steps that join the graph later are told it too. */
  requirements: Reply[];
  /** Each step's events of each kind, oldest first. */
  byStep: Map<string, (DebtEvent | AccuracyEvent)[]>;
  /** How many debt events of each kind each step has, counting a fan's items as the fan. */
  counts: Map<string, number>;
  /** For each cause that is charged once, the event that it was charged to. */
  causes: Map<string, DebtEvent>;
}

export const emptyTally = (): Tally => ({
  debt: 0,
  recorded: 0,
  debtEvents: new Set(),
  accuracyEvents: new Set(),
  redos: 0,
  asked: { debt: 0, redos: 0 },
  requirements: [],
  byStep: new Map(),
  counts: new Map(),
  causes: new Map(),
});

const keyOf = (event: EventKind, step: string): string => `${event} ${step}`;

/** The step's latest event of that kind, which is the one that can be undone. */
export function latestEvent(tally: Tally, step: string, event: EventKind): DebtEvent | AccuracyEvent | undefined {
  return tally.byStep.get(keyOf(event, step))?.at(-1);
}

/** `family` is the step or, for an item, its fan. Without `repeated`, an error that the family has had is repeated. */
export function addDebt(tally: Tally, family: string, found: Omit<DebtEvent, 'points'>): DebtEvent {
  const { event } = found;
  const repeated = isError(event) && (found.repeated ?? Boolean(tally.counts.get(keyOf(event, family))));
  const added = { ...found, repeated, points: DEBT_POINTS[event] * (repeated ? REPEAT_FACTOR : 1) };
  tally.debtEvents.add(added);
  index(tally, added);
  count(tally, family, added, 1);
  return added;
}

export function addAccuracy(tally: Tally, found: Omit<AccuracyEvent, 'points'>): void {
  const added = { ...found, points: ACCURACY_POINTS[found.event] };
  tally.accuracyEvents.add(added);
  index(tally, added);
}

export function undoLatest(tally: Tally, family: string, step: string, event: EventKind): void {
  const undone = tally.byStep.get(keyOf(event, step))?.pop();
  if (!undone) return;
  if ('reviewer' in undone) return void tally.accuracyEvents.delete(undone);
  tally.debtEvents.delete(undone);
  count(tally, family, undone, -1);
  tally.asked = { debt: Math.min(tally.asked.debt, tally.recorded), redos: Math.min(tally.asked.redos, tally.redos) };
}

export function markAsked(tally: Tally): void {
  tally.asked = { debt: tally.recorded, redos: tally.redos };
}

function index({ byStep }: Tally, added: DebtEvent | AccuracyEvent): void {
  const key = keyOf(added.event, added.step);
  const earlier = byStep.get(key);
  if (earlier) earlier.push(added);
  else byStep.set(key, [added]);
}

function count(tally: Tally, family: string, { event, points, source }: DebtEvent, sign: 1 | -1): void {
  const key = keyOf(event, family);
  tally.counts.set(key, (tally.counts.get(key) ?? 0) + sign);
  tally.debt += sign * points;
  if (source !== 'run') tally.recorded += sign * points;
  if (event === 'redo') tally.redos += sign;
}
