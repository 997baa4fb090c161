import type { Reason } from '../../core/api/reasons.ts';
import type { CommandAction, EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { formatCount, truncateBytes } from '../../core/text.ts';
import type { KubeClient } from '../../kube/client.ts';
import { builtinKinds, type KubeObject, type ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';

export interface KubeEvent extends Cause {
  type: 'Normal' | 'Warning';
}

/** Events are best effort, so any beyond this many in flight are dropped. */
const MAX_IN_FLIGHT = 64;

export class EventRecorder {
  readonly #api: KubeClient;
  readonly #signal: AbortSignal;
  readonly #onError: (error: unknown) => void;
  #inFlight = 0;

  constructor(api: KubeClient, signal: AbortSignal, onError: (error: unknown) => void) {
    this.#api = api;
    this.#signal = signal;
    this.#onError = onError;
  }

  post(
    { apiVersion, kind }: ResourceKind<KubeObject>,
    { metadata: { namespace, name, uid } }: KubeObject,
    details: KubeEvent,
  ): void {
    if (this.#inFlight >= MAX_IN_FLIGHT) return;
    const now = new Date().toISOString();
    const event = {
      metadata: { generateName: `${uid}-` },
      involvedObject: { apiVersion, kind, namespace, name, uid },
      ...details,
      message: truncateBytes(details.message, 1024),
      source: { component: 'skillwave' },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    this.#inFlight++;
    void new ResourceClient(this.#api, builtinKinds.events, namespace)
      .create(event, this.#signal)
      .catch(this.#onError)
      .finally(() => this.#inFlight--);
  }
}

const COMMAND_REASONS: Record<CommandAction, Reason | undefined> = {
  // The Event for the run's end covers this.
  Cancel: undefined,
  Retry: 'Retried',
  Suspend: 'Suspended',
  Resume: 'Resumed',
  Approve: 'Approved',
  Reject: 'Rejected',
  Answer: 'Answered',
  Feedback: 'Feedback',
};

const normal = (reason: Reason, message: string): KubeEvent => ({ type: 'Normal', reason, message });

/**
 * Returns the Kubernetes Event for a run event, if it has one. A step that simply succeeds has none. Every message that
 * may quote a model goes through `redact`.
 */
export function toKubeEvent(
  entry: RunEvent,
  redact: (cause: Cause) => string | undefined = ({ message }) => message,
): KubeEvent | undefined {
  const warning = (where: string, cause: Cause): KubeEvent => ({
    type: 'Warning',
    reason: cause.reason,
    message: `${where}: ${redact(cause)}`,
  });
  switch (entry.kind) {
    case 'Started':
      return normal('Started', `started with ${formatCount(entry.steps.length, 'step')}`);
    case 'Expanded':
      return normal('Expanded', `added ${formatCount(entry.steps.length, 'step')}`);
    case 'FannedOut':
      return normal('FannedOut', `step "${entry.step}" has ${formatCount(entry.items.length, 'item')}`);
    case 'LeaderChanged':
      return normal('TookOver', "a controller went on from the run's log");
    case 'SchedulingPaused':
      return entry.cause ? { type: 'Warning', ...entry.cause } : normal('Released', 'steps start again');
    case 'StartBlocked':
      return entry.cause && warning(`step "${entry.step}"`, entry.cause);
    case 'AttemptUpdated':
      return entry.problem ? warning(`step "${entry.step}" is ${entry.problem.health}`, entry.problem) : undefined;
    case 'StepSuspended':
      return entry.reason === 'Suspended' ? undefined : warning(`step "${entry.step}" waits`, entry);
    case 'Succeeded':
      return entry.concern && warning(`step "${entry.step}" succeeded with a concern`, entry.concern);
    case 'Failed':
      return warning(`step "${entry.step}", attempt ${entry.attempt}`, entry.failure);
    case 'CommandReceived':
      return commandToKubeEvent(entry);
    case 'Finished':
      return {
        ...normal(entry.phase, redact(entry.cause) ?? ''),
        ...(entry.phase === 'Failed' && { type: 'Warning' }),
      };
    default:
      return undefined;
  }
}

function commandToKubeEvent(entry: EventOfKind<'CommandReceived'>): KubeEvent | undefined {
  const { action, refusal, step, by, budget, event, undo } = entry;
  if (entry.reason) return { type: 'Warning', reason: entry.reason, message: `the run was suspended: ${entry.note}` };
  const reason = refusal === undefined ? COMMAND_REASONS[action] : undefined;
  if (!reason) return undefined;
  const how = `${by ? ` by ${by}` : ''}${budget ? `, with the budget ${formatBudgetFlag(budget)}` : ''}`;
  if (action === 'Feedback')
    return normal(reason, `${event} on step "${step}" was ${undo ? 'undone' : 'recorded'}${how}`);
  return normal(reason, `${step === undefined ? 'the run' : `step "${step}"`} was ${reason.toLowerCase()}${how}`);
}

/** Reasons whose messages never quote a model, script or tool. Any other reason, including a new one, is assumed to. */
const PUBLIC_REASONS = new Set<Reason | undefined>([
  'QuotaExceeded',
  'Succeeded',
  'Cancelled',
  'Suspended',
  'Superseded',
  'NotStarted',
  'BudgetSpent',
  'DeadlineExceeded',
  'Rejected',
  'DependenciesSkipped',
  'DependencyRejected',
  'TooManySteps',
  'Timeout',
  'StartTimeout',
  'OOMKilled',
  'Evicted',
  'Preempted',
  'PodDeleted',
  'WorkerLost',
  'JobInvalid',
  'JobRefused',
  'PodRefused',
  'UnknownProfile',
  'ImagePullBackOff',
  'InvalidImageName',
  'CreateContainerConfigError',
  'Unschedulable',
  'FailedMount',
  'RunStorageExceeded',
  'StorageCeiling',
  'ClarificationDebt',
  'ScopeUnconfirmed',
]);

const WITHHELD = 'statusOutput is off, so only "skillwave get" shows the details';

/**
 * Returns the message for readers who may not read the run's records. With `statusOutput` off, it contains no model
 * output.
 */
export function toPublicMessage(
  run: Run,
  { reason, message }: Partial<Cause>,
  statusOutput: boolean,
): string | undefined {
  const isPublic = !run.started || PUBLIC_REASONS.has(reason) || reason === run.schedulingPause?.reason;
  return statusOutput || isPublic || message === undefined ? message : WITHHELD;
}
