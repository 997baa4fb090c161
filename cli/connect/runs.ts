import type { Io } from '../../client/io.ts';
import type { LocationOptions, RunRepository } from '../../client/runs/stored-run.ts';

/** The Kubernetes client is loaded only for a cluster. */
export async function openRuns(options: LocationOptions, terminal: Io): Promise<RunRepository> {
  if (options.local) return new (await import('../../client/local/runs.ts')).LocalRuns(terminal);
  return (await import('../../client/cluster/runs.ts')).ClusterRuns.connect(options, terminal);
}
