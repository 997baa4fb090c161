import type { Cause } from '../run/report.ts';
import type { Tally } from './tally.ts';

/** So much debt recorded by people, since a person was last asked, suspends a run. */
export const SUSPEND_AT = 80;
/** This `redo`, and each one after it, asks to confirm the scope. */
export const CONFIRM_AT = 2;

export const CLARIFICATION_DEBT = 'ClarificationDebt';
export const SCOPE_UNCONFIRMED = 'ScopeUnconfirmed';

export const isHalt = (reason: string | undefined): boolean =>
  reason === CLARIFICATION_DEBT || reason === SCOPE_UNCONFIRMED;

export const needsRequirements = ({ recorded, asked }: Tally): boolean => recorded - asked.debt >= SUSPEND_AT;

export const needsScope = ({ redos, asked }: Tally): boolean => redos >= CONFIRM_AT && redos > asked.redos;

/** Why the run may not go on until a person has looked at it, if that is so. */
export function haltOf(tally: Tally): Cause | undefined {
  const [requirements, scope] = [needsRequirements(tally), needsScope(tally)];
  if (!requirements && !scope) return undefined;
  const redone = `work was sent back to be redone ${tally.redos} times`;
  if (!requirements) return { reason: SCOPE_UNCONFIRMED, message: `${redone}. Confirm the scope by resuming it.` };
  const debt = `its clarification debt has reached ${tally.debt}`;
  const message = scope
    ? `${debt}, and ${redone}. Confirm the scope, and resume it with new requirements.`
    : `${debt}. Resume it with new requirements.`;
  return { reason: CLARIFICATION_DEBT, message };
}
