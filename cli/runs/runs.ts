import type { PinnedCatalogs } from '../../controller/driver/open.ts';
import type { WorkflowStatus } from '../../controller/kubernetes/resources.ts';
import type { Store } from '../../controller/store/store.ts';
import { InputError } from '../../core/input/problem.ts';
import type { Command, CommandAction } from '../../core/run/entry.ts';
import type { Cause } from '../../core/run/report.ts';
import { printBudget } from '../../core/run/spending.ts';
import type { RunPhase } from '../../core/run/summary.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../text.ts';

export interface ClusterOptions {
  namespace?: string;
  context?: string;
  kubeconfig?: string;
}

export interface WhereOptions extends ClusterOptions {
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
export type Order = Omit<Command, 'id' | 'by'>;

export const DONE: Record<CommandAction, string> = {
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
  const done = action === 'Feedback' ? `${undo ? 'cleared of' : 'given'} the feedback "${event}"` : DONE[action];
  const as = action !== 'Feedback' && event && ` as ${event}`;
  return [done, as, by && ` by ${by}`, budget && ` with the budget ${printBudget(budget)}`, note && `: ${note}`]
    .filter(Boolean)
    .join('');
}

export function refused({ name }: StoredRun, { action, step }: Order, why: string): InputError {
  const what = step === undefined ? `can't be ${DONE[action]}` : `nothing was ${DONE[action]}`;
  return InputError.at(`run ${name}`, `${what}: ${oneLine(why).replace(/(?<![.?])$/, '.')}`);
}

export interface Delivery {
  /** Why the order had no effect. */
  refusal?: string;
  /** The process that carries a local run. Without one, the run stands still until something carries it. */
  carrier?: number;
}

/** A store's answer to someone who may see a run, but not its log. */
export class LogForbidden extends Error {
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
  standstill(): Promise<(Cause & { final: boolean }) | undefined>;
  /** What a Workflow said of itself when `standstill` last looked. */
  status?(): WorkflowStatus | undefined;
  /** Resolves once the order is committed or refused. It prints nothing, and carries no run. */
  send(order: Order, signal: AbortSignal): Promise<Delivery>;
}

/** Where runs are kept: a namespace, or this machine. */
export interface Runs {
  list(): Promise<ListedRun[]>;
  /** Throws an `InputError` where there is no such run. */
  find(name: string): Promise<StoredRun>;
}

/** All that reading and steering runs needs of the world. A warning goes to `stderr`. A credential plugin may prompt there. */
export type Surroundings = Pick<Terminal, 'env' | 'signal' | 'stderr' | 'keyboard'>;

/** The Kubernetes client is loaded only for a cluster. */
export async function runsAt(options: WhereOptions, terminal: Surroundings): Promise<Runs> {
  if (options.local) return new (await import('./local.ts')).LocalRuns(terminal);
  return (await import('./cluster.ts')).ClusterRuns.connect(options, terminal);
}
