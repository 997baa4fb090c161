import { InputError } from '../../core/parse/diagnostics.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { sanitizeLine } from '../text.ts';
export const ACTION_PAST_TENSE = {
    Cancel: 'cancelled',
    Retry: 'retried',
    Suspend: 'suspended',
    Resume: 'resumed',
    Approve: 'approved',
    Reject: 'rejected',
    Answer: 'answered',
    Feedback: 'recorded',
};
/** A command that took effect, in the words that follow "the run was" or "the step was". */
export function describeCommand({ action, by, note, budget, event, undo }) {
    const done = action === 'Feedback' ? `${undo ? 'cleared of' : 'given'} the feedback "${event}"` : ACTION_PAST_TENSE[action];
    const as = action !== 'Feedback' && event && ` as ${event}`;
    return [done, as, by && ` by ${by}`, budget && ` with the budget ${formatBudgetFlag(budget)}`, note && `: ${note}`]
        .filter(Boolean)
        .join('');
}
export function commandRefusedError({ name }, { action, step }, why) {
    const what = step === undefined ? `can't be ${ACTION_PAST_TENSE[action]}` : `nothing was ${ACTION_PAST_TENSE[action]}`;
    return InputError.at(`run ${name}`, `${what}: ${sanitizeLine(why).replace(/(?<![.?])$/, '.')}`);
}
/** A store's answer to someone who may see a run, but not its log. */
export class LogForbiddenError extends Error {
    name = 'LogForbidden';
}
