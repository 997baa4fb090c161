import { draftLesson, LESSON_AT, type Lesson } from '../../core/feedback/lesson.ts';
import {
  ACCURACY_WINDOW_RUNS,
  computeAgentDebt,
  computeReviewerAccuracy,
  computeRunScores,
  FLAG_RUNS,
  sumDebtByStep,
  TUNING_REQUIRED_AT,
  TUNING_SUGGESTED_AT,
  type AgentDebt,
  type ReviewerAccuracy,
  type RunScores,
} from '../../core/feedback/scores.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import {
  CONFIRM_SCOPE_REDOS,
  isDebtKind,
  sumPoints,
  SUSPEND_DEBT_POINTS,
  type AccuracyEvent,
  type DebtEvent,
  type FeedbackKind,
} from '../../core/run/debt.ts';
import type { Io } from '../io.ts';
import { sanitizeLine } from '../text.ts';
import { RunReader } from './reader.ts';
import type { RunRepository } from './stored-run.ts';

export type ScoredEvent = DebtEvent | AccuracyEvent;
export type ScoredRun = Pick<RunReader, 'run' | 'status'> & { stored: { name: string } };

export const getRunDebt = ({ run, status }: ScoredRun): number => status?.debt ?? run.tally.debt;

export function getStepDebts({ run, status }: ScoredRun): Map<string, number> {
  return status ? new Map(status.steps?.map(({ id, debt = 0 }) => [id, debt])) : sumDebtByStep(run);
}

export function getRunLesson({ stored: { name }, run: { tally } }: ScoredRun): Lesson | undefined {
  return draftLesson({ name, debt: tally.debt, debtEvents: [...tally.debtEvents] });
}

function toAuditJson({ at, by, note }: ScoredEvent): object {
  return { note: note ?? null, by: by ?? null, time: new Date(at).toISOString() };
}

export function toDebtEventJson(each: DebtEvent): object {
  const { event, step, agent = null, points, repeated = false, source, times = 1 } = each;
  return { event, step, agent, points, repeated, source, times, ...toAuditJson(each) };
}

export function toAccuracyEventJson(each: AccuracyEvent): object {
  const { event, step, reviewer, points } = each;
  return { event, step, reviewer, points, ...toAuditJson(each) };
}

export function toLessonJson(lesson: Lesson | undefined): object | null {
  if (!lesson) return null;
  return { step: lesson.step, agent: lesson.agent ?? null, problems: lesson.problems, advice: lesson.advice };
}

/** The `debt` and `accuracy` fields of a run's JSON. Without access to the log, only the points are known. */
export function toScoresJson(reader: ScoredRun): { debt: object; accuracy: object } {
  const { debtEvents, accuracyEvents } = reader.run.tally;
  const lesson = toLessonJson(getRunLesson(reader));
  return {
    debt: { points: getRunDebt(reader), events: Array.from(debtEvents, toDebtEventJson), lesson },
    accuracy: { events: Array.from(accuracyEvents, toAccuracyEventJson) },
  };
}

export type FeedbackThreshold =
  | 'lesson'
  | 'new_requirements'
  | 'confirm_scope'
  | 'agent_flagged'
  | 'tuning_suggested'
  | 'tuning_required'
  | 'checklist_line'
  | 'pattern';

/** How one feedback event changed the scores. */
export interface FeedbackEffect {
  crossed: FeedbackThreshold[];
  agent?: AgentDebt;
  reviewer?: ReviewerAccuracy;
}

interface FeedbackChange {
  event: FeedbackKind;
  /** The step's agent, or its reviewer for an accuracy event. */
  subject?: string;
  before: RunScores;
  after: RunScores;
  /** The user-recorded debt at which the run last asked for new requirements, before this event. */
  askedAt: number;
  /** The scores of the subject's other runs. */
  others: RunScores[];
}

export const computeFeedbackEffect = (change: FeedbackChange): FeedbackEffect =>
  isDebtKind(change.event) ? computeDebtEffect(change) : computeAccuracyEffect(change);

function computeDebtEffect({ subject, before, after, askedAt, others }: FeedbackChange): FeedbackEffect {
  const [previous, agent] =
    subject === undefined ? [] : [before, after].map((run) => computeAgentDebt(subject, [...others, run]));
  const suspends = ({ debtEvents }: RunScores): boolean =>
    sumPoints(debtEvents.filter(({ source }) => source !== 'run')) >= askedAt + SUSPEND_DEBT_POINTS;
  const countRedos = ({ debtEvents }: RunScores): number => debtEvents.filter(({ event }) => event === 'redo').length;
  const crossed = listCrossed({
    lesson: before.debt < LESSON_AT && after.debt >= LESSON_AT,
    new_requirements: suspends(after) && !suspends(before),
    confirm_scope: countRedos(after) > countRedos(before) && countRedos(after) >= CONFIRM_SCOPE_REDOS,
    agent_flagged: agent?.flagged && !previous?.flagged,
  });
  return { crossed, agent };
}

function computeAccuracyEffect({ subject = '', before, after, others }: FeedbackChange): FeedbackEffect {
  const previous = computeReviewerAccuracy(subject, [...others, before]);
  const reviewer = computeReviewerAccuracy(subject, [...others, after]);
  const reaches = (level: number): boolean => previous.points < level && reviewer.points >= level;
  const crossed = listCrossed({
    tuning_suggested: reaches(TUNING_SUGGESTED_AT),
    tuning_required: reaches(TUNING_REQUIRED_AT),
    checklist_line: reviewer.checklist && !previous.checklist,
    pattern: reviewer.pattern && !previous.pattern,
  });
  return { crossed, reviewer };
}

const listCrossed = (isCrossed: Partial<Record<FeedbackThreshold, boolean>>): FeedbackThreshold[] =>
  (Object.keys(isCrossed) as FeedbackThreshold[]).filter((name) => isCrossed[name]);

/** Bounds the search, so that a rarely used agent doesn't cause every log in the namespace to be read. */
const MAX_RUNS_READ = 100;

/** Reads the scores of the agent's latest other runs, as many as the cross-run rules need. */
export async function readOtherRunScores(
  agent: string,
  currentRun: string,
  runs: RunRepository,
  { signal, logger }: Io,
): Promise<RunScores[]> {
  const warn = (text: string): void => logger.warn(sanitizeLine(text));
  const found: RunScores[] = [];
  const others = (await runs.list()).filter(({ name }) => name !== currentRun);
  for (const { name } of others.slice(0, MAX_RUNS_READ)) {
    try {
      const scores = computeRunScores(name, (await RunReader.open(await runs.find(name), signal)).run);
      if (scores.agents.includes(agent) || scores.reviewers.includes(agent)) found.push(scores);
    } catch (error) {
      signal.throwIfAborted();
      warn(`run ${name} is left out: ${getErrorMessage(error)}`);
    }
    const worked = found.filter(({ finished, agents }) => finished && agents.includes(agent));
    if (worked.length >= Math.max(FLAG_RUNS, ACCURACY_WINDOW_RUNS)) return found;
  }
  if (others.length > MAX_RUNS_READ)
    warn(`only the latest ${MAX_RUNS_READ} runs were searched for "${agent}". "skillwave retro" looks further.`);
  return found;
}
