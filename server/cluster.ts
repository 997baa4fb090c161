// The server's sources for a cluster. They are loaded lazily, so that a local server never loads the Kubernetes client.
import { readClusterCatalog, type ClusterCatalogOptions } from '../client/cluster/catalogs.ts';
import type { ClusterRuns } from '../client/cluster/runs.ts';
import type { Io } from '../client/io.ts';
import { buildRunViewFromStatus } from '../client/runs/reader.ts';
import { customKinds } from '../core/api/crds/kinds.ts';
import { buildRunRow, LiveRunCache, type RunSource } from './runs/source.ts';
import type { SkillSource } from './skills/source.ts';

/** The Workflows of a namespace. Listing uses only their statuses, and reads no log. */
export function createClusterRunSource(cluster: ClusterRuns, signal: AbortSignal): RunSource {
  const cache = new LiveRunCache(cluster, signal);
  return {
    async list() {
      const { items } = await cluster.explainErrors(cluster.objects(customKinds.workflows).list({}, signal));
      const runs = items.map(({ metadata: { name, creationTimestamp }, status }) =>
        buildRunRow(name, buildRunViewFromStatus(status ?? { phase: 'Pending' }), Date.parse(creationTimestamp)),
      );
      return { runs: runs.sort((a, b) => b.createdAt - a.createdAt), warnings: [] };
    },
    open: (name) => cache.open(name),
    send: async (run, command) => (await run.send(command, signal)).refusal,
    settled: () => Promise.resolve(),
  };
}

export function createClusterSkillSource(cluster: ClusterRuns, options: ClusterCatalogOptions, io: Io): SkillSource {
  return {
    readOnly: 'A cluster\'s catalog is read-only here. Edit its folder, and apply it with "skillwave catalog push".',
    load: () => readClusterCatalog(cluster, options, io.signal),
  };
}
