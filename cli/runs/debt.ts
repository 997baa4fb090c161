// A run's debt and its reviewers' events, as `get` shows them.
import { count, truncate } from '../../core/input/text.ts';
import type { AccuracyEvent, DebtEvent } from '../../core/learning/events.ts';
import { lessonOf } from '../../core/learning/lesson.ts';
import type { Lesson } from '../../core/learning/lesson.ts';
import { debtOfSteps } from '../../core/learning/scores.ts';
import { formatTable } from '../table.ts';
import { oneLine } from '../text.ts';
import type { RunView } from './view.ts';

/** How many events a run's page shows, and how much of each note. A step's own page has them all. */
const EVENTS_SHOWN = 20;
const NOTE_LENGTH = 80;

type Seen = Pick<RunView, 'run' | 'status'> & { stored: { name: string } };

export const debtOf = ({ run, status }: Seen): number => status?.debt ?? run.tally.debt;

export function stepDebts({ run, status }: Seen): Map<string, number> {
  return status ? new Map(status.steps?.map(({ id, debt = 0 }) => [id, debt])) : debtOfSteps(run);
}

export function lessonIn({ stored: { name }, run: { tally } }: Seen): Lesson | undefined {
  return lessonOf({ name, debt: tally.debt, debtEvents: [...tally.debtEvents] });
}

const stamped = ({ at, by, note }: DebtEvent | AccuracyEvent): object => ({
  note: note ?? null,
  by: by ?? null,
  time: new Date(at).toISOString(),
});

export function debtEventJson(each: DebtEvent): object {
  const { event, step, agent = null, points, repeated = false, source, times = 1 } = each;
  return { event, step, agent, points, repeated, source, times, ...stamped(each) };
}

export function accuracyEventJson(each: AccuracyEvent): object {
  const { event, step, reviewer, points } = each;
  return { event, step, reviewer, points, ...stamped(each) };
}

export function lessonJson(lesson: Lesson | undefined): object | null {
  return lesson
    ? { step: lesson.step, agent: lesson.agent ?? null, problems: lesson.problems, advice: lesson.advice }
    : null;
}

/** The fields `debt` and `accuracy` of a run's JSON. A status has only the points. */
export function scoresJson(view: Seen): { debt: object; accuracy: object } {
  const { debtEvents, accuracyEvents } = view.run.tally;
  return {
    debt: { points: debtOf(view), events: Array.from(debtEvents, debtEventJson), lesson: lessonJson(lessonIn(view)) },
    accuracy: { events: Array.from(accuracyEvents, accuracyEventJson) },
  };
}

/** The blocks of a run's page or, with `step`, of that step's, which has its items' events too. */
export function describeScores(view: Seen, step?: string): string[] {
  const { steps, tally } = view.run;
  const wanted = (event: { step: string }): boolean =>
    step === undefined || event.step === step || steps.get(event.step)?.item?.of.step.spec.id === step;
  const whole = step !== undefined;
  const lesson = whole ? undefined : lessonIn(view);
  return [
    eventTable(['DEBT', 'AGENT'], [...tally.debtEvents].filter(wanted), whole),
    eventTable(['ACCURACY', 'REVIEWER'], [...tally.accuracyEvents].filter(wanted), whole),
    lesson ? `Lesson drafted:\n${indented(lesson.advice)}` : '',
  ];
}

export const indented = (lines: readonly string[]): string => lines.map((line) => `  ${line}\n`).join('');

export const signed = (points: number): string => (points > 0 ? `+${points}` : String(points));

function eventTable([score, who]: [string, string], events: (DebtEvent | AccuracyEvent)[], whole: boolean): string {
  const shown = whole ? events : events.slice(-EVENTS_SHOWN);
  const rows = shown.map((each) => {
    const [name, agent] = 'reviewer' in each ? [each.event, each.reviewer] : [nameOf(each), each.agent];
    const note = truncate(oneLine(each.note ?? ''), whole ? Infinity : NOTE_LENGTH);
    return [signed(each.points), name, each.step, oneLine(agent ?? ''), oneLine(each.by ?? ''), note];
  });
  const hidden = events.length - shown.length;
  const more =
    hidden > 0 ? `${count(hidden, 'earlier event')} not shown. A step's page and -o json have them all.\n` : '';
  return rows.length > 0 ? formatTable([score, 'EVENT', 'STEP', who, 'BY', 'NOTE'], rows) + more : '';
}

function nameOf({ event, repeated, times }: DebtEvent): string {
  return `${event}${repeated ? ', repeated' : ''}${times ? `, seen ${times} times` : ''}`;
}
