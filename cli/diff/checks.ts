import type { StepState } from '../../core/run/run.ts';
import type { Check, CheckName } from './comparison.ts';

/** The reason with which each check fails an attempt. */
const FAILS_AS: Partial<Record<CheckName, string>> = {
  outputSchema: 'OutputInvalid',
  scope: 'OutOfScope',
  verify: 'VerifyFailed',
  reviewer: 'ReviewRejected',
};

export const hasFailed = ({ phase, wait }: StepState): boolean =>
  phase === 'Failed' || wait?.reason === 'AwaitingDecision';

/** How the step's last answer fared, in the order in which a worker checks it. A fan's items have their own. */
export function checksOf(state: StepState, hasWorkspace: boolean): Check[] {
  const { phase, failures, cause, trouble, fan } = state;
  if (fan) return [{ name: 'items', result: resultOfFan(state), failures: 0 }];
  const names = namesOf(state, hasWorkspace);
  const failedAt = hasFailed(state) ? names.findIndex((name) => cause && FAILS_AS[name] === cause.reason) : -1;
  // A reviewer is asked only about a result that has stubs.
  const isSuspect = phase === 'Succeeded' ? trouble !== undefined : names[failedAt] === 'reviewer';
  const resultOf = (name: CheckName, at: number): Check['result'] => {
    if (at === failedAt) return 'Failed';
    if (phase !== 'Succeeded' && at > failedAt) return 'NotReached';
    return isSuspect && (name === 'stubs' || name === 'reviewer') ? 'Concern' : 'Passed';
  };
  return names.map((name, at) => ({
    name,
    result: resultOf(name, at),
    failures: failures.filter(({ reason }) => reason === FAILS_AS[name]).length,
  }));
}

function namesOf({ step: { work, scope, spec, forEach } }: StepState, hasWorkspace: boolean): CheckName[] {
  if (forEach || (work.kind !== 'agent' && work.kind !== 'script')) return [];
  const byAgent = work.kind === 'agent';
  const names: (CheckName | false)[] = [
    work.outputSchema !== undefined && 'outputSchema',
    hasWorkspace && scope !== undefined && 'scope',
    work.verify !== undefined && 'verify',
    byAgent && 'stubs',
    byAgent && spec.reviewer !== undefined && 'reviewer',
  ];
  return names.filter((name) => name !== false);
}

function resultOfFan(state: StepState): Check['result'] {
  if (!state.fan?.failed) return state.fan?.open === 0 && state.phase !== 'Cancelled' ? 'Passed' : 'NotReached';
  return hasFailed(state) ? 'Failed' : 'Concern';
}
