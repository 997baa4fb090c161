import type { HealthStatus } from '../../core/run/health.ts';
import type { StepNode } from '../../server/api/responses.ts';
import type { PolledRun } from '../../server/web/runs/use-run.ts';
import { getStatusLabel } from './view.ts';

const ADVICE_BY_REASON: [reasons: string, advice: string][] = [
  ['AwaitingApproval', 'Approve to let it go ahead, or reject to fail it.'],
  ['AwaitingAnswer', 'Answer the agent, or reject to fail the step.'],
  ['AwaitingDecision', 'Its retries are spent. Let it try again, or reject to fail it.'],
  ['BudgetSpent', 'Resume the run with a larger budget, or cancel it.'],
  ['Suspended', 'Resume the run when it may go on.'],
  ['ClarificationDebt', 'Read its feedback, then resume it with new requirements, or cancel it.'],
  ['ScopeUnconfirmed', 'Resume it if the scope is still right, or cancel it.'],
  ['Interrupted', 'Retry goes on from the last commit.'],
  ['DeadlineExceeded', 'Retry the run to go on from its last commit. Its timeout starts again.'],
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

const ADVICE_BY_HEALTH: Partial<Record<HealthStatus['health'], string>> = {
  Failed: 'Read its transcript, mend the cause, then retry the run. Finished steps are kept.',
  Stalled: 'See its last call in the transcript. If it does not recover, cancel the run and retry it.',
  Blocked: 'It goes on by itself once that is mended.',
  Concern: 'Read its output before you rely on it.',
};

/** What a user can do about a run or step with this health and reason. */
export function getAdvice({ health, reason = '' }: HealthStatus): string | undefined {
  return ADVICE_BY_REASON.find(([reasons]) => reasons.split(' ').includes(reason))?.[1] ?? ADVICE_BY_HEALTH[health];
}

/** What a user can do about a step. A retry is advised only if it would run the step. */
export function getStepAdvice(step: StepNode, run: PolledRun): string | undefined {
  const rerun = `To run it again, in a new run: ${run.commands.rerun}`;
  if (step.continued) {
    const allowed =
      'The workflow allows for this failure, so it does not stop the run, and a retry leaves it as it is.';
    return run.finishedAt !== undefined ? `${allowed} ${rerun}` : allowed;
  }
  if (step.health === 'Blocked' && run.overdue)
    return 'The run is past its timeout, so it refuses a decision. Retry the run first.';
  const label = getStatusLabel(step);
  if (label === 'Skipped') return 'It did not run, so it has no output.';
  if (label !== 'Cancelled' && label !== 'Not started') return getAdvice(step);
  const fan = run.byId.get(step.itemOf ?? '');
  if (fan?.continued) return `The run went on without it. ${rerun}`;
  return run.actions.includes('retry') ? 'It runs if the run is retried.' : undefined;
}
