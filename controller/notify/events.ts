import type { Reason } from '../../core/api/reasons.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { CommandAction, EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Run } from '../../core/run/run.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import { formatCount, truncateBytes } from '../../core/text.ts';
import type { ControllerContext } from '../../kube/client.ts';
import { builtinKinds, type KubeObject, type ResourceKind } from '../../kube/objects.ts';
import { ResourceClient } from '../../kube/resource-client.ts';

export interface KubeEvent extends Cause {
  type: 'Normal' | 'Warning';
}

/** Events are best effort, so any beyond this many in flight are dropped. */
const MAX_IN_FLIGHT = 64;

/** Posts Kubernetes Events in the background. */
export class EventRecorder {
  readonly #context: ControllerContext;
  #inFlight = 0;

  constructor(context: ControllerContext) {
    this.#context = context;
  }

  post({ apiVersion, kind }: ResourceKind<KubeObject>, { metadata }: KubeObject, details: KubeEvent): void {
    if (this.#inFlight >= MAX_IN_FLIGHT) return;
    const { api, clock, signal, logger } = this.#context;
    const { namespace, name, uid } = metadata;
    const now = new Date(clock.now()).toISOString();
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
    void new ResourceClient(api, builtinKinds.events, namespace)
      .create(event, signal)
      .catch((error: unknown) => logger.warn({ error: getErrorMessage(error) }, "can't post an Event"))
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

/** Returns the run event's Kubernetes Event, if any. Every message that may quote a model goes through `redact`. */
export function toKubeEvent(event: RunEvent, redact = ({ message }: Cause): string => message): KubeEvent | undefined {
  const warning = (where: string, cause: Cause): KubeEvent => ({
    type: 'Warning',
    reason: cause.reason,
    message: `${where}: ${redact(cause)}`,
  });
  switch (event.kind) {
    case 'Started':
      return normal('Started', `started with ${formatCount(event.steps.length, 'step')}`);
    case 'Expanded':
      return normal('Expanded', `added ${formatCount(event.steps.length, 'step')}`);
    case 'FannedOut':
      return normal('FannedOut', `step "${event.step}" has ${formatCount(event.items.length, 'item')}`);
    case 'LeaderChanged':
      return normal('TookOver', 'a controller resumed the run from its log');
    case 'SchedulingPaused':
      return event.cause ? { type: 'Warning', ...event.cause } : normal('Released', 'steps start again');
    case 'StartBlocked':
      return event.cause && warning(`step "${event.step}"`, event.cause);
    case 'AttemptUpdated':
      return event.problem ? warning(`step "${event.step}" is ${event.problem.health}`, event.problem) : undefined;
    case 'StepSuspended':
      return event.reason === 'Suspended' ? undefined : warning(`step "${event.step}" waits`, event);
    case 'Succeeded':
      return event.concern && warning(`step "${event.step}" succeeded with a concern`, event.concern);
    case 'Failed':
      return warning(`step "${event.step}", attempt ${event.attempt}`, event.failure);
    case 'CommandReceived':
      return commandToKubeEvent(event);
    case 'Finished':
      return { ...normal(event.phase, redact(event.cause)), ...(event.phase === 'Failed' && { type: 'Warning' }) };
    default:
      return undefined;
  }
}

function commandToKubeEvent(event: EventOfKind<'CommandReceived'>): KubeEvent | undefined {
  const { action, refusal, step, by, budget, event: feedback, undo } = event;
  if (event.reason) return { type: 'Warning', reason: event.reason, message: `the run was suspended: ${event.note}` };
  const reason = refusal === undefined ? COMMAND_REASONS[action] : undefined;
  if (!reason) return undefined;
  const how = `${by ? ` by ${by}` : ''}${budget ? `, with the budget ${formatBudgetFlag(budget)}` : ''}`;
  if (action === 'Feedback')
    return normal(reason, `${feedback} on step "${step}" was ${undo ? 'undone' : 'recorded'}${how}`);
  return normal(reason, `${step === undefined ? 'the run' : `step "${step}"`} was ${reason.toLowerCase()}${how}`);
}

/** Reasons whose messages never quote a model, script or tool. Any other reason, including a new one, is assumed to. */
const PUBLIC_REASONS_BY_TOPIC: Record<string, Reason[]> = {
  outcomes: ['Succeeded', 'Cancelled', 'Suspended', 'Superseded', 'NotStarted', 'Rejected'],
  dependencies: ['DependenciesSkipped', 'DependencyRejected'],
  requirements: ['ClarificationDebt', 'ScopeUnconfirmed'],
  limits: ['QuotaExceeded', 'BudgetSpent', 'TooManySteps', 'RunStorageExceeded', 'StorageCeiling'],
  timeouts: ['DeadlineExceeded', 'Timeout', 'StartTimeout'],
  admission: ['JobInvalid', 'JobRefused', 'PodRefused', 'UnknownProfile'],
  podStart: ['ImagePullBackOff', 'InvalidImageName', 'CreateContainerConfigError', 'Unschedulable', 'FailedMount'],
  podLoss: ['OOMKilled', 'Evicted', 'Preempted', 'PodDeleted', 'WorkerLost'],
};
const PUBLIC_REASONS = new Set<Reason | undefined>(Object.values(PUBLIC_REASONS_BY_TOPIC).flat());

const WITHHELD = 'statusOutput is off, so only "skillwave get" shows the details';

/** The message for readers without access to the run's records. With `statusOutput` off, it has no model output. */
export function toPublicMessage(run: Run, cause: Partial<Cause>, statusOutput: boolean): string | undefined {
  const { reason, message } = cause;
  const isPublic = !run.started || PUBLIC_REASONS.has(reason) || reason === run.schedulingPause?.reason;
  return statusOutput || isPublic || message === undefined ? message : WITHHELD;
}
