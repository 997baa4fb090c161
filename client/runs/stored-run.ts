import type { WorkflowStatus } from '../../core/api/crds/schemas.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Command, CommandAction } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';
import { formatBudgetFlag } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';
import type { PinnedCatalogs, Store } from '../../engine/store.ts';
import { sanitizeLine } from '../text.ts';

export interface ClusterOptions {
  namespace?: string;
  context?: string;
  kubeconfig?: string;
}

export interface LocationOptions extends ClusterOptions {
  local?: boolean;
}

export interface ListedRun {
  name: string;
  phase: RunPhase;
  /** Why it waits, or has failed. */
  reason?: string;
  message?: string;
  /** Nothing moves until a person acts. */
  waits: boolean;
  progress: string;
  createdAt: number;
}

/** What a person asks of a run. Whoever sends it adds who they are. */
export type CommandRequest = Omit<Command, 'id' | 'by'>;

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

/** A command that took effect, in the words that follow "the run was" or "the step was". */
export function describeCommand({ action, by, note, budget, event, undo }: Omit<Command, 'id'>): string {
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
  /** Why the order had no effect. */
  refusal?: string;
  /** The process that carries a local run. Without one, the run stands still until something carries it. */
  ownerPid?: number;
}

/** A store's answer to someone who may see a run, but not its log. */
export class LogForbiddenError extends Error {
  override readonly name = 'LogForbidden';
}

export interface StoredRun {
  name: string;
  /** In a cluster, where a later Workflow may have the same name. */
  uid?: string;
  store: Store;
  /** In a cluster, this takes the right to get the namespace's ConfigMaps. */
  catalogs: Pick<PinnedCatalogs, 'open'>;
  /** The flags that find this run again, for hints. */
  flags: readonly string[];
  /** Why an unfinished run does not move, where its log can't say. It throws if the run is gone. */
  findStopCause(): Promise<(Cause & { final: boolean }) | undefined>;
  /** What a Workflow said of itself when `standstill` last looked. */
  status?(): WorkflowStatus | undefined;
  /** Resolves once the order is committed or refused. It prints nothing, and carries no run. */
  send(order: CommandRequest, signal: AbortSignal): Promise<CommandResult>;
}

/** Where runs are kept: a namespace, or this machine. */
export interface RunRepository {
  list(): Promise<ListedRun[]>;
  /** Throws an `InputError` where there is no such run. */
  find(name: string): Promise<StoredRun>;
}
