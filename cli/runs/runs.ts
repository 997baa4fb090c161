import type { Store } from '../../controller/store/store.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunPhase } from '../../core/run/summary.ts';
import type { Terminal } from '../terminal.ts';

export interface ClusterOptions {
  namespace?: string;
  context?: string;
}

export interface WhereOptions extends ClusterOptions {
  local?: boolean;
}

export interface ListedRun {
  name: string;
  phase: RunPhase;
  /** Why it does not move, though it has not ended. */
  standstill?: string;
  progress: string;
  createdAt: number;
}

export interface StoredRun {
  name: string;
  store: Store;
  /** The flags that find this run again, for hints. */
  flags: string;
  /** Why an unfinished run does not move, where its log can't say. It throws if the run is gone. */
  standstill(): Promise<(Cause & { final: boolean }) | undefined>;
}

/** Where runs are kept: a namespace, or this machine. */
export interface Runs {
  list(): Promise<ListedRun[]>;
  /** Throws an `InputError` where there is no such run. */
  find(name: string): Promise<StoredRun>;
}

/** The Kubernetes client is loaded only for a cluster. */
export async function runsAt(options: WhereOptions, terminal: Terminal): Promise<Runs> {
  if (options.local) return new (await import('./local.ts')).LocalRuns(terminal);
  return (await import('./cluster.ts')).ClusterRuns.connect(options, terminal);
}
