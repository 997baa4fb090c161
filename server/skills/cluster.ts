import { readClusterCatalog, type ClusterCatalogOptions } from '../../client/cluster/catalogs.ts';
import type { ClusterRuns } from '../../client/cluster/runs.ts';
import type { SkillSource } from './source.ts';

export function createClusterSkillSource(
  cluster: ClusterRuns,
  options: ClusterCatalogOptions,
  signal: AbortSignal,
): SkillSource {
  return {
    readOnly: 'A cluster\'s catalog is read-only here. Edit its folder, and apply it with "skillwave catalog push".',
    load: () => readClusterCatalog(cluster, options, signal),
  };
}
