// Opens runs for a command. This module is loaded at every start, so it imports client code only on demand.
import type { ClusterRuns, ClusterStorage } from '../../client/cluster/runs.ts';
import type { Io } from '../../client/io.ts';
import type { RunReader } from '../../client/runs/reader.ts';
import type { ClusterOptions, LocationOptions, RunRepository } from '../../client/runs/stored-run.ts';

/** Opens the local runs or a namespace's. The Kubernetes client is loaded only for the latter. */
export async function openRuns(options: LocationOptions, io: Io): Promise<RunRepository> {
  if (!options.local) return connectCluster(options, io);
  const { LocalRuns } = await import('../../client/local/runs.ts');
  return new LocalRuns(io);
}

/** Finds a run, and reads its log. */
export async function openRunReader(name: string, options: LocationOptions, io: Io): Promise<RunReader> {
  const { RunReader } = await import('../../client/runs/reader.ts');
  const runs = await openRuns(options, io);
  return RunReader.open(await runs.find(name), io.signal);
}

/** Reads the kubeconfig, but sends no request yet. Throws an `InputError` if it names no cluster. */
export async function connectCluster(
  options: ClusterOptions,
  io: Io,
  fallbackNamespace?: string,
): Promise<ClusterRuns> {
  const [{ ClusterRuns }, { createKubernetesStore }, { CatalogSnapshots }] = await loadClusterClient();
  const storage: ClusterStorage = {
    openStore: createKubernetesStore,
    openCatalogs: (api, namespace, signal) => ({
      open: (pin, parts) => new CatalogSnapshots(api, signal).open(namespace, pin, parts),
    }),
  };
  return new ClusterRuns(options, storage, io, fallbackNamespace);
}

export function loadClusterClient(): Promise<
  [
    typeof import('../../client/cluster/runs.ts'),
    typeof import('../../controller/storage/kubernetes-store.ts'),
    typeof import('../../controller/catalog/snapshots.ts'),
  ]
> {
  return Promise.all([
    import('../../client/cluster/runs.ts'),
    import('../../controller/storage/kubernetes-store.ts'),
    import('../../controller/catalog/snapshots.ts'),
  ]);
}
