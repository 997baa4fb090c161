import { didYouMean } from '../../core/input/problem.ts';
import type { Command, Entry } from '../../core/run/entry.ts';
import type { Budget } from '../../core/run/policy.ts';
import { REJECTED } from '../../core/run/report.ts';
import { stepOf } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { failStep } from './retry.ts';

/** A command takes effect once, however often it is delivered. */
export function admitCommand(run: Run, command: Command): Entry[] {
  if (run.commands.has(command.id)) return [];
  const refusal = whyNot(run, command);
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
export function whyNot(run: Run, command: Omit<Command, 'id'>): string | undefined {
  const { action, step, budget } = command;
  const isReply = action === 'Approve' || action === 'Reject' || action === 'Answer';
  if (!isReply && step !== undefined) return `${action} is for a whole run, and takes no step`;
  if (action !== 'Resume' && budget) return 'only Resume takes a budget';
  if (action === 'Retry') return whyNotRetry(run);
  if (run.finished) return `the run has already ended as ${run.finished.phase}`;
  if (action === 'Cancel') return undefined;
  if (!run.started) return 'the run has not started yet';
  if (action === 'Suspend') return run.suspended && 'the run is suspended already';
  return action === 'Resume' ? whyNotResume(run, budget) : whyNotReply(run, command);
}

function whyNotRetry({ started, finished, failed, asking }: Run): string | undefined {
  if (!started) return 'the run never started, so there is nothing to go on from; submit the Workflow anew';
  if (finished?.phase === 'Succeeded') return 'the run has succeeded, so there is nothing to retry';
  const undecided = [...asking].some(({ wait }) => wait?.reason === 'AwaitingDecision');
  return finished || failed.size > 0 || undecided ? undefined : 'the run is still going, and no step has failed';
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

function whyNotReply(run: Run, { action, step, note }: Omit<Command, 'id'>): string | undefined {
  if (step === undefined) return `${action} needs the id of a step`;
  const state = run.steps.get(step);
  if (!state) return `the run has no step "${step}".${didYouMean(step, run.steps.keys())}`;
  if (!run.asking.has(state)) return `step "${step}" is ${state.phase}, and does not wait for a person`;
  if (action === 'Answer' && !note?.trim()) return 'the answer is blank';
  const reason = state.wait?.reason;
  if (action === 'Answer' && reason === 'AwaitingApproval')
    return `step "${step}" waits for approval; approve or reject it`;
  if (action === 'Approve' && reason === 'AwaitingAnswer')
    return `step "${step}" has asked a question; answer or reject it`;
  return undefined;
}
