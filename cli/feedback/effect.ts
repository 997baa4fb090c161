import { accuracyOf, TUNING_REQUIRED_AT, TUNING_SUGGESTED_AT } from '../../core/learning/accuracy.ts';
import type { Accuracy } from '../../core/learning/accuracy.ts';
import { debtOfAgent } from '../../core/learning/debt.ts';
import type { AgentDebt } from '../../core/learning/debt.ts';
import { isDebtKind, pointsOf } from '../../core/learning/events.ts';
import type { EventKind } from '../../core/learning/events.ts';
import { CONFIRM_AT, SUSPEND_AT } from '../../core/learning/halt.ts';
import { LESSON_AT } from '../../core/learning/lesson.ts';
import type { RunScores } from '../../core/learning/scores.ts';

export type Threshold =
  | 'lesson'
  | 'new_requirements'
  | 'confirm_scope'
  | 'agent_flagged'
  | 'tuning_suggested'
  | 'tuning_required'
  | 'checklist_line'
  | 'pattern';

/** What one event did to the scores. */
export interface Effect {
  crossed: Threshold[];
  agent?: AgentDebt;
  reviewer?: Accuracy;
}

export interface Change {
  event: EventKind;
  /** The step's agent or, for an event of accuracy, its reviewer. */
  subject?: string;
  before: RunScores;
  after: RunScores;
  /** The debt recorded by people at which a person was last asked for new requirements, before the event. */
  askedAt: number;
  /** The subject's other runs. */
  others: RunScores[];
}

export function effectOf(change: Change): Effect {
  return isDebtKind(change.event) ? effectOnDebt(change) : effectOnAccuracy(change);
}

const those = (holds: Partial<Record<Threshold, boolean>>): Threshold[] =>
  (Object.keys(holds) as Threshold[]).filter((name) => holds[name]);

function effectOnDebt({ subject, before, after, askedAt, others }: Change): Effect {
  const [was, agent] =
    subject === undefined ? [] : [before, after].map((run) => debtOfAgent(subject, [...others, run]));
  const suspends = ({ debtEvents }: RunScores): boolean =>
    pointsOf(debtEvents.filter(({ source }) => source !== 'run')) >= askedAt + SUSPEND_AT;
  const redos = ({ debtEvents }: RunScores): number => debtEvents.filter(({ event }) => event === 'redo').length;
  const crossed = those({
    lesson: before.debt < LESSON_AT && after.debt >= LESSON_AT,
    new_requirements: suspends(after) && !suspends(before),
    confirm_scope: redos(after) > redos(before) && redos(after) >= CONFIRM_AT,
    agent_flagged: agent?.flagged && !was?.flagged,
  });
  return { crossed, agent };
}

function effectOnAccuracy({ subject = '', before, after, others }: Change): Effect {
  const [was, reviewer] = [accuracyOf(subject, [...others, before]), accuracyOf(subject, [...others, after])];
  const reaches = (level: number): boolean => was.points < level && reviewer.points >= level;
  const crossed = those({
    tuning_suggested: reaches(TUNING_SUGGESTED_AT),
    tuning_required: reaches(TUNING_REQUIRED_AT),
    checklist_line: reviewer.checklist && !was.checklist,
    pattern: reviewer.pattern && !was.pattern,
  });
  return { crossed, reviewer };
}
