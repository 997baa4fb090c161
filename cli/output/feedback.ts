import {
  getRunDebt,
  getRunLesson,
  toLessonJson,
  type FeedbackEffect,
  type FeedbackThreshold,
  type ScoredEvent,
} from '../../client/runs/feedback.ts';
import { suggestNextCommand } from '../../client/runs/next-command.ts';
import type { RunReader } from '../../client/runs/reader.ts';
import { formatPoints } from '../../client/runs/view.ts';
import { formatCommandLine, sanitizeText } from '../../client/text.ts';
import { LESSON_AT } from '../../core/feedback/lesson.ts';
import {
  ACCURACY_WINDOW_RUNS,
  CHECKLIST_AT,
  FLAG_AT,
  FLAG_RUNS,
  PATTERN_AT,
  TUNING_REQUIRED_AT,
  TUNING_SUGGESTED_AT,
  type ReviewerAccuracy,
} from '../../core/feedback/scores.ts';
import { isDebtKind, isDebtSuspension, REPEAT_FACTOR, type FeedbackKind } from '../../core/run/debt.ts';
import { formatCount } from '../../core/text.ts';

/** Feedback that has been committed. `record` and `effect` are absent if the user may not read the log. */
export interface RecordedFeedback {
  reader: RunReader;
  step: string;
  event: FeedbackKind;
  undone: boolean;
  /** The event that was added or undone. */
  record?: ScoredEvent;
  effect?: FeedbackEffect;
}

export function describeFeedback(feedback: RecordedFeedback): string {
  const { reader, step, event, undone, effect } = feedback;
  const points = getPoints(feedback);
  const how = isRepeated(feedback) && !undone ? `, as a repeated error counts ${REPEAT_FACTOR} times` : '';
  const what = `${undone ? 'Undid' : 'Recorded'} ${event} on step "${step}" of ${reader.stored.name}`;
  const next = suggestAfterFeedback(feedback);
  const lines = [
    `${what}${points === undefined ? '' : `: ${formatPoints(points)}${how}`}.`,
    isDebtKind(event) && `The run's clarification debt is ${getRunDebt(reader)}.`,
    effect?.reviewer && describeReviewer(effect.reviewer, reader.stored.name),
    ...(effect?.crossed ?? []).map((threshold) => describeCrossing(threshold, feedback)),
    isDebtKind(event) && describeSuspension(reader),
    !effect && 'To see which thresholds it crossed, ask for the role skillwave-outputs.',
    next && `Next: ${next}`,
  ];
  return sanitizeText(`${lines.filter(Boolean).join('\n')}\n`);
}

export function toFeedbackJson(feedback: RecordedFeedback): object {
  const { reader, step, event, undone, effect } = feedback;
  const { phase, reason = null, partial } = reader.view();
  const { agent, reviewer, crossed = [] } = effect ?? {};
  return {
    name: reader.stored.name,
    phase,
    reason,
    step,
    event,
    points: getPoints(feedback) ?? null,
    repeated: isRepeated(feedback),
    undone,
    crossed,
    debt: { points: getRunDebt(reader), lesson: toLessonJson(getRunLesson(reader)) },
    agent: agent ? { id: agent.agent, runs: agent.runs.slice(-FLAG_RUNS), flagged: agent.flagged } : null,
    reviewer: reviewer ? toReviewerJson(reviewer) : null,
    next: suggestAfterFeedback(feedback) ?? null,
    partial,
  };
}

function toReviewerJson({ reviewer, runs, points, tuning, checklist, pattern }: ReviewerAccuracy): object {
  return { id: reviewer, runs, points, tuning, checklist, pattern };
}

function describeReviewer({ reviewer, runs, points }: ReviewerAccuracy, name: string): string {
  const over = runs.length === 1 ? 'its only run' : `its last ${formatCount(runs.length, 'run')}`;
  const score = `The reviewer "${reviewer}" has ${points} over ${over}.`;
  if (runs.includes(name)) return score;
  return `${score} This run is older than those ${ACCURACY_WINDOW_RUNS}, and so does not count.`;
}

function describeCrossing(threshold: FeedbackThreshold, { reader, effect }: RecordedFeedback): string | undefined {
  const { finished, suspended } = reader.run;
  const later = finished?.phase === 'Succeeded' ? 'had it not ended' : 'if it is retried';
  const lesson = getRunLesson(reader);
  switch (threshold) {
    case 'lesson':
      return `It has reached ${LESSON_AT}, so a lesson is drafted:\n${lesson ? indentLines([...lesson.problems, ...lesson.advice]).trimEnd() : ''}`;
    case 'new_requirements':
      return suspended ? undefined : `That much would suspend the run for new requirements, ${later}.`;
    case 'confirm_scope':
      return suspended ? undefined : `A second redo puts the scope in doubt: confirm it before the work is run again.`;
    case 'agent_flagged':
      return `The agent "${effect?.agent?.agent}" is flagged for review: it has ${FLAG_AT} or more in ${FLAG_RUNS} runs in a row.`;
    case 'tuning_suggested':
      if (effect?.reviewer?.tuning !== 'suggested') return undefined;
      return `It has reached ${TUNING_SUGGESTED_AT}, so tuning is suggested.`;
    case 'tuning_required':
      return `It has reached ${TUNING_REQUIRED_AT}, so tuning is required.`;
    case 'checklist_line':
      return `Its ${CHECKLIST_AT} false negatives suggest a checklist line.`;
    case 'pattern':
      return `Its ${PATTERN_AT} good catches suggest a pattern to spread.`;
  }
}

function describeSuspension(reader: RunReader): string | undefined {
  const { reason, message = '' } = reader.view();
  return isDebtSuspension(reason) ? message.replace(/^t/, 'T') : undefined;
}

function suggestAfterFeedback({ reader, effect }: RecordedFeedback): string | undefined {
  const view = reader.view();
  if (isDebtSuspension(view.reason)) return suggestNextCommand(reader, view).next;
  // A retro acts on every threshold except the two that suspend the run.
  const suggestsRetro = effect?.crossed.some((each) => each !== 'new_requirements' && each !== 'confirm_scope');
  return suggestsRetro ? formatCommandLine('retro', [], reader.stored.flags) : undefined;
}

const isRepeated = ({ record }: RecordedFeedback): boolean =>
  record !== undefined && 'repeated' in record && record.repeated === true;

const getPoints = ({ record, undone }: RecordedFeedback): number | undefined =>
  record && (undone ? 0 - record.points : record.points);

export const indentLines = (lines: readonly string[]): string => lines.map((line) => `  ${line}\n`).join('');
