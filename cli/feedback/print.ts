import { count } from '../../core/input/text.ts';
import {
  CHECKLIST_AT,
  PATTERN_AT,
  TUNING_REQUIRED_AT,
  TUNING_SUGGESTED_AT,
  WINDOW_RUNS,
} from '../../core/learning/accuracy.ts';
import type { Accuracy } from '../../core/learning/accuracy.ts';
import { FLAG_AT, FLAG_RUNS } from '../../core/learning/debt.ts';
import { isDebtKind } from '../../core/learning/events.ts';
import type { AccuracyEvent, DebtEvent, EventKind } from '../../core/learning/events.ts';
import { isHalt } from '../../core/learning/halt.ts';
import { LESSON_AT } from '../../core/learning/lesson.ts';
import { REPEAT_FACTOR } from '../../core/learning/tally.ts';
import { debtOf, indented, lessonIn, lessonJson, signed } from '../runs/debt.ts';
import { nextCommands } from '../runs/next.ts';
import type { RunView } from '../runs/view.ts';
import { commandLine, plain } from '../text.ts';
import type { Effect, Threshold } from './effect.ts';

/** Feedback that has taken effect. Someone who may not read the log learns neither `record` nor `effect`. */
export interface Given {
  view: RunView;
  step: string;
  event: EventKind;
  undone: boolean;
  /** What was added, or taken back. */
  record?: DebtEvent | AccuracyEvent;
  effect?: Effect;
}

const isRepeated = ({ record }: Given): boolean =>
  record !== undefined && 'repeated' in record && record.repeated === true;

const pointsOf = ({ record, undone }: Given): number | undefined =>
  record && (undone ? 0 - record.points : record.points);

export function givenJson(given: Given): object {
  const { view, step, event, undone, effect } = given;
  const { phase, reason = null, partial } = view.summary();
  const { agent, reviewer, crossed = [] } = effect ?? {};
  return {
    name: view.stored.name,
    phase,
    reason,
    step,
    event,
    points: pointsOf(given) ?? null,
    repeated: isRepeated(given),
    undone,
    crossed,
    debt: { points: debtOf(view), lesson: lessonJson(lessonIn(view)) },
    agent: agent ? { id: agent.agent, runs: agent.runs.slice(-FLAG_RUNS), flagged: agent.flagged } : null,
    reviewer: reviewer ? reviewerJson(reviewer) : null,
    next: nextAfter(given) ?? null,
    partial,
  };
}

function reviewerJson({ reviewer, runs, points, tuning, checklist, pattern }: Accuracy): object {
  return { id: reviewer, runs, points, tuning, checklist, pattern };
}

export function describeGiven(given: Given): string {
  const { view, step, event, undone, effect } = given;
  const points = pointsOf(given);
  const how = isRepeated(given) && !undone ? `, as a repeated error counts ${REPEAT_FACTOR} times` : '';
  const what = `${undone ? 'Undid' : 'Recorded'} ${event} on step "${step}" of ${view.stored.name}`;
  const next = nextAfter(given);
  const lines = [
    `${what}${points === undefined ? '' : `: ${signed(points)}${how}`}.`,
    isDebtKind(event) && `The run's clarification debt is ${debtOf(view)}.`,
    effect?.reviewer && describeReviewer(effect.reviewer, view.stored.name),
    ...(effect?.crossed ?? []).map((threshold) => describeCrossing(threshold, given)),
    isDebtKind(event) && describeHalt(view),
    !effect && 'To see what it crossed, ask for the role skillwave-outputs.',
    next && `Next: ${next}`,
  ];
  return plain(`${lines.filter(Boolean).join('\n')}\n`);
}

function describeReviewer({ reviewer, runs, points }: Accuracy, name: string): string {
  const over = runs.length === 1 ? 'its only run' : `its last ${count(runs.length, 'run')}`;
  const outside = runs.includes(name) ? '' : ` This run is older than those ${WINDOW_RUNS}, and so does not count.`;
  return `The reviewer "${reviewer}" has ${points} over ${over}.${outside}`;
}

function describeCrossing(threshold: Threshold, { view, effect }: Given): string | undefined {
  const { finished, suspended } = view.run;
  const later = finished?.phase === 'Succeeded' ? 'had it not ended' : 'if it is retried';
  const lesson = lessonIn(view);
  switch (threshold) {
    case 'lesson':
      return `It has reached ${LESSON_AT}, so a lesson is drafted:\n${lesson ? indented([...lesson.problems, ...lesson.advice]).trimEnd() : ''}`;
    case 'new_requirements':
      return suspended ? undefined : `That much would suspend the run for new requirements, ${later}.`;
    case 'confirm_scope':
      return suspended ? undefined : `A second redo puts the scope in doubt: confirm it before the work is run again.`;
    case 'agent_flagged':
      return `The agent "${effect?.agent?.agent}" is flagged for review: it has ${FLAG_AT} or more in ${FLAG_RUNS} runs in a row.`;
    case 'tuning_suggested':
      return effect?.reviewer?.tuning === 'suggested'
        ? `It has reached ${TUNING_SUGGESTED_AT}, so tuning is suggested.`
        : undefined;
    case 'tuning_required':
      return `It has reached ${TUNING_REQUIRED_AT}, so tuning is required.`;
    case 'checklist_line':
      return `Its ${CHECKLIST_AT} false negatives suggest a checklist line.`;
    case 'pattern':
      return `Its ${PATTERN_AT} good catches suggest a pattern to spread.`;
  }
}

function describeHalt(view: RunView): string | undefined {
  const { reason, message = '' } = view.summary();
  return isHalt(reason) ? message.replace(/^t/, 'T') : undefined;
}

const PROPOSED: readonly Threshold[] = [
  'lesson',
  'agent_flagged',
  'tuning_suggested',
  'tuning_required',
  'checklist_line',
  'pattern',
];

function nextAfter({ view, effect }: Given): string | undefined {
  const shown = view.summary();
  if (isHalt(shown.reason)) return nextCommands(view, shown).next;
  return effect?.crossed.some((each) => PROPOSED.includes(each))
    ? commandLine('retro', [], view.stored.flags)
    : undefined;
}
