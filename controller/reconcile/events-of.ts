import { count } from '../../core/input/text.ts';
import type { CommandAction, Entry, EntryOf } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { printBudget } from '../../core/run/spending.ts';
import type { Notice } from './events.ts';

const DECISIONS: Record<CommandAction, string | undefined> = {
  // The run's end tells of it.
  Cancel: undefined,
  Retry: 'Retried',
  Suspend: 'Suspended',
  Resume: 'Resumed',
  Approve: 'Approved',
  Reject: 'Rejected',
  Answer: 'Answered',
  Feedback: 'Feedback',
};

const normal = (reason: string, message: string): Notice => ({ type: 'Normal', reason, message });

/**
 * What an entry tells someone who runs `kubectl describe`. A step that simply succeeds tells nothing.
 * Each message that may quote a model goes through `shown`.
 */
export function noticeOf(
  entry: Entry,
  shown: (cause: Cause) => string | undefined = ({ message }) => message,
): Notice | undefined {
  const warning = (where: string, cause: Cause): Notice => ({
    type: 'Warning',
    reason: cause.reason,
    message: `${where}: ${shown(cause)}`,
  });
  switch (entry.kind) {
    case 'Started':
      return normal('Started', `started with ${count(entry.steps.length, 'step')}`);
    case 'Expanded':
      return normal('Expanded', `added ${count(entry.steps.length, 'step')}`);
    case 'FannedOut':
      return normal('FannedOut', `step "${entry.step}" has ${count(entry.items.length, 'item')}`);
    case 'TookOver':
      return normal('TookOver', "a controller went on from the run's log");
    case 'Held':
      return entry.cause ? { type: 'Warning', ...entry.cause } : normal('Released', 'steps start again');
    case 'HeldUp':
      return entry.cause && warning(`step "${entry.step}"`, entry.cause);
    case 'Noted':
      return entry.trouble ? warning(`step "${entry.step}" is ${entry.trouble.health}`, entry.trouble) : undefined;
    case 'Parked':
      return entry.reason === 'Suspended' ? undefined : warning(`step "${entry.step}" waits`, entry);
    case 'Succeeded':
      return entry.concern && warning(`step "${entry.step}" succeeded with a concern`, entry.concern);
    case 'Failed':
      return warning(`step "${entry.step}", attempt ${entry.attempt}`, entry.failure);
    case 'Commanded':
      return decision(entry);
    case 'Finished':
      return { ...normal(entry.phase, shown(entry.cause) ?? ''), ...(entry.phase === 'Failed' && { type: 'Warning' }) };
    default:
      return undefined;
  }
}

function decision(entry: EntryOf<'Commanded'>): Notice | undefined {
  const { action, refusal, step, by, budget, event, undo } = entry;
  if (entry.reason) return { type: 'Warning', reason: entry.reason, message: `the run was suspended: ${entry.note}` };
  const reason = refusal === undefined ? DECISIONS[action] : undefined;
  if (!reason) return undefined;
  const how = `${by ? ` by ${by}` : ''}${budget ? `, with the budget ${printBudget(budget)}` : ''}`;
  if (action === 'Feedback')
    return normal(reason, `${event} on step "${step}" was ${undo ? 'undone' : 'recorded'}${how}`);
  return normal(reason, `${step === undefined ? 'the run' : `step "${step}"`} was ${reason.toLowerCase()}${how}`);
}
