// What a user should do next about a run or a step. The CLI renders this as a command line (`next-command.ts`), and the
// web UI as buttons and sentences. It is bundled for the browser, so it must import no Node module.
import type { Reason } from '../../core/api/reasons.ts';
import type { questionReasons } from '../../core/run/assignment.ts';
import { isDebtSuspension } from '../../core/run/debt.ts';
import type { HealthStatus } from '../../core/run/health.ts';
import { getStatusLabel, type RunView, type StepView } from './view.ts';

export type RunAction = 'cancel' | 'retry' | 'suspend' | 'resume';

/** The command that restarts a stopped run. Undefined if the run as a whole needs none. */
export function chooseRunAction(run: Pick<RunView, 'phase' | 'reason'>, awaitsResume: boolean): RunAction | undefined {
  const { phase, reason } = run;
  if (phase === 'Failed' || phase === 'Cancelled' || reason === 'DeadlineExceeded') return 'retry';
  if (awaitsResume || phase === 'Suspended' || reason === 'BudgetSpent' || isDebtSuspension(reason)) return 'resume';
  return reason === 'Interrupted' ? 'retry' : undefined;
}

type ReplyAction = 'approve' | 'answer';

const REPLY_BY_REASON: Partial<Record<Reason, ReplyAction>> = {
  AwaitingApproval: 'approve',
  AwaitingAnswer: 'answer',
  AwaitingDecision: 'approve',
} satisfies Record<(typeof questionReasons)[number], ReplyAction>;

export const isQuestion = (reason: Reason | undefined): boolean => Object.hasOwn(REPLY_BY_REASON, reason ?? '');

/** The reply that a step waits for, if any. It can also be rejected. A fan takes no reply on behalf of its items. */
export function chooseReply(step: StepView, run: Pick<RunView, 'steps' | 'partial'>): ReplyAction | undefined {
  const isAsking = step.health === 'Blocked' && isQuestion(step.reason) && !mirrorsItem(step, run);
  return isAsking && step.reason ? REPLY_BY_REASON[step.reason] : undefined;
}

/** Whether the step is a fan that only repeats the reason of one of its items. */
export function mirrorsItem(step: StepView, { steps, partial }: Pick<RunView, 'steps' | 'partial'>): boolean {
  const mayBeFan = step.items !== undefined || partial;
  return mayBeFan && steps.some(({ itemOf, reason }) => itemOf === step.id && reason === step.reason);
}

/** A retry skips a failure that the workflow allows, so after the run has ended only a rerun runs such a step again. */
export const needsRerun = (step: StepView, run: Pick<RunView, 'finishedAt'>): boolean =>
  step.continued === true && run.finishedAt !== undefined;

const ADVICE_BY_REASON: [reasons: Reason[], advice: string][] = [
  [['AwaitingApproval'], 'Approve to let it go ahead, or reject to fail it.'],
  [['AwaitingAnswer'], 'Answer the agent, or reject to fail the step.'],
  [['AwaitingDecision'], 'It has no retries left. Let it try again, or reject to fail it.'],
  [['BudgetSpent'], 'Resume the run with a larger budget, or cancel it.'],
  [['Suspended'], 'Resume the run when it may continue.'],
  [['ClarificationDebt'], 'Read its feedback, then resume it with new requirements, or cancel it.'],
  [['ScopeUnconfirmed'], 'Resume it if the scope is still right, or cancel it.'],
  [['Interrupted'], 'A retry continues from the last commit.'],
  [['DeadlineExceeded'], 'Retry the run to continue from its last commit. Its timeout starts again.'],
  [['Rejected'], 'Retry the run to be asked again.'],
  [['MissingKey', 'InvalidKey', 'Unauthorized', 'Forbidden'], "Fix the model's key, then retry the run."],
  [['MissingBaseUrl', 'InvalidBaseUrl', 'WrongBaseUrl', 'UnknownModel'], "Check the agent's model and base URL."],
  [['QuotaExhausted'], "Add credit to the model's account, then retry the run."],
  [['RateLimited', 'ModelUnavailable', 'ModelUnreachable', 'ModelTimeout'], "Check the model's server, then retry."],
  [['QuotaExceeded'], "It starts once quota is available. Raise the namespace's quota, or end other runs."],
  [['Unschedulable'], "No node fits. Add one, or lower the step's resources."],
  [['ImagePullBackOff', 'ErrImagePull', 'InvalidImageName'], "Check the image's name, and the permission to pull it."],
  [['CreateContainerConfigError', 'FailedMount', 'SecretMissing'], 'Create the Secret or ConfigMap that it names.'],
  [['JobRefused', 'PodRefused'], 'Admission refuses its pod. Fix the policy, or the profile.'],
  [['OOMKilled'], "Raise the step's memory limit, and run the workflow again."],
  [['ScriptFailed', 'VerifyFailed', 'CodingAgentFailed'], 'Read its transcript, fix the cause, then retry.'],
  [['MergeConflict', 'OutOfScope'], "Change the steps' order or scope, and run the workflow again."],
];

const ADVICE_BY_HEALTH: Partial<Record<HealthStatus['health'], string>> = {
  Failed: 'Read its transcript, fix the cause, then retry the run. Finished steps are kept.',
  Stalled: 'See its last call in the transcript. If it does not recover, cancel the run and retry it.',
  Blocked: 'It continues automatically once that is fixed.',
  Concern: 'Read its output before you rely on it.',
};

/** What a user can do about a run or step with this health and reason. */
export function getAdvice({ health, reason }: HealthStatus): string | undefined {
  return ADVICE_BY_REASON.find(([reasons]) => reason && reasons.includes(reason))?.[1] ?? ADVICE_BY_HEALTH[health];
}

interface AdvisedRun extends Pick<RunView, 'finishedAt'> {
  byId: ReadonlyMap<string, StepView>;
  /** The commands that the run would accept now. */
  actions: readonly RunAction[];
  overdue: boolean;
  commands: { rerun: string };
}

/** What a user can do about a step. A retry is advised only if it would run the step. */
export function getStepAdvice(step: StepView, run: AdvisedRun): string | undefined {
  const rerun = `To run it again, in a new run: ${run.commands.rerun}`;
  if (step.continued) {
    const allowed = 'The workflow allows this failure, so it does not stop the run, and a retry leaves it as it is.';
    return needsRerun(step, run) ? `${allowed} ${rerun}` : allowed;
  }
  if (step.health === 'Blocked' && run.overdue)
    return 'The run is past its timeout, so it refuses a decision. Retry the run first.';
  const label = getStatusLabel(step);
  if (label === 'Skipped') return 'It did not run, so it has no output.';
  if (label !== 'Cancelled' && label !== 'Not started') return getAdvice(step);
  if (run.byId.get(step.itemOf ?? '')?.continued) return `The run continued without it. ${rerun}`;
  return run.actions.includes('retry') ? 'It runs if the run is retried.' : undefined;
}
