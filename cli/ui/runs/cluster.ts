import { kinds } from '../../../controller/kubernetes/objects.ts';
import type { ClusterRuns } from '../../runs/cluster.ts';
import { shownOfStatus } from '../../runs/shown.ts';
import { OpenRuns } from './open-runs.ts';
import { rowOf } from './source.ts';
import type { RunSource } from './source.ts';

/** A namespace's Workflows. The list is made of their statuses, and reads no log. */
export function clusterSource(cluster: ClusterRuns, signal: AbortSignal): RunSource {
  const opened = new OpenRuns(cluster, signal);
  return {
    async list() {
      const { items } = await cluster.explained(cluster.objects(kinds.workflows).list({}, signal));
      const runs = items.map(({ metadata, status }) =>
        rowOf(metadata.name, shownOfStatus(status ?? { phase: 'Pending' }), Date.parse(metadata.creationTimestamp)),
      );
      return { runs: runs.sort((a, b) => b.createdAt - a.createdAt), warnings: [] };
    },
    open: (name) => opened.open(name),
    give: async (run, order) => (await run.send(order, signal)).refusal,
    settled: () => Promise.resolve(),
  };
}
