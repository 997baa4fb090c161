import { DEADLINE_EXCEEDED } from '../../controller/engine/deadline.ts';
import type { WorkflowStatus } from '../../controller/kubernetes/resources.ts';
import { isHalt } from '../../core/learning/halt.ts';
import type { Budget } from '../../core/run/policy.ts';
import { suggestedBudget } from '../../core/run/run.ts';
import type { Run } from '../../core/run/run.ts';
import { printBudget } from '../../core/run/spending.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { commandLine } from '../text.ts';
import { runGraph, whyShellIsNeeded } from './allow-shell.ts';
import type { MachineOptions } from './machine.ts';
import type { StoredRun } from './runs.ts';
import { isQuestion } from './shown.ts';
import type { Shown, ShownStep } from './shown.ts';

type Named = Pick<StoredRun, 'name' | 'flags'>;

interface Seen {
  stored: Named;
  run: Run;
  status?: WorkflowStatus;
}

/** The command to type, and another that a person may prefer. Words in capitals are theirs to fill in. */
export interface Next {
  next: string;
  other?: { purpose: string; command: string };
}

/** A command for this run, to type. */
export function hint(
  stored: Named,
  verb: string,
  operands: readonly string[] = [],
  own: readonly string[] = [],
): string {
  return commandLine(verb, [stored.name, ...operands], [...own, ...stored.flags]);
}

/** The run, with the flags that a command needs to carry it on this machine. No run stores those. */
export function carried({ stored, run }: Seen, { secrets }: MachineOptions = {}): Named {
  if (!stored.flags.includes('--local')) return stored;
  const open = [...run.steps.values()].flatMap(({ phase, step }) =>
    phase === 'Succeeded' || phase === 'Skipped' ? [] : step,
  );
  const tools = open.flatMap(({ toolContainer }) => toolContainer ?? []);
  const hasSecrets = tools.some((each) => each.secrets.length > 0) || run.started?.workspace?.git?.secret !== undefined;
  const shell = whyShellIsNeeded(open, runGraph(run)) ? ['--allow-shell'] : [];
  const folder = secrets !== undefined || hasSecrets ? ['--secrets', secrets ?? 'DIR'] : [];
  return { name: stored.name, flags: [...stored.flags, ...shell, ...folder] };
}

export function nextCommands(seen: Seen, shown: Shown, options?: MachineOptions): Next {
  const { stored, run } = seen;
  const { phase, reason, steps, partial } = shown;
  const onward = carried(seen, options);
  if (phase === 'Succeeded') {
    const patch = { purpose: 'For its file changes', command: hint(stored, 'output', [], ['--patch']) };
    return { next: hint(stored, 'output'), other: run.started?.workspace && patch };
  }
  if (phase === 'Failed' || phase === 'Cancelled' || reason === 'Deleted' || reason === DEADLINE_EXCEEDED)
    return afterFailure(stored, onward, shown);
  const larger = largerBudget(seen);
  const own = [
    ...(larger || reason === 'BudgetSpent' ? ['--budget', larger ? printBudget(larger) : 'TOTAL'] : []),
    ...(isHalt(reason) ? ['--note', 'REQUIREMENTS'] : []),
  ];
  if (phase === 'Suspended' || own.length > 0) return { next: hint(onward, 'resume', [], own) };
  const asking = steps.find((step) => isAsking(step, steps));
  if (asking) return replyTo(onward, asking);
  if (reason === 'Interrupted') return afterFailure(stored, onward, shown);
  const stalled = steps.findLast(({ health }) => health === 'Stalled');
  if (phase !== 'Running' || partial) return { next: hint(stored, 'get', [], ['--watch']) };
  return { next: hint(stored, 'logs', stalled ? [stalled.id] : [], ['--follow']) };
}

export function nextForStep(seen: Seen, shown: Shown, step: ShownStep): Next {
  const { stored } = seen;
  if (isAsking(step, shown.steps) && shown.reason !== DEADLINE_EXCEEDED) return replyTo(carried(seen), step);
  if (step.phase === 'Succeeded' && !shown.partial) return { next: hint(stored, 'output', [step.id]) };
  const atWork = step.phase === 'Running' && step.health !== 'Blocked' && shown.reason !== 'Interrupted';
  if (shown.partial || !(atWork || step.phase === 'Failed')) return nextCommands(seen, shown);
  const rerun = { purpose: 'To run it again, in a new run', command: hint(carried(seen), 'rerun') };
  const other = step.continued && hasEnded(shown.phase) ? rerun : undefined;
  return { next: hint(stored, 'logs', [step.id], atWork ? ['--follow'] : []), other };
}

/** A fan takes on the reason of an item, but it is the item that waits for the reply. */
export function isAsking({ id, health, reason }: ShownStep, steps: readonly ShownStep[]): boolean {
  return (
    health === 'Blocked' && isQuestion(reason) && !steps.some((step) => step.itemOf === id && step.reason === reason)
  );
}

function afterFailure(stored: Named, onward: Named, { startedAt, reason, steps, partial }: Shown): Next {
  if (startedAt === undefined || reason === 'Deleted') {
    const local = stored.flags.includes('--local');
    return { next: local ? commandLine('run', ['FILE'], []) : commandLine('submit', ['FILE'], stored.flags) };
  }
  const failed = partial
    ? undefined
    : steps.find(({ phase, attempts, continued }) => phase === 'Failed' && attempts > 0 && !continued);
  const other = failed && { purpose: 'To see why', command: hint(stored, 'logs', [failed.id]) };
  return { next: hint(onward, 'retry'), other };
}

/** The commands name the wait, so that one which is typed late or twice does not answer the step's next question. */
function replyTo(onward: Named, { id, reason, wait }: ShownStep): Next {
  const own = wait === undefined ? [] : ['--wait', String(wait)];
  const [verb, ...operands] = reason === 'AwaitingAnswer' ? ['answer', id, 'YOUR ANSWER'] : ['approve', id];
  return {
    next: hint(onward, verb, operands, own),
    other: { purpose: 'To fail the step', command: hint(onward, 'reject', [id], own) },
  };
}

function largerBudget({ run, status }: Seen): Budget | undefined {
  const { suggestedUsd: usd, suggestedTokens: tokens } = status?.budget ?? {};
  return usd || tokens ? { usd, tokens } : suggestedBudget(run);
}

export function printNext({ next, other }: Next): string {
  return `${other ? `${other.purpose}: ${other.command}\n` : ''}Next: ${next}\n`;
}
