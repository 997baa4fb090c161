import { markAsked } from '../learning/tally.ts';
import type { Reply } from './assignment.ts';
import type { EntryOf } from './entry.ts';
import { chargeReply, takeFeedback, takeRequirements } from './fold-debt.ts';
import { offer, reopen } from './graph.ts';
import { stepOf } from './run.ts';
import type { Run, StepState } from './run.ts';

type Commanded = EntryOf<'Commanded'>;

/** Cancel and Reject take effect by the entry that follows theirs. */
export function applyCommand(run: Run, command: Commanded, at: number): void {
  run.commands.set(command.id, command);
  if (command.refusal !== undefined) return;
  switch (command.action) {
    case 'Retry':
      return retry(run, command, at);
    case 'Suspend':
      return suspend(run, command, at);
    case 'Resume':
      return resume(run, command, at);
    case 'Approve':
    case 'Answer':
      if (command.action === 'Answer') chargeReply(run, command, at);
      return reply(run, stepOf(run, command.step ?? ''), command, at);
    case 'Reject':
      recordDecision(stepOf(run, command.step ?? ''), command);
      return chargeReply(run, command, at);
    case 'Feedback':
      return takeFeedback(run, command, at);
    case 'Cancel':
      return;
  }
}

/** A failure that dependants went on from stays. An item is reopened with its fan. */
function retry(run: Run, command: Commanded, at: number): void {
  const timeoutMs = run.started?.policy?.timeoutMs;
  if (run.finished && timeoutMs) run.deadline = at + timeoutMs;
  run.finished = undefined;
  const { note, by } = command;
  for (const state of note ? run.failed : []) {
    tell(state, { to: 'AwaitingDecision', question: state.cause?.message ?? '', note, by });
  }
  for (const state of run.steps.values()) {
    if (state.wait?.reason === 'AwaitingDecision') reply(run, state, command, at);
    else if (run.failed.has(state) || (state.phase === 'Cancelled' && !state.item)) reopen(run, state, at);
  }
  run.failed.clear();
}

/** Its debt may suspend a run that a person has suspended already. */
function suspend(run: Run, { by, note, reason }: Commanded, at: number): void {
  run.suspended = { at: run.suspended?.at ?? at, by, note, reason };
  if (reason) markAsked(run.tally);
}

function resume(run: Run, command: Commanded, at: number): void {
  const { budget } = command;
  if (run.suspended?.reason) takeRequirements(run, command);
  if (run.suspended && run.deadline !== undefined) run.deadline += at - run.suspended.at;
  run.suspended = undefined;
  if (!budget) return;
  run.budget = { usd: budget.usd ?? run.budget?.usd, tokens: budget.tokens ?? run.budget?.tokens };
  for (const state of run.unfunded) offer(run, state, at);
}

function reply(run: Run, state: StepState, command: Commanded, at: number): void {
  const { note, by } = command;
  const { reason: to, message: question = '' } = state.wait ?? {};
  if (to !== 'AwaitingApproval' && to !== 'AwaitingAnswer' && to !== 'AwaitingDecision') return;
  recordDecision(state, command);
  tell(state, { to, question, note, by });
  if (to === 'AwaitingDecision') reopen(run, state, at);
  else offer(run, state, at);
}

function recordDecision({ decisions, waitCount }: StepState, { action, by, note }: Commanded): void {
  decisions.push({ wait: waitCount, action, by, note });
}

function tell(state: StepState, said: Reply): void {
  for (const { replies } of [state, ...(state.fan?.items ?? [])]) replies.push(said);
}
