import { didYouMean } from '../../core/input/problem.ts';
import { isDebtKind, isError, replyKinds } from '../../core/learning/events.ts';
import { latestEvent } from '../../core/learning/tally.ts';
import type { Command, Entry } from '../../core/run/entry.ts';
import { reviewerOf } from '../../core/run/fold-debt.ts';
import type { Budget } from '../../core/run/policy.ts';
import { REJECTED } from '../../core/run/report.ts';
import { isOverdue, stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { DEADLINE_EXCEEDED, deadlineExceeded } from './deadline.ts';
import { failStep } from './retry.ts';
import { whyStale } from './waits.ts';

/** What is known of a command besides its fields. None of it goes into the log. */
export interface Circumstances {
  /** Without it, the run's timeout is not checked. */
  now?: number;
  /** The command was made no later than this. */
  createdBy?: number;
  /** Set for a local run that no process executes, which a Retry continues. */
  interrupted?: boolean;
}

/**
 * A command takes effect once, however often it is delivered. A run that is past its timeout is ended first, so that
 * a decision is refused with that reason, and a Retry starts the timeout again.
 */
export function admitCommand(run: Run, command: Command, circumstances: Circumstances = {}): Entry[] {
  if (run.commands.has(command.id)) return [];
  const ending = endsAtDeadline(run, command, circumstances) ? [deadlineExceeded(run)] : [];
  return [...ending, ...effectsOf(run, command, whyNot(run, command, circumstances))];
}

function endsAtDeadline(run: Run, { action }: Pick<Command, 'action'>, { now }: Circumstances): boolean {
  return now !== undefined && action !== 'Cancel' && action !== 'Feedback' && isOverdue(run, now);
}

function effectsOf(run: Run, command: Command, refusal: string | undefined): Entry[] {
  const commanded: Entry = { kind: 'Commanded', ...command, refusal };
  if (refusal !== undefined) return [commanded];
  const { action, step = '', by, note } = command;
  const how = `${by ? ` by ${by}` : ''}${note ? `: ${note}` : ''}`;
  if (action === 'Reject') {
    return [commanded, failStep(stepOf(run, step), { reason: REJECTED, message: `it was rejected${how}` })];
  }
  if (action !== 'Cancel') return [commanded];
  const cause = { reason: 'Cancelled', message: `the run was cancelled${how}` };
  return [commanded, { kind: 'Finished', phase: 'Cancelled', cause }];
}

/** Why the command would have no effect, if it would have none. */
export function whyNot(run: Run, command: Omit<Command, 'id'>, circumstances: Circumstances = {}): string | undefined {
  const { action, budget } = command;
  const misfit = strayField(command);
  if (misfit) return misfit;
  if (action === 'Feedback') return whyNotFeedback(run, command);
  const ended = endsAtDeadline(run, command, circumstances) ? deadlineExceeded(run) : run.finished;
  if (action === 'Retry') return whyNotRetry(run, ended?.phase, circumstances);
  if (ended?.cause.reason === DEADLINE_EXCEEDED) return ended.cause.message;
  if (ended) return `the run has already ended as ${ended.phase}`;
  if (action === 'Cancel') return undefined;
  if (!run.started) return 'the run has not started yet';
  if (action === 'Suspend') return run.suspended && 'the run is suspended already';
  return action === 'Resume' ? whyNotResume(run, budget) : whyNotReply(run, command, circumstances);
}

function strayField({ action, step, wait, budget, event, repeated, undo }: Omit<Command, 'id'>): string | undefined {
  if (action !== 'Resume' && budget) return 'only Resume takes a budget';
  if (wait !== undefined && action !== 'Approve' && action !== 'Reject' && action !== 'Answer')
    return 'only Approve, Reject and Answer take a wait';
  if (action === 'Feedback') return undefined;
  if (repeated !== undefined || undo !== undefined) return 'only Feedback takes "repeated" and "undo"';
  if (action === 'Answer' || action === 'Reject') {
    const fits = !event || replyKinds.some((kind) => kind === event);
    return fits ? undefined : `the event of ${action} is one of ${replyKinds.join(', ')}; give ${event} as Feedback`;
  }
  if (event) return 'only Feedback, Answer and Reject take an event';
  return action !== 'Approve' && step !== undefined ? `${action} is for a whole run, and takes no step` : undefined;
}

const noSuchStep = (run: Run, step: string): string =>
  `the run has no step "${step}".${didYouMean(step, run.steps.keys())}`;

function whyNotFeedback(run: Run, { step, event, repeated, undo }: Omit<Command, 'id'>): string | undefined {
  if (step === undefined || !event) return 'Feedback needs the id of a step, and an event';
  if (!run.started) return 'the run has not started, so it has no steps';
  const state = run.steps.get(step);
  if (!state) return noSuchStep(run, step);
  if (repeated !== undefined && undo)
    return 'undoing an event does not say whether it is repeated; give one of the two';
  if (repeated !== undefined && !isError(event)) return `${event} never counts as a repeated error`;
  if (undo) return latestEvent(run.tally, step, event) ? undefined : `step "${step}" has no ${event} to undo`;
  if (isDebtKind(event) || reviewerOf(state.step) !== undefined) return undefined;
  return `${event} is about a reviewer, and step "${step}" has neither a reviewer nor an agent. Name the step that reviewed`;
}

function whyNotRetry(
  { started, failed, asking }: Run,
  ended: string | undefined,
  { interrupted }: Circumstances,
): string | undefined {
  if (!started) return 'the run never started, so there is nothing to go on from; submit the Workflow anew';
  if (ended === 'Succeeded') return 'the run has succeeded, so there is nothing to retry';
  const undecided = [...asking].some(({ wait }) => wait?.reason === 'AwaitingDecision');
  return ended || interrupted || failed.size > 0 || undecided
    ? undefined
    : 'the run is still going, and no step has failed';
}

function whyNotResume(run: Run, budget: Budget | undefined): string | undefined {
  if (!budget) {
    if (run.suspended) return undefined;
    return run.unfunded.size > 0
      ? "the run's budget is spent; resume it with a larger one"
      : 'the run is not suspended';
  }
  if (budget.usd === undefined && budget.tokens === undefined) return 'the budget is empty; give usd or tokens';
  for (const unit of ['usd', 'tokens'] as const) {
    const [given, limit] = [budget[unit], run.budget?.[unit]];
    if (given === undefined) continue;
    if (limit === undefined) return `the run has no budget in ${unit === 'usd' ? 'dollars' : unit} to raise`;
    const present = unit === 'usd' ? formatUsd(limit) : `${limit.toLocaleString('en-US')} tokens`;
    if (given <= limit) return `the budget is ${present} already; give a larger total`;
  }
  return undefined;
}

function whyNotReply(run: Run, command: Omit<Command, 'id'>, { createdBy }: Circumstances): string | undefined {
  const { action, step, note } = command;
  if (step === undefined) return `${action} needs the id of a step`;
  const state = run.steps.get(step);
  if (!state) return noSuchStep(run, step);
  const stale = whyStale(state, command, createdBy);
  if (stale) return stale;
  if (!run.asking.has(state)) return `step "${step}" is ${state.phase}, and does not wait for a person`;
  if (action === 'Answer' && !note?.trim()) return 'the answer is blank';
  const reason = state.wait?.reason;
  if (action === 'Answer' && reason === 'AwaitingApproval')
    return `step "${step}" waits for approval; approve or reject it`;
  if (action === 'Approve' && reason === 'AwaitingAnswer')
    return `step "${step}" has asked a question; answer or reject it`;
  return undefined;
}
