import type { Cause } from '../../core/run/report.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';

/** Reasons whose messages quote no model, script or tool. Any other may, also one that is added later. */
const PLAIN = new Set([
  QUOTA,
  ...`Succeeded Cancelled Suspended Superseded NotStarted BudgetSpent DeadlineExceeded Rejected DependenciesSkipped
    DependencyRejected TooManySteps Timeout StartTimeout OOMKilled Evicted Preempted PodDeleted WorkerLost JobInvalid JobRefused PodRefused UnknownProfile
    ImagePullBackOff InvalidImageName CreateContainerConfigError Unschedulable FailedMount
    RunStorageExceeded StorageCeiling ClarificationDebt ScopeUnconfirmed`.split(/\s+/),
]);

const WITHHELD = 'statusOutput is off, so only "skillwave get" shows the details';

/** The message, for those who may not read the run's records. With `statusOutput` off it holds no text of a model. */
export function shownMessage(run: Run, { reason, message }: Partial<Cause>, statusOutput: boolean): string | undefined {
  const plain = !run.started || PLAIN.has(reason ?? '') || reason === run.held?.reason;
  return statusOutput || plain || message === undefined ? message : WITHHELD;
}
