import { sha256Hex } from '../../core/digest.ts';
import { draftLesson } from '../../core/feedback/lesson.ts';
import { distinctIds, sortOldestFirst, type ReviewerAccuracy, type RunScores } from '../../core/feedback/scores.ts';
import { findResponsibleStep, findSkillsUsed } from '../../core/feedback/track-record.ts';
import type { AccuracyKind, DebtEvent, DebtKind } from '../../core/run/debt.ts';
import type { Run, StepState } from '../../core/run/run.ts';

/** The agent and the skills that a feedback event is about. */
interface PromptOwner {
  agent?: string;
  /** The skills in the step's prompt, in prompt order. */
  attached: string[];
  /** The skills that the step read on demand. */
  read: string[];
}

/** A run's scores, with the owner of each step that has an event. */
export interface RunScoresWithOwners extends RunScores {
  owners: ReadonlyMap<string, PromptOwner>;
}

/** One line to add to the catalog. */
export interface CatalogProposal {
  /** The same text about the same skill has the same id, whichever run it comes from. */
  id: string;
  kind: 'lesson' | 'checklist' | 'pattern';
  /** One line of plain text, which may quote people. */
  text: string;
  /** The run and the step where it first came up. */
  run: string;
  step: string;
  subject: PromptOwner;
  /** The reviewer whose events it comes from. Absent for a lesson. */
  reviewer?: string;
}

export function findPromptOwners(run: Run, { debtEvents, accuracyEvents }: RunScores): Map<string, PromptOwner> {
  const ids = distinctIds([...debtEvents, ...accuracyEvents].map(({ step }) => step));
  const states = ids.flatMap((id) => run.steps.get(id) ?? []);
  return new Map(states.map((state) => [state.step.spec.id, toPromptOwner(findResponsibleStep(run, state))]));
}

function toPromptOwner(state: StepState): PromptOwner {
  const { agent, skills } = state.step.spec;
  const { ids } = findSkillsUsed(state);
  return { agent, attached: skills.filter((id) => ids.includes(id)), read: ids.filter((id) => !skills.includes(id)) };
}

/** Returns the runs' lessons, oldest first, followed by the proposals from reviewers' events, without duplicates. */
export function buildProposals(runs: RunScoresWithOwners[], reviewers: ReviewerAccuracy[]): CatalogProposal[] {
  const byName = new Map(runs.map((run) => [run.name, run]));
  const proposals = new Map<string, CatalogProposal>();
  const propose = (line: Omit<CatalogProposal, 'id' | 'subject'>): void => {
    const subject = byName.get(line.run)?.owners.get(line.step) ?? { attached: [], read: [] };
    const text = line.text.replaceAll(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim();
    const owner = subject.attached[0] ?? subject.read[0] ?? line.reviewer ?? subject.agent;
    const id = sha256Hex(JSON.stringify([line.kind, text, owner])).slice(0, 8);
    if (!proposals.has(id)) proposals.set(id, { id, ...line, text: text.toWellFormed(), subject });
  };
  for (const { name, debtEvents } of sortOldestFirst(runs).filter((run) => draftLesson(run))) {
    for (const event of debtEvents.filter(({ points }) => points > 0)) {
      propose({ kind: 'lesson', text: formatLesson(event), run: name, step: event.step });
    }
  }
  for (const accuracy of reviewers) {
    for (const { kind, from, notePrefix, fallback } of FROM_REVIEWS.filter((rule) => accuracy[rule.kind])) {
      for (const { run, step, note, reviewer } of accuracy.events.filter(({ event }) => event === from)) {
        propose({ kind, text: note?.trim() ? `${notePrefix}: ${note}` : fallback, run, step, reviewer });
      }
    }
  }
  return [...proposals.values()];
}

/** Text for the model: a prefix for a person's note, and a fallback for when there is no note. */
type Wording = { notePrefix: string; fallback: string };

const FROM_REVIEWS: readonly (Wording & { kind: 'checklist' | 'pattern'; from: AccuracyKind })[] = [
  {
    kind: 'checklist',
    from: 'false_negative',
    notePrefix: 'Look for this, which a review has missed',
    fallback: 'Confirm each claim in the work itself. Reviews have let defects through.',
  },
  {
    kind: 'pattern',
    from: 'good_catch',
    notePrefix: 'Look for this, which a review has caught',
    fallback: 'Look past the obvious faults. Reviews that did so have found real defects.',
  },
];

const FROM_DEBT: Record<Exclude<DebtKind, 'blocked'>, Wording> = {
  clarify: {
    notePrefix: 'A person had to explain',
    fallback: 'Look for what the task leaves open, and say what you assume.',
  },
  correct: {
    notePrefix: 'A person had to correct earlier work',
    fallback: 'Check your result against what the task is for. Earlier work had to be corrected.',
  },
  redo: {
    notePrefix: 'A person turned earlier work down',
    fallback: 'Settle the scope and the approach before you start. Earlier work was turned down.',
  },
  out_of_scope: {
    notePrefix: 'Earlier work went outside its scope',
    fallback: 'Check each path against your scope before you change it.',
  },
  unread_charter: {
    notePrefix: 'Earlier work ignored its instructions',
    fallback: 'Read each of your skills to its end before you start.',
  },
};

/** The note of an automatically detected event is written for the run's owner, not for a model, so it is not quoted. */
function formatLesson({ event, source, note, question }: DebtEvent): string {
  if (event === 'blocked') return '';
  const { notePrefix, fallback } = FROM_DEBT[event];
  if (source === 'run' || !note?.trim()) return fallback;
  return source === 'answer' && question ? `Asked "${question}", a person answered: ${note}` : `${notePrefix}: ${note}`;
}
