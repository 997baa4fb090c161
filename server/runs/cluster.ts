import type { ClusterRuns } from '../../client/cluster/runs.ts';
import { buildRunViewFromStatus } from '../../client/runs/reader.ts';
import { customKinds } from '../../core/api/crds/kinds.ts';
import { buildRunRow, LiveRunCache, type RunSource } from './source.ts';

/** The Workflows of a namespace. Listing uses only their statuses, and reads no log. */
export function createClusterRunSource(cluster: ClusterRuns, signal: AbortSignal): RunSource {
  const cache = new LiveRunCache(cluster, signal);
  return {
    async list() {
      const { items } = await cluster.explainErrors(cluster.objects(customKinds.workflows).list({}, signal));
      const runs = items.map(({ metadata, status }) =>
        buildRunRow(
          metadata.name,
          buildRunViewFromStatus(status ?? { phase: 'Pending' }),
          Date.parse(metadata.creationTimestamp),
        ),
      );
      return { runs: runs.sort((a, b) => b.createdAt - a.createdAt), warnings: [] };
    },
    open: (name) => cache.open(name),
    send: async (run, order) => (await run.send(order, signal)).refusal,
    settled: () => Promise.resolve(),
  };
}
