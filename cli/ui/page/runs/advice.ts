import type { Standing } from '../../../../core/run/health.ts';

const BY_REASON: [reasons: string, advice: string][] = [
  ['AwaitingApproval', 'Approve to let it go ahead, or reject to fail it.'],
  ['AwaitingAnswer', 'Answer the agent, or reject to fail the step.'],
  ['AwaitingDecision', 'Its retries are spent. Let it try again, or reject to fail it.'],
  ['BudgetSpent', 'Resume the run with a larger budget, or cancel it.'],
  ['Suspended', 'Resume the run when it may go on.'],
  ['ClarificationDebt', 'Read its feedback, then resume it with new requirements, or cancel it.'],
  ['ScopeUnconfirmed', 'Resume it if the scope is still right, or cancel it.'],
  ['Interrupted', 'Retry goes on from the last commit.'],
  ['Rejected', 'Retry the run to be asked again.'],
  ['MissingKey InvalidKey Unauthorized Forbidden', "Mend the model's key, then retry the run."],
  ['MissingBaseUrl InvalidBaseUrl WrongBaseUrl UnknownModel', "Check the agent's model and its server's address."],
  ['QuotaExhausted', "Add credit to the model's account, then retry the run."],
  ['RateLimited ModelUnavailable ModelUnreachable ModelTimeout', "Check the model's server. Retry once it answers."],
  ['QuotaExceeded', "It starts once there is room. Raise the namespace's quota, or end other runs."],
  ['Unschedulable', "No node fits. Add one, or lower the step's resources."],
  ['ImagePullBackOff ErrImagePull InvalidImageName', "Check the image's name, and the right to pull it."],
  ['CreateContainerConfigError FailedMount SecretMissing', 'Create the Secret or ConfigMap that it names.'],
  ['JobRefused PodRefused', 'Admission refuses its pod. Mend the policy, or the profile.'],
  ['OOMKilled', "Raise the step's memory limit, and run the workflow again."],
  [
    'ScriptFailed VerifyFailed CodingAgentFailed',
    'Read what it printed in the transcript, mend the cause, then retry.',
  ],
  ['MergeConflict OutOfScope', "Change the steps' order or scope, and run the workflow again."],
];

const BY_HEALTH: Partial<Record<Standing['health'], string>> = {
  Failed: 'Read its transcript, mend the cause, then retry the run. Finished steps are kept.',
  Stalled: 'See its last call in the transcript. If it does not recover, cancel the run and retry it.',
  Blocked: 'It goes on by itself once that is mended.',
  Concern: 'Read its output before you rely on it.',
};

/** What a person can do about it. */
export function adviceOn({ health, reason = '' }: Standing): string | undefined {
  return BY_REASON.find(([reasons]) => reasons.split(' ').includes(reason))?.[1] ?? BY_HEALTH[health];
}
