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

export async function openRunReader(name: string, options: LocationOptions, io: Io): Promise<RunReader> {
  const { RunReader } = await import('../../client/runs/reader.ts');
  const runs = await openRuns(options, io);
  return RunReader.open(await runs.find(name), io.signal);
}

/** Sends no request yet. `namespace` applies without `-n`. Throws an `InputError` if no cluster is configured. */
export async function connectCluster(options: ClusterOptions, io: Io, namespace?: string): Promise<ClusterRuns> {
  const { ClusterRuns } = await import('../../client/cluster/runs.ts');
  const { CatalogSnapshots } = await import('../../controller/catalog/snapshots.ts');
  const { createKubernetesStore } = await import('../../controller/storage/kubernetes-store.ts');
  const storage: ClusterStorage = {
    openStore: createKubernetesStore,
    openCatalogs: (api, namespace, signal) => ({
      open: (pin, parts) => new CatalogSnapshots(api, signal).open(namespace, pin, parts),
    }),
  };
  return new ClusterRuns(options, storage, io, namespace);
}

/** Loads the Kubernetes client ahead of `connectCluster`. */
export async function preloadClusterClient(): Promise<void> {
  await import('../../client/cluster/runs.ts');
  await import('../../controller/catalog/snapshots.ts');
  await import('../../controller/storage/kubernetes-store.ts');
}
