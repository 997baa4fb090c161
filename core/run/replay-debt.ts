// Derives clarification debt and reviewer accuracy from a run's events during replay.
import { getKindInfo } from '../api/step-kinds.ts';
import type { Step } from '../api/step.ts';
import type { UnreadSkills } from '../catalog/fingerprint.ts';
import type { UserReply } from './assignment.ts';
import { addAccuracy, addDebt, isDebtKind, markDebtAcknowledged, undoLatestFeedback, type DebtEvent } from './debt.ts';
import type { EventOfKind, RunEvent } from './events.ts';
import { getStep, type Run, type StepState } from './run.ts';

type CommandEvent = EventOfKind<'CommandReceived'>;
type NewDebtEvent = Omit<DebtEvent, 'points' | 'step' | 'agent'>;

/** Returns the agent whose accuracy is scored by feedback on this step. */
export const getReviewer = ({ spec }: Step): string | undefined => spec.reviewer ?? spec.agent;

const getListedStepId = (state: StepState): string => (state.item?.of ?? state).step.spec.id;

/** Call this after the event has been applied to the run. */
export function applyDebt(run: Run, event: RunEvent, at: number): void {
  if (event.kind === 'Succeeded' && event.skills?.unread && !event.reused) {
    chargeUnread(run, getStep(run, event.step), event.skills.unread, at);
  } else if (event.kind === 'Failed' && event.failure.reason === 'OutOfScope') {
    const debt = { event: 'out_of_scope', source: 'run', note: event.failure.message, at } as const;
    chargeOncePerFan(run, getStep(run, event.step), debt);
  } else if (event.kind === 'Expanded') {
    for (const { spec } of event.steps) addRequirements(getStep(run, spec.id), run.tally.requirements);
  }
}

export function applyFeedback(run: Run, command: CommandEvent, at: number): void {
  const { step = '', event, repeated, undo, note, by } = command;
  const state = getStep(run, step);
  const reviewer = getReviewer(state.step);
  if (!event) return;
  if (undo) undoLatestFeedback(run.tally, getListedStepId(state), step, event);
  else if (isDebtKind(event)) charge(run, state, { event, source: 'feedback', repeated, note, by, at });
  else if (reviewer !== undefined) addAccuracy(run.tally, { event, step, reviewer, note, by, at });
}

/** Charges for an answer or a rejection. Call this while the step is still waiting. */
export function chargeReply(run: Run, { action, step = '', event, note, by }: CommandEvent, at: number): void {
  const state = getStep(run, step);
  const source = action === 'Answer' ? 'answer' : 'reject';
  const reply = { source, question: state.wait?.message, note, by, at } as const;
  if (event && isDebtKind(event)) charge(run, state, { event, ...reply });
  else chargeOncePerFan(run, state, { event: source === 'answer' ? 'clarify' : 'redo', ...reply });
}

/** A user resumes a run that was suspended for debt. Their note goes to every step that may still do work. */
export function applyNewRequirements(run: Run, { note, by }: CommandEvent): void {
  const { tally } = run;
  markDebtAcknowledged(tally);
  if (!note?.trim()) return;
  const reply: UserReply = { to: 'NewRequirements', question: run.suspended?.note ?? '', note, by };
  tally.requirements.push(reply);
  for (const state of run.steps.values()) addRequirements(state, [reply]);
  for (const { live } of run.running) if (live?.assigned) live.outdated = true;
}

/** A standalone approval is left out: it has no model to instruct, and its output is its last reply. */
function addRequirements({ step, phase, replies }: StepState, requirements: readonly UserReply[]): void {
  if (phase !== 'Succeeded' && phase !== 'Skipped' && getKindInfo(step).performedBy !== 'person')
    replies.push(...requirements);
}

function charge(run: Run, state: StepState, debt: NewDebtEvent): DebtEvent {
  const { id, agent } = state.step.spec;
  return addDebt(run.tally, getListedStepId(state), { ...debt, step: id, agent });
}

/** A fan is charged for the first item that has the event. Further items only increment `times`. */
function chargeOncePerFan(run: Run, state: StepState, debt: NewDebtEvent): void {
  if (!state.item) return void charge(run, state, debt);
  const cause = `${debt.event} ${getListedStepId(state)}`;
  const first = run.tally.causes.get(cause);
  if (first && first.step !== state.step.spec.id) return countRecurrence(first);
  const event = charge(run, state, debt);
  if (!first) run.tally.causes.set(cause, event);
}

/** A skill that is too long is charged once, however many steps use it. */
function chargeUnread(run: Run, state: StepState, { cut, absent, onDemand }: UnreadSkills, at: number): void {
  const { causes } = run.tally;
  const skills = [...cut, ...absent];
  const keys = [...skills.map((id) => `skill ${id}`), ...(onDemand ? ['on demand'] : [])];
  const fresh = keys.filter((cause) => !causes.has(cause));
  if (fresh.length === 0) return countRecurrence(causes.get(keys[0] ?? ''));
  const findings = [
    cut.length > 0 && `cut: ${cut.join(', ')}`,
    absent.length > 0 && `never loaded: ${absent.join(', ')}`,
    onDemand && 'loaded none of its skills on demand',
  ];
  const note = findings.filter(Boolean).join('; ');
  const event = charge(run, state, { event: 'unread_charter', source: 'run', skills, note, at });
  for (const cause of fresh) causes.set(cause, event);
}

function countRecurrence(event: DebtEvent | undefined): void {
  if (event) event.times = (event.times ?? 1) + 1;
}
