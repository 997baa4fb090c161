import { digestOf } from '../digest.ts';
import type { Accuracy } from '../learning/accuracy.ts';
import type { AccuracyKind, DebtEvent, DebtKind } from '../learning/events.ts';
import { lessonOf } from '../learning/lesson.ts';
import { distinct, oldestFirst } from '../learning/scores.ts';
import type { RunScores } from '../learning/scores.ts';
import type { Run, StepState } from '../run/run.ts';
import { skillsOf, workBehind } from './outcome.ts';

/** Whose prompt an event is about. */
export interface Subject {
  agent?: string;
  /** Those in its prompt, in their order there. */
  attached: string[];
  /** Those that it read on demand. */
  read: string[];
}

/** A run's scores, with the subject of each step that has an event. */
export interface Judged extends RunScores {
  subjects: ReadonlyMap<string, Subject>;
}

/** One line for the catalog. */
export interface Proposal {
  /** The same for the same words about the same skill, whichever run they come from. */
  id: string;
  kind: 'lesson' | 'checklist' | 'pattern';
  /** One line of plain text, which may quote people. */
  text: string;
  /** Where it first came up. */
  run: string;
  step: string;
  subject: Subject;
  /** Whose record it comes from, unless it is a lesson. */
  reviewer?: string;
}

export function subjectsOf(run: Run, { debtEvents, accuracyEvents }: RunScores): Map<string, Subject> {
  const states = distinct([...debtEvents, ...accuracyEvents].map(({ step }) => step)).flatMap(
    (id) => run.steps.get(id) ?? [],
  );
  return new Map(states.map((state) => [state.step.spec.id, subjectOf(workBehind(run, state))]));
}

function subjectOf(state: StepState): Subject {
  const { agent, skills } = state.step.spec;
  const { ids } = skillsOf(state);
  return { agent, attached: skills.filter((id) => ids.includes(id)), read: ids.filter((id) => !skills.includes(id)) };
}

/** The lessons of the runs that have one, oldest first, and then what the reviewers' records call for. Each comes once. */
export function proposalsOf(runs: readonly Judged[], accuracies: readonly Accuracy[]): Proposal[] {
  const byName = new Map(runs.map((run) => [run.name, run]));
  const proposals = new Map<string, Proposal>();
  const propose = (line: Omit<Proposal, 'id' | 'subject'>): void => {
    const subject = byName.get(line.run)?.subjects.get(line.step) ?? { attached: [], read: [] };
    const text = line.text.replaceAll(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim();
    const owner = subject.attached[0] ?? subject.read[0] ?? line.reviewer ?? subject.agent;
    const id = digestOf(JSON.stringify([line.kind, text, owner])).slice(0, 8);
    if (!proposals.has(id)) proposals.set(id, { id, ...line, text: text.toWellFormed(), subject });
  };
  for (const { name, debtEvents } of oldestFirst(runs).filter((run) => lessonOf(run))) {
    for (const event of debtEvents.filter(({ points }) => points > 0)) {
      propose({ kind: 'lesson', text: lessonFrom(event), run: name, step: event.step });
    }
  }
  for (const accuracy of accuracies) {
    for (const { kind, from, noted, bare } of FROM_REVIEWS.filter((rule) => accuracy[rule.kind])) {
      for (const { run, step, note, reviewer } of accuracy.events.filter(({ event }) => event === from)) {
        propose({ kind, text: note?.trim() ? `${noted}: ${note}` : bare, run, step, reviewer });
      }
    }
  }
  return [...proposals.values()];
}

/** What a model is told: before a person's note, and in place of one. */
interface Wording {
  noted: string;
  bare: string;
}

const FROM_REVIEWS: readonly (Wording & { kind: 'checklist' | 'pattern'; from: AccuracyKind })[] = [
  {
    kind: 'checklist',
    from: 'false_negative',
    noted: 'Look for this, which a review has missed',
    bare: 'Confirm each claim in the work itself. Reviews have let defects through.',
  },
  {
    kind: 'pattern',
    from: 'good_catch',
    noted: 'Look for this, which a review has caught',
    bare: 'Look past the obvious faults. Reviews that did so have found real defects.',
  },
];

const FROM_DEBT: Record<Exclude<DebtKind, 'blocked'>, Wording> = {
  clarify: {
    noted: 'A person had to explain',
    bare: 'Look for what the task leaves open, and say what you assume.',
  },
  correct: {
    noted: 'A person had to correct earlier work',
    bare: 'Check your result against what the task is for. Earlier work had to be corrected.',
  },
  redo: {
    noted: 'A person turned earlier work down',
    bare: 'Settle the scope and the approach before you start. Earlier work was turned down.',
  },
  out_of_scope: {
    noted: 'Earlier work went outside its scope',
    bare: 'Check each path against your scope before you change it.',
  },
  unread_charter: {
    noted: 'Earlier work ignored its instructions',
    bare: 'Read each of your skills to its end before you start.',
  },
};

/** What a run noticed itself is worded for its owner, and not for a model. */
function lessonFrom({ event, source, note, question }: DebtEvent): string {
  if (event === 'blocked') return '';
  const { noted, bare } = FROM_DEBT[event];
  if (source === 'run' || !note?.trim()) return bare;
  return source === 'answer' && question ? `Asked "${question}", a person answered: ${note}` : `${noted}: ${note}`;
}
