// Which entries of the log are events of debt or accuracy. Only the fold calls these.
import { isDebtKind, OUT_OF_SCOPE } from '../learning/events.ts';
import type { DebtEvent } from '../learning/events.ts';
import { addAccuracy, addDebt, markAsked, undoLatest } from '../learning/tally.ts';
import type { Step } from '../workflow/step.ts';
import type { Reply, Unread } from './assignment.ts';
import type { Entry, EntryOf } from './entry.ts';
import { stepOf } from './run.ts';
import type { Run, StepState } from './run.ts';

type Commanded = EntryOf<'Commanded'>;
type Found = Omit<DebtEvent, 'points' | 'step' | 'agent'>;

/** The agent whose accuracy an event on this step is about. */
export const reviewerOf = ({ spec }: Step): string | undefined => spec.reviewer ?? spec.agent;

const familyOf = (state: StepState): string => (state.item?.of ?? state).step.spec.id;

/** Takes an entry that the fold has applied. */
export function noticeDebt(run: Run, entry: Entry, at: number): void {
  if (entry.kind === 'Succeeded' && entry.skills?.unread && !entry.reused) {
    chargeUnread(run, stepOf(run, entry.step), entry.skills.unread, at);
  } else if (entry.kind === 'Failed' && entry.failure.reason === OUT_OF_SCOPE) {
    const found = { event: 'out_of_scope', source: 'run', note: entry.failure.message, at } as const;
    chargeOncePerFan(run, stepOf(run, entry.step), found);
  } else if (entry.kind === 'Expanded') {
    for (const { spec } of entry.steps) tellRequirements(stepOf(run, spec.id), run.tally.requirements);
  }
}

export function takeFeedback(run: Run, { step = '', event, repeated, undo, note, by }: Commanded, at: number): void {
  const state = stepOf(run, step);
  const reviewer = reviewerOf(state.step);
  if (!event) return;
  if (undo) undoLatest(run.tally, familyOf(state), step, event);
  else if (isDebtKind(event)) charge(run, state, { event, source: 'feedback', repeated, note, by, at });
  else if (reviewer !== undefined) addAccuracy(run.tally, { event, step, reviewer, note, by, at });
}

/** An answer or a rejection, while its step still waits. */
export function chargeReply(run: Run, { action, step = '', event, note, by }: Commanded, at: number): void {
  const state = stepOf(run, step);
  const source = action === 'Answer' ? 'answer' : 'reject';
  const said = { source, question: state.wait?.message, note, by, at } as const;
  if (event && isDebtKind(event)) charge(run, state, { event, ...said });
  else chargeOncePerFan(run, state, { event: source === 'answer' ? 'clarify' : 'redo', ...said });
}

/** A person lets a run go on that its debt had suspended. Their note is for every step that may still do work. */
export function takeRequirements(run: Run, { note, by }: Commanded): void {
  const { tally } = run;
  markAsked(tally);
  if (!note?.trim()) return;
  const said: Reply = { to: 'NewRequirements', question: run.suspended?.note ?? '', note, by };
  tally.requirements.push(said);
  for (const state of run.steps.values()) tellRequirements(state, [said]);
  for (const { live } of run.running) if (live?.assigned) live.outdated = true;
}

/** An approval that stands alone has nobody to tell, and its output is its last reply. */
function tellRequirements({ step, phase, replies }: StepState, said: readonly Reply[]): void {
  if (phase !== 'Succeeded' && phase !== 'Skipped' && step.work.kind !== 'approval') replies.push(...said);
}

function charge(run: Run, state: StepState, found: Found): DebtEvent {
  const { id, agent } = state.step.spec;
  return addDebt(run.tally, familyOf(state), { ...found, step: id, agent });
}

/** A fan is charged for the first item that has the event. The other items only add to its `times`. */
function chargeOncePerFan(run: Run, state: StepState, found: Found): void {
  if (!state.item) return void charge(run, state, found);
  const cause = `${found.event} ${familyOf(state)}`;
  const first = run.tally.causes.get(cause);
  if (first && first.step !== state.step.spec.id) return recur(first);
  const event = charge(run, state, found);
  if (!first) run.tally.causes.set(cause, event);
}

/** A skill that is too long is one fault, however many steps have it. */
function chargeUnread(run: Run, state: StepState, { cut, absent, onDemand }: Unread, at: number): void {
  const { causes } = run.tally;
  const skills = [...cut, ...absent];
  const its = [...skills.map((id) => `skill ${id}`), ...(onDemand ? ['on demand'] : [])];
  const fresh = its.filter((cause) => !causes.has(cause));
  if (fresh.length === 0) return recur(causes.get(its[0] ?? ''));
  const note = [
    cut.length > 0 && `cut: ${cut.join(', ')}`,
    absent.length > 0 && `never loaded: ${absent.join(', ')}`,
    onDemand && 'loaded none of its skills on demand',
  ]
    .filter(Boolean)
    .join('; ');
  const event = charge(run, state, { event: 'unread_charter', source: 'run', skills, note, at });
  for (const cause of fresh) causes.set(cause, event);
}

function recur(event: DebtEvent | undefined): void {
  if (event) event.times = (event.times ?? 1) + 1;
}
