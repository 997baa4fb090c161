import { findLatestFeedback, isDebtKind, isMistake, replyDebtKinds } from '../../core/run/debt.ts';
import type { Budget, Command, RunEvent } from '../../core/run/events.ts';
import { getReviewer } from '../../core/run/replay-debt.ts';
import { getStep, isOverdue, type Run, type StepState, type WaitDecision } from '../../core/run/run.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { didYouMean } from '../../core/text.ts';
import { failStep } from './attempts.ts';
import { buildDeadlineExceeded } from './decide.ts';

type CommandFields = Omit<Command, 'id'>;

/** What is known about a command besides its fields. None of it is stored in the log. */
export interface CommandContext {
  /** If omitted, the run's timeout is not checked. */
  now?: number;
  /** The latest time at which the command can have been created. */
  createdBy?: number;
  /** Set for a local run that no process is executing. A Retry continues it. */
  interrupted?: boolean;
}

/** Idempotent by id. An overdue run is finished first, so that replies are refused and Retry restarts the timeout. */
export function admitCommand(run: Run, command: Command, context: CommandContext = {}): RunEvent[] {
  if (run.commands.has(command.id)) return [];
  const ending = endsAtDeadline(run, command, context) ? [buildDeadlineExceeded(run)] : [];
  return [...ending, ...toEvents(run, command, checkCommand(run, command, context))];
}

function endsAtDeadline(run: Run, { action }: Pick<Command, 'action'>, { now }: CommandContext): boolean {
  return now !== undefined && action !== 'Cancel' && action !== 'Feedback' && isOverdue(run, now);
}

function toEvents(run: Run, command: Command, refusal: string | undefined): RunEvent[] {
  const received: RunEvent = { kind: 'CommandReceived', ...command, refusal };
  if (refusal !== undefined) return [received];
  const { action, step = '', by, note } = command;
  const how = `${by ? ` by ${by}` : ''}${note ? `: ${note}` : ''}`;
  if (action === 'Reject') {
    return [received, failStep(getStep(run, step), { reason: 'Rejected', message: `it was rejected${how}` })];
  }
  if (action !== 'Cancel') return [received];
  const cause = { reason: 'Cancelled', message: `the run was cancelled${how}` } as const;
  return [received, { kind: 'Finished', phase: 'Cancelled', cause }];
}

/** Returns the reason to refuse the command, or undefined if it can be applied. */
export function checkCommand(run: Run, command: CommandFields, context: CommandContext = {}): string | undefined {
  const { action, budget } = command;
  const badField = checkFields(command);
  if (badField) return badField;
  if (action === 'Feedback') return checkFeedback(run, command);
  const ended = endsAtDeadline(run, command, context) ? buildDeadlineExceeded(run) : run.finished;
  if (action === 'Retry') return checkRetry(run, ended?.phase, context);
  if (ended?.cause.reason === 'DeadlineExceeded') return ended.cause.message;
  if (ended) return `the run has already ended as ${ended.phase}`;
  if (action === 'Cancel') return undefined;
  if (!run.started) return 'the run has not started yet';
  if (action === 'Suspend') return run.suspended && 'the run is suspended already';
  return action === 'Resume' ? checkResume(run, budget) : checkReply(run, command, context);
}

function checkFields({ action, step, wait, budget, event, repeated, undo }: CommandFields): string | undefined {
  if (action !== 'Resume' && budget) return 'only Resume takes a budget';
  if (wait !== undefined && action !== 'Approve' && action !== 'Reject' && action !== 'Answer')
    return 'only Approve, Reject and Answer take a wait';
  if (action === 'Feedback') return undefined;
  if (repeated !== undefined || undo !== undefined) return 'only Feedback takes "repeated" and "undo"';
  if (action === 'Answer' || action === 'Reject') {
    if (!event || replyDebtKinds.some((kind) => kind === event)) return undefined;
    return `the event of ${action} is one of ${replyDebtKinds.join(', ')}; give ${event} as Feedback`;
  }
  if (event) return 'only Feedback, Answer and Reject take an event';
  return action !== 'Approve' && step !== undefined ? `${action} is for a whole run, and takes no step` : undefined;
}

const describeMissingStep = (run: Run, step: string): string =>
  `the run has no step "${step}".${didYouMean(step, run.steps.keys())}`;

function checkFeedback(run: Run, { step, event, repeated, undo }: CommandFields): string | undefined {
  if (step === undefined || !event) return 'Feedback needs the id of a step, and an event';
  if (!run.started) return 'the run has not started, so it has no steps';
  const state = run.steps.get(step);
  if (!state) return describeMissingStep(run, step);
  if (repeated !== undefined && undo)
    return 'undoing an event does not say whether it is repeated; give one of the two';
  if (repeated !== undefined && !isMistake(event)) return `${event} never counts as a repeated error`;
  if (undo) return findLatestFeedback(run.tally, step, event) ? undefined : `step "${step}" has no ${event} to undo`;
  if (isDebtKind(event) || getReviewer(state.step) !== undefined) return undefined;
  return `${event} is about a reviewer, and step "${step}" has neither a reviewer nor an agent. Name the step that reviewed`;
}

function checkRetry(run: Run, ended: string | undefined, { interrupted }: CommandContext): string | undefined {
  if (!run.started) return 'the run never started, so there is nothing to retry; submit the Workflow again';
  if (ended === 'Succeeded') return 'the run has succeeded, so there is nothing to retry';
  const undecided = [...run.awaitingInput].some(({ wait }) => wait?.reason === 'AwaitingDecision');
  if (ended || interrupted || run.failed.size > 0 || undecided) return undefined;
  return 'the run is still going, and no step has failed';
}

function checkResume(run: Run, budget: Budget | undefined): string | undefined {
  if (!budget) {
    if (run.suspended) return undefined;
    if (run.awaitingBudget.size === 0) return 'the run is not suspended';
    return "the run's budget is spent; resume it with a larger one";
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

function checkReply(run: Run, command: CommandFields, { createdBy }: CommandContext): string | undefined {
  const { action, step, note } = command;
  if (step === undefined) return `${action} needs the id of a step`;
  const state = run.steps.get(step);
  if (!state) return describeMissingStep(run, step);
  const stale = checkStaleReply(state, command, createdBy);
  if (stale) return stale;
  if (!run.awaitingInput.has(state)) return `step "${step}" is ${state.phase}, and does not wait for a person`;
  if (action === 'Answer' && !note?.trim()) return 'the answer is blank';
  const reason = state.wait?.reason;
  if (action === 'Answer' && reason === 'AwaitingApproval')
    return `step "${step}" waits for approval; approve or reject it`;
  if (action === 'Approve' && reason === 'AwaitingAnswer')
    return `step "${step}" has asked a question; answer or reject it`;
  return undefined;
}

const PAST_TENSE: Partial<Record<Command['action'], string>> = {
  Approve: 'approved',
  Reject: 'rejected',
  Answer: 'answered',
  Retry: 'retried',
};

const describeDecision = ({ action, by }: WaitDecision): string => `${PAST_TENSE[action]}${by ? ` by ${by}` : ''}`;

/**
 * Returns a refusal if an Approve, Reject or Answer is not meant for the step's current wait. A command with no wait
 * number applies to the current wait, unless it was created before that wait began or repeats the step's latest
 * decision.
 *
 * No message quotes the question, because a RunCommand's status is visible to users who may not read model output.
 */
function checkStaleReply(state: StepState, command: CommandFields, createdBy = Infinity): string | undefined {
  const { action, wait, note } = command;
  const { decisions, waitCount, since } = state;
  const step = `step "${state.step.spec.id}"`;
  const current = state.wait?.number;
  const howToReply = `. The step is now at wait ${current}. See what it asks with "skillwave get", then reply with --wait ${current} ("wait: ${current}" in a RunCommand)`;
  const advice = current === undefined ? '' : howToReply;
  if (wait !== undefined) {
    if (wait === current) return undefined;
    if (wait < 1 || wait > waitCount) return `${step} has had no wait ${wait}${advice}`;
    const decision = decisions.find((each) => each.wait === wait);
    return `wait ${wait} of ${step} ${decision ? `was already ${describeDecision(decision)}` : 'is over'}${advice}`;
  }
  if (current === undefined || current === 1) return undefined;
  if (createdBy < since) return `the command was made before the current wait of ${step} began${advice}`;
  // A rejection ends the step, so it can only reach a later wait after a user has retried the run.
  if (action === 'Reject') return undefined;
  const latest = decisions.at(-1);
  if (latest?.action !== action || (latest.note?.trim() ?? '') !== (note?.trim() ?? '')) return undefined;
  return `this names no wait, and repeats how wait ${latest.wait} of ${step} was ${describeDecision(latest)}${advice}`;
}
