import { hasStatus } from '../../../controller/kubernetes/api.ts';
import { Collection } from '../../../controller/kubernetes/collection.ts';
import { kinds } from '../../../controller/kubernetes/objects.ts';
import type { ConfigMapObject } from '../../../controller/kubernetes/objects.ts';
import { fetchAll } from '../../../controller/reconcile/catalogs.ts';
import { CATALOG_LABEL, partsListedBy, readConfigMaps, SHIPPED_ANNOTATION } from '../../../core/catalog/config-maps.ts';
import { warningAt } from '../../../core/input/problem.ts';
import type { ClusterRuns } from '../../runs/cluster.ts';
import type { Layer, SkillSource, Stack } from './layer.ts';

interface Choice {
  catalogName?: string;
  releaseNamespace?: string;
}

/** A cluster's catalog: the release's namespace, and the runs' own over it. A layer that the user may not read is named. */
export function clusterSkills(cluster: ClusterRuns, choice: Choice, signal: AbortSignal): SkillSource {
  const { catalogName = 'default' } = choice;
  const configMaps = cluster.objects(kinds.configMaps);
  return {
    readOnly: 'A cluster\'s catalog is read-only here. Edit its folder, and apply it with "skillwave catalog push".',
    async load() {
      const stack: Stack = { layers: [], problems: [] };
      const warn = (path: string, message: string): number => stack.problems.push(warningAt({ path }, message));
      const release = choice.releaseNamespace ?? (await unlessDenied(findRelease(configMaps, signal)));
      if (release === undefined)
        warn(
          'the global layer',
          "is not shown: its namespace is not known. Name Skillwave's with --release-namespace.",
        );
      for (const namespace of new Set([release ?? cluster.namespace, cluster.namespace])) {
        const layers = await unlessDenied(layersIn(configMaps.in(namespace), catalogName, signal));
        if (layers) stack.layers.push(...layers);
        else warn(`namespace ${namespace}`, 'is not shown. Ask for the right to get and list its ConfigMaps.');
      }
      return stack;
    },
  };
}

function unlessDenied<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)));
}

const isShipped = ({ metadata }: ConfigMapObject): boolean => metadata.annotations?.[SHIPPED_ANNOTATION] === 'true';

/** The one namespace that holds a shipped catalog. */
async function findRelease({ api }: Collection<ConfigMapObject>, signal: AbortSignal): Promise<string | undefined> {
  const everywhere = new Collection(api, kinds.configMaps);
  const { items } = await everywhere.list({ labelSelector: CATALOG_LABEL, metadataOnly: true }, signal);
  const [only, other] = new Set(items.filter(isShipped).map(({ metadata }) => metadata.namespace));
  return other === undefined ? only : undefined;
}

async function layersIn(configMaps: Collection<ConfigMapObject>, name: string, signal: AbortSignal): Promise<Layer[]> {
  const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, signal);
  const parts = await fetchAll(configMaps, new Set(items.flatMap(partsListedBy)), signal);
  const groups = [
    { name: 'shipped', maps: items.filter(isShipped) },
    { name: `namespace ${items[0]?.metadata.namespace}`, maps: items.filter((each) => !isShipped(each)) },
  ];
  return groups.flatMap(({ name, maps }) => (maps.length > 0 ? { name, catalog: readConfigMaps(maps, parts) } : []));
}
