import type { UserReply } from './assignment.ts';
import { markDebtAcknowledged } from './debt.ts';
import type { EventOfKind } from './events.ts';
import { applyFeedback, applyNewRequirements, chargeReply } from './replay-debt.ts';
import { getStep, type Run, type StepState } from './run.ts';
import { enqueueStep, reopenStep } from './transitions.ts';

type CommandEvent = EventOfKind<'CommandReceived'>;

/** Cancel and Reject take effect through the event that follows the command. */
export function applyCommand(run: Run, command: CommandEvent, at: number): void {
  run.commands.set(command.id, command);
  if (command.refusal !== undefined) return;
  switch (command.action) {
    case 'Retry':
      return applyRetry(run, command, at);
    case 'Suspend':
      return applySuspend(run, command, at);
    case 'Resume':
      return applyResume(run, command, at);
    case 'Approve':
    case 'Answer':
      if (command.action === 'Answer') chargeReply(run, command, at);
      return applyReply(run, getStep(run, command.step ?? ''), command, at);
    case 'Reject':
      recordDecision(getStep(run, command.step ?? ''), command);
      return chargeReply(run, command, at);
    case 'Feedback':
      return applyFeedback(run, command, at);
    case 'Cancel':
      return;
  }
}

/** A failure that dependants have already continued from is not retried. An item is reopened together with its fan. */
function applyRetry(run: Run, command: CommandEvent, at: number): void {
  const timeoutMs = run.started?.policy?.timeoutMs;
  if (run.finished && timeoutMs) run.deadline = at + timeoutMs;
  run.finished = undefined;
  const { note, by } = command;
  for (const state of note ? run.failed : []) {
    addReply(state, { to: 'AwaitingDecision', question: state.cause?.message ?? '', note, by });
  }
  for (const state of run.steps.values()) {
    if (state.wait?.reason === 'AwaitingDecision') applyReply(run, state, command, at);
    else if (run.failed.has(state) || (state.phase === 'Cancelled' && !state.item)) reopenStep(run, state, at);
  }
  run.failed.clear();
}

/** Clarification debt may suspend a run that a user has already suspended. */
function applySuspend(run: Run, { by, note, reason }: CommandEvent, at: number): void {
  run.suspended = { at: run.suspended?.at ?? at, by, note, reason };
  if (reason) markDebtAcknowledged(run.tally);
}

function applyResume(run: Run, command: CommandEvent, at: number): void {
  const { budget } = command;
  if (run.suspended?.reason) applyNewRequirements(run, command);
  if (run.suspended && run.deadline !== undefined) run.deadline += at - run.suspended.at;
  run.suspended = undefined;
  if (!budget) return;
  run.budget = { usd: budget.usd ?? run.budget?.usd, tokens: budget.tokens ?? run.budget?.tokens };
  for (const state of run.awaitingBudget) enqueueStep(run, state, at);
}

function applyReply(run: Run, state: StepState, command: CommandEvent, at: number): void {
  const { note, by } = command;
  const { reason: to, message: question = '' } = state.wait ?? {};
  if (to !== 'AwaitingApproval' && to !== 'AwaitingAnswer' && to !== 'AwaitingDecision') return;
  recordDecision(state, command);
  addReply(state, { to, question, note, by });
  if (to === 'AwaitingDecision') reopenStep(run, state, at);
  else enqueueStep(run, state, at);
}

function recordDecision({ decisions, waitCount }: StepState, { action, by, note }: CommandEvent): void {
  decisions.push({ wait: waitCount, action, by, note });
}

function addReply(state: StepState, reply: UserReply): void {
  for (const { replies } of [state, ...(state.fan?.items ?? [])]) replies.push(reply);
}
