import type { DebtEvent, DebtKind } from '../run/debt.ts';
import { truncate } from '../text.ts';
import { groupDebtBy, type RunScores } from './scores.ts';

/** A run with at least this much debt gets a lesson. */
export const LESSON_AT = 50;

const NOTE_CHARS = 300;

/** A draft for a person to edit, built only from the run's events. Each text is one line, and may quote people. */
export interface Lesson {
  run: string;
  /** The run's debt. */
  points: number;
  /** When the debt reached `LESSON_AT`. */
  at: number;
  /** The step with the most debt, and its agent. */
  step: string;
  agent?: string;
  /** What happened: one line per event that added debt, oldest first. */
  problems: string[];
  /** What to do next time: one line per kind of event, highest debt first. */
  advice: string[];
}

const ADVICE: Record<DebtKind, string> = {
  clarify: 'Put the answers in the task or its skill, so that nobody has to ask.',
  correct:
    'State the intended result in the task and its acceptance, and check the work against them before answering.',
  redo: 'Agree on the scope and the approach before the work starts.',
  out_of_scope: 'Check each path against the scope before changing it, or widen the scope where the change is needed.',
  unread_charter: 'Shorten or split the skills so that they fit, and attach those that must be read.',
  blocked: '',
};

export function draftLesson(run: Pick<RunScores, 'name' | 'debt' | 'debtEvents'>): Lesson | undefined {
  const costly = run.debtEvents.filter(({ points }) => points > 0);
  let sum = 0;
  const crossing = costly.find(({ points }) => (sum += points) >= LESSON_AT);
  const [worst] = groupDebtBy('step', costly);
  if (!crossing || !worst) return undefined;
  const byKind = new Map<DebtKind, number>();
  for (const { event, points } of costly) byKind.set(event, (byKind.get(event) ?? 0) + points);
  return {
    run: run.name,
    points: run.debt,
    at: crossing.at,
    step: worst.id,
    agent: worst.events[0]?.agent,
    problems: costly.map(describeEvent),
    advice: [...byKind].sort((a, b) => b[1] - a[1]).map(([kind]) => ADVICE[kind]),
  };
}

const HAPPENED: Record<DebtKind, string> = {
  clarify: 'needed a clarification',
  correct: 'had to be corrected',
  redo: 'had its work turned down',
  blocked: 'rightly stopped to ask',
  out_of_scope: 'changed files outside its scope',
  unread_charter: 'left its charter unread',
};

function describeEvent({ step, event, repeated, question, note }: DebtEvent): string {
  const shorten = (text: string): string => truncate(text.replaceAll(/\s+/g, ' ').trim(), NOTE_CHARS);
  const asked = question ? ` on "${shorten(question)}"` : '';
  return `Step "${step}" ${HAPPENED[event]}${repeated ? ' again' : ''}${asked}${note ? `: ${shorten(note)}` : '.'}`;
}
