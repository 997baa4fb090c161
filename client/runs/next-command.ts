import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { isDebtSuspension } from '../../core/run/debt.ts';
import type { Budget } from '../../core/run/events.ts';
import { getSuggestedBudget, type Run } from '../../core/run/run.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import { DEADLINE_EXCEEDED } from '../../engine/decide/decide.ts';
import { formatCommandLine } from '../text.ts';
import { getRunGraph, whyShellIsNeeded, type LocalPermissions } from './local-permissions.ts';
import type { StoredRun } from './stored-run.ts';
import { isQuestion, type RunView, type StepView } from './view.ts';

type RunRef = Pick<StoredRun, 'name' | 'flags'>;

interface RunContext {
  stored: RunRef;
  run: Run;
  status?: WorkflowStatus;
}

/** The suggested command, and optionally an alternative. Words in capitals are placeholders. */
export interface NextCommand {
  next: string;
  other?: { purpose: string; command: string };
}

/** Formats a `skillwave` command line for this run. */
export function formatRunCommand(
  stored: RunRef,
  verb: string,
  operands: readonly string[] = [],
  extraFlags: readonly string[] = [],
): string {
  return formatCommandLine(verb, [stored.name, ...operands], [...extraFlags, ...stored.flags]);
}

/** Adds the flags that a command needs to execute a local run. They grant permissions, so no run stores them. */
export function withExecutionFlags({ stored, run }: RunContext, { secrets }: LocalPermissions = {}): RunRef {
  if (!stored.flags.includes('--local')) return stored;
  const open = [...run.steps.values()].flatMap(({ phase, step }) =>
    phase === 'Succeeded' || phase === 'Skipped' ? [] : step,
  );
  const tools = open.flatMap(({ toolContainer }) => toolContainer ?? []);
  const hasSecrets = tools.some((each) => each.secrets.length > 0) || run.started?.workspace?.git?.secret !== undefined;
  const shell = whyShellIsNeeded(open, getRunGraph(run)) ? ['--allow-shell'] : [];
  const folder = secrets !== undefined || hasSecrets ? ['--secrets', secrets ?? 'DIR'] : [];
  return { name: stored.name, flags: [...stored.flags, ...shell, ...folder] };
}

export function suggestNextCommand(context: RunContext, view: RunView, options?: LocalPermissions): NextCommand {
  const { stored, run } = context;
  const { phase, reason, steps, partial } = view;
  const executable = withExecutionFlags(context, options);
  if (phase === 'Succeeded') {
    const patch = { purpose: 'For its file changes', command: formatRunCommand(stored, 'output', [], ['--patch']) };
    return { next: formatRunCommand(stored, 'output'), other: run.started?.workspace && patch };
  }
  if (phase === 'Failed' || phase === 'Cancelled' || reason === 'Deleted' || reason === DEADLINE_EXCEEDED)
    return suggestAfterFailure(stored, executable, view);
  const larger = findLargerBudget(context);
  const extraFlags = [
    ...(larger || reason === 'BudgetSpent' ? ['--budget', larger ? formatBudgetFlag(larger) : 'TOTAL'] : []),
    ...(isDebtSuspension(reason) ? ['--note', 'REQUIREMENTS'] : []),
  ];
  if (phase === 'Suspended' || extraFlags.length > 0)
    return { next: formatRunCommand(executable, 'resume', [], extraFlags) };
  const asking = steps.find((step) => awaitsReply(step, steps));
  if (asking) return suggestReply(executable, asking);
  if (reason === 'Interrupted') return suggestAfterFailure(stored, executable, view);
  const stalled = steps.findLast(({ health }) => health === 'Stalled');
  if (phase !== 'Running' || partial) return { next: formatRunCommand(stored, 'get', [], ['--watch']) };
  return { next: formatRunCommand(stored, 'logs', stalled ? [stalled.id] : [], ['--follow']) };
}

export function suggestStepCommand(context: RunContext, view: RunView, step: StepView): NextCommand {
  const { stored } = context;
  if (awaitsReply(step, view.steps) && view.reason !== DEADLINE_EXCEEDED)
    return suggestReply(withExecutionFlags(context), step);
  if (step.phase === 'Succeeded' && !view.partial) return { next: formatRunCommand(stored, 'output', [step.id]) };
  const isRunning = step.phase === 'Running' && step.health !== 'Blocked' && view.reason !== 'Interrupted';
  if (view.partial || !(isRunning || step.phase === 'Failed')) return suggestNextCommand(context, view);
  const rerun = {
    purpose: 'To run it again, in a new run',
    command: formatRunCommand(withExecutionFlags(context), 'rerun'),
  };
  const other = step.continued && isFinalPhase(view.phase) ? rerun : undefined;
  return { next: formatRunCommand(stored, 'logs', [step.id], isRunning ? ['--follow'] : []), other };
}

/** Whether the step waits for a user's reply. A fan copies its item's reason, but only the item takes the reply. */
export function awaitsReply({ id, health, reason }: StepView, steps: readonly StepView[]): boolean {
  return (
    health === 'Blocked' && isQuestion(reason) && !steps.some((step) => step.itemOf === id && step.reason === reason)
  );
}

function suggestAfterFailure(
  stored: RunRef,
  executable: RunRef,
  { startedAt, reason, steps, partial }: RunView,
): NextCommand {
  if (startedAt === undefined || reason === 'Deleted') {
    const local = stored.flags.includes('--local');
    return {
      next: local ? formatCommandLine('run', ['FILE'], []) : formatCommandLine('submit', ['FILE'], stored.flags),
    };
  }
  const failed = partial
    ? undefined
    : steps.find(({ phase, attempts, continued }) => phase === 'Failed' && attempts > 0 && !continued);
  const other = failed && { purpose: 'To see why', command: formatRunCommand(stored, 'logs', [failed.id]) };
  return { next: formatRunCommand(executable, 'retry'), other };
}

/** The commands name the wait, so that a late or repeated one can't answer the step's next question. */
function suggestReply(executable: RunRef, { id, reason, wait }: StepView): NextCommand {
  const extraFlags = wait === undefined ? [] : ['--wait', String(wait)];
  const [verb, ...operands] = reason === 'AwaitingAnswer' ? ['answer', id, 'YOUR ANSWER'] : ['approve', id];
  return {
    next: formatRunCommand(executable, verb, operands, extraFlags),
    other: { purpose: 'To fail the step', command: formatRunCommand(executable, 'reject', [id], extraFlags) },
  };
}

function findLargerBudget({ run, status }: RunContext): Budget | undefined {
  const { suggestedUsd: usd, suggestedTokens: tokens } = status?.budget ?? {};
  return usd || tokens ? { usd, tokens } : getSuggestedBudget(run);
}
