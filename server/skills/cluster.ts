import type { ClusterRuns } from '../../client/cluster/runs.ts';
import {
  CATALOG_LABEL,
  listPartConfigMaps,
  readConfigMaps,
  SHIPPED_ANNOTATION,
} from '../../core/catalog/pack/config-maps.ts';
import { warningAt } from '../../core/parse/diagnostics.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import { builtinKinds, type ConfigMapObject } from '../../kube/objects.ts';
import { getAllByName, ResourceClient } from '../../kube/resource-client.ts';
import type { LayerStack, SkillLayer, SkillSource } from './source.ts';

interface CatalogSelector {
  catalogName?: string;
  releaseNamespace?: string;
}

/**
 * A cluster's catalog: the release namespace's layers, with those of the runs' namespace on top. An unreadable layer
 * gives a warning.
 */
export function createClusterSkillSource(
  cluster: ClusterRuns,
  selector: CatalogSelector,
  signal: AbortSignal,
): SkillSource {
  const { catalogName = 'default' } = selector;
  const configMaps = cluster.objects(builtinKinds.configMaps);
  return {
    readOnly: 'A cluster\'s catalog is read-only here. Edit its folder, and apply it with "skillwave catalog push".',
    async load() {
      const stack: LayerStack = { layers: [], problems: [] };
      const warn = (path: string, message: string): number => stack.problems.push(warningAt({ path }, message));
      const release = selector.releaseNamespace ?? (await unlessDenied(findReleaseNamespace(configMaps, signal)));
      if (release === undefined)
        warn(
          'the global layer',
          "is not shown: its namespace is not known. Name Skillwave's with --release-namespace.",
        );
      for (const namespace of new Set([release ?? cluster.namespace, cluster.namespace])) {
        const layers = await unlessDenied(readLayers(configMaps.inNamespace(namespace), catalogName, signal));
        if (layers) stack.layers.push(...layers);
        else warn(`namespace ${namespace}`, 'is not shown. Ask for the right to get and list its ConfigMaps.');
      }
      return stack;
    },
  };
}

function unlessDenied<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (hasHttpStatus(error, 403) ? undefined : Promise.reject(error)));
}

const isShipped = ({ metadata }: ConfigMapObject): boolean => metadata.annotations?.[SHIPPED_ANNOTATION] === 'true';

/** Finds the one namespace that holds a shipped catalog. */
async function findReleaseNamespace(
  { api }: ResourceClient<ConfigMapObject>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const everywhere = new ResourceClient(api, builtinKinds.configMaps);
  const { items } = await everywhere.list({ labelSelector: CATALOG_LABEL, metadataOnly: true }, signal);
  const [only, other] = new Set(items.filter(isShipped).map(({ metadata }) => metadata.namespace));
  return other === undefined ? only : undefined;
}

async function readLayers(
  configMaps: ResourceClient<ConfigMapObject>,
  name: string,
  signal: AbortSignal,
): Promise<SkillLayer[]> {
  const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, signal);
  const parts = await getAllByName(configMaps, new Set(items.flatMap(listPartConfigMaps)), signal);
  const groups = [
    { name: 'shipped', maps: items.filter(isShipped) },
    { name: `namespace ${items[0]?.metadata.namespace}`, maps: items.filter((each) => !isShipped(each)) },
  ];
  return groups.flatMap(({ name, maps }) => (maps.length > 0 ? { name, catalog: readConfigMaps(maps, parts) } : []));
}
