import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import type { Reason } from '../../core/api/reasons.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Command, CommandAction } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';
import type { PinnedCatalogs, Store } from '../../engine/store.ts';
import { sanitizeLine } from '../text.ts';

/** Where runs are stored: a namespace, or this machine. */
export interface RunRepository {
  /** Newest first. */
  list(): Promise<ListedRun[]>;
  /** In no particular order. `onUnreadable` is called for each run that is left out. */
  listOrigins(onUnreadable: (run: string, why: string) => void): Promise<RunOrigin[]>;
  /** Throws an `InputError` if there is no such run. */
  find(name: string): Promise<StoredRun>;
}

export interface StoredRun {
  name: string;
  /** Set in a cluster, where a later Workflow may have the same name. */
  uid?: string;
  store: Store;
  /** In a cluster, this needs permission to get the namespace's ConfigMaps. */
  catalogs: Pick<PinnedCatalogs, 'open'>;
  /** The CLI flags that locate this run, for suggested commands. */
  flags: readonly string[];
  /** Why an unfinished run makes no progress, if its log doesn't say. `final` means that waiting won't help. */
  findStopCause(): Promise<(Cause & { final: boolean }) | undefined>;
  /** The Workflow's status as of the last `findStopCause`. */
  status?(): WorkflowStatus | undefined;
  /** Resolves once the command is committed or refused. It does not execute the run. */
  send(request: CommandRequest, signal: AbortSignal): Promise<CommandResult>;
}

export interface ListedRun {
  name: string;
  phase: RunPhase;
  /** Why the run waits or has failed. */
  reason?: Reason;
  message?: string;
  /** The run can't progress until a person acts. */
  waits: boolean;
  progress: string;
  createdAt: number;
}

/** What is known about a run without reading its whole log. */
export interface RunOrigin {
  stored: StoredRun;
  createdAt: number;
  /** The name of its template and, for a local run, of its workflow. */
  madeFrom: string[];
}

export interface ClusterOptions {
  namespace?: string;
  context?: string;
  kubeconfig?: string;
}

export interface LocationOptions extends ClusterOptions {
  local?: boolean;
}

/** `by` defaults to the OS user, or to the kubeconfig's user, the only name that a cluster's admission accepts. */
export type CommandRequest = Omit<Command, 'id'>;

export const ACTION_PAST_TENSE: Record<CommandAction, string> = {
  Cancel: 'cancelled',
  Retry: 'retried',
  Suspend: 'suspended',
  Resume: 'resumed',
  Approve: 'approved',
  Reject: 'rejected',
  Answer: 'answered',
  Feedback: 'recorded',
};

/** Describes an applied command, as the end of a sentence that starts "the run was" or "the step was". */
export function describeCommand({ action, by, note, budget, event, undo }: CommandRequest): string {
  const done =
    action === 'Feedback' ? `${undo ? 'cleared of' : 'given'} the feedback "${event}"` : ACTION_PAST_TENSE[action];
  const as = action !== 'Feedback' && event && ` as ${event}`;
  return [done, as, by && ` by ${by}`, budget && ` with the budget ${formatBudgetFlag(budget)}`, note && `: ${note}`]
    .filter(Boolean)
    .join('');
}

export function commandRefusedError({ name }: StoredRun, { action, step }: CommandRequest, why: string): InputError {
  const what =
    step === undefined ? `can't be ${ACTION_PAST_TENSE[action]}` : `nothing was ${ACTION_PAST_TENSE[action]}`;
  return InputError.at(`run ${name}`, `${what}: ${sanitizeLine(why).replace(/(?<![.?])$/, '.')}`);
}

export interface CommandResult {
  /** Why the command had no effect. */
  refusal?: string;
  /** The process that executes a local run. Without one, the run makes no progress. */
  ownerPid?: number;
}

/** Thrown by a store if the user may see a run but not read its log. */
export class LogForbiddenError extends Error {
  override readonly name = 'LogForbiddenError';
}
