import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { isDebtSuspension } from '../../core/run/debt.ts';
import type { Budget } from '../../core/run/events.ts';
import { getSuggestedBudget, type Run } from '../../core/run/run.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { formatCommandLine } from '../text.ts';
import { chooseReply, chooseRunAction, needsRerun } from './advice.ts';
import { getRunGraph, whyShellIsNeeded, type LocalPermissions } from './local-permissions.ts';
import type { StoredRun } from './stored-run.ts';
import type { RunView, StepView } from './view.ts';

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

/** The command line that a user should run next. */
export function suggestNextCommand(context: RunContext, view: RunView, permissions?: LocalPermissions): NextCommand {
  const { stored, run } = context;
  const { phase, reason, steps, partial } = view;
  if (phase === 'Succeeded') {
    const patch = { purpose: 'For its file changes', command: formatRunCommand(stored, 'output', [], ['--patch']) };
    return { next: formatRunCommand(stored, 'output'), other: run.started?.workspace && patch };
  }
  if (reason === 'Deleted') return suggestNewRun(stored);
  const executable = withExecutionFlags(context, permissions);
  const largerBudget = findLargerBudget(context);
  const action = chooseRunAction(view, largerBudget !== undefined);
  if (action === 'resume') return suggestResume(executable, view, largerBudget);
  // A reply also continues an interrupted run, so it takes precedence over that retry.
  const asking = (!action || reason === 'Interrupted') && steps.find((step) => chooseReply(step, view));
  if (asking) return suggestReply(executable, asking, view);
  if (action === 'retry')
    return view.startedAt === undefined ? suggestNewRun(stored) : suggestRetry(stored, executable, view);
  if (phase !== 'Running' || partial) return { next: formatRunCommand(stored, 'get', [], ['--watch']) };
  const stalled = steps.findLast(({ health }) => health === 'Stalled');
  return { next: formatRunCommand(stored, 'logs', stalled ? [stalled.id] : [], ['--follow']) };
}

export function suggestStepCommand(context: RunContext, view: RunView, step: StepView): NextCommand {
  const { stored } = context;
  if (chooseReply(step, view) && view.reason !== 'DeadlineExceeded')
    return suggestReply(withExecutionFlags(context), step, view);
  if (step.phase === 'Succeeded' && !view.partial) return { next: formatRunCommand(stored, 'output', [step.id]) };
  const isRunning = step.phase === 'Running' && step.health !== 'Blocked' && view.reason !== 'Interrupted';
  if (view.partial || !(isRunning || step.phase === 'Failed')) return suggestNextCommand(context, view);
  const command = formatRunCommand(withExecutionFlags(context), 'rerun');
  const other = needsRerun(step, view) ? { purpose: 'To run it again, in a new run', command } : undefined;
  return { next: formatRunCommand(stored, 'logs', [step.id], isRunning ? ['--follow'] : []), other };
}

function suggestNewRun({ flags }: RunRef): NextCommand {
  const isLocal = flags.includes('--local');
  return { next: isLocal ? formatCommandLine('run', ['FILE'], []) : formatCommandLine('submit', ['FILE'], flags) };
}

function suggestRetry(stored: RunRef, executable: RunRef, { steps, partial }: RunView): NextCommand {
  const failed = steps.find(({ phase, attempts, continued }) => phase === 'Failed' && attempts > 0 && !continued);
  const other = failed && { purpose: 'To see why', command: formatRunCommand(stored, 'logs', [failed.id]) };
  return { next: formatRunCommand(executable, 'retry'), other: partial ? undefined : other };
}

function suggestResume(executable: RunRef, { reason }: RunView, budget: Budget | undefined): NextCommand {
  const flags = [
    ...(budget || reason === 'BudgetSpent' ? ['--budget', budget ? formatBudgetFlag(budget) : 'TOTAL'] : []),
    ...(isDebtSuspension(reason) ? ['--note', 'REQUIREMENTS'] : []),
  ];
  return { next: formatRunCommand(executable, 'resume', [], flags) };
}

/** The commands name the wait, so that a late or repeated one can't answer the step's next question. */
function suggestReply(executable: RunRef, step: StepView, view: RunView): NextCommand {
  const { id, wait } = step;
  const extraFlags = wait === undefined ? [] : ['--wait', String(wait)];
  const [verb, ...operands] = chooseReply(step, view) === 'answer' ? ['answer', id, 'YOUR ANSWER'] : ['approve', id];
  return {
    next: formatRunCommand(executable, verb, operands, extraFlags),
    other: { purpose: 'To fail the step', command: formatRunCommand(executable, 'reject', [id], extraFlags) },
  };
}

function findLargerBudget({ run, status }: RunContext): Budget | undefined {
  const { suggestedUsd: usd, suggestedTokens: tokens } = status?.budget ?? {};
  return usd || tokens ? { usd, tokens } : getSuggestedBudget(run);
}

/** Formats a `skillwave` command line for this run. */
export function formatRunCommand(run: RunRef, verb: string, operands: string[] = [], flags: string[] = []): string {
  return formatCommandLine(verb, [run.name, ...operands], [...flags, ...run.flags]);
}

/** Adds the flags that a command needs to execute a local run. They grant permissions, so no run stores them. */
export function withExecutionFlags({ stored, run }: RunContext, { secrets }: LocalPermissions = {}): RunRef {
  if (!stored.flags.includes('--local')) return stored;
  const states = [...run.steps.values()].filter(({ phase }) => phase !== 'Succeeded' && phase !== 'Skipped');
  const unfinished = states.map(({ step }) => step);
  const tools = unfinished.flatMap(({ toolContainer }) => toolContainer ?? []);
  const hasSecrets = tools.some((each) => each.secrets.length > 0) || run.started?.workspace?.git?.secret !== undefined;
  const shell = whyShellIsNeeded(unfinished, getRunGraph(run)) ? ['--allow-shell'] : [];
  const folder = secrets !== undefined || hasSecrets ? ['--secrets', secrets ?? 'DIR'] : [];
  return { name: stored.name, flags: [...stored.flags, ...shell, ...folder] };
}
