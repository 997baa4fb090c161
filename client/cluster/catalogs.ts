// Reads and writes the catalogs that a cluster stores as ConfigMaps: an index that lists content-addressed parts.
import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import {
  CATALOG_LABEL,
  listPartConfigMaps,
  packCatalog,
  PART_LABEL,
  readConfigMaps,
  SHIPPED_ANNOTATION,
  type ConfigMap,
} from '../../core/catalog/pack/config-maps.ts';
import { warningAt, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { ignoreForbidden, type KubeClient } from '../../kube/client.ts';
import { builtinKinds, type ConfigMapObject } from '../../kube/objects.ts';
import { getAllByName, ResourceClient } from '../../kube/resource-client.ts';
import type { ClusterRuns } from './runs.ts';

/** The built-in Kubernetes role that can write ConfigMaps. None of Skillwave's roles can. */
const WRITER_ROLE = 'edit';
const WRITE_CONCURRENCY = 8;

export interface ClusterCatalogOptions {
  catalogName?: string;
  /** The namespace of the Helm release, which has the global layer. */
  releaseNamespace?: string;
}

type ConfigMaps = ResourceClient<ConfigMapObject>;

interface NamedLayer {
  name: string;
  catalog: Catalog;
}

/** Reads a catalog's layers, the release's first. `problems` has a warning for each unreadable namespace. */
export async function readClusterCatalog(
  cluster: ClusterRuns,
  { catalogName = 'default', releaseNamespace }: ClusterCatalogOptions,
  signal: AbortSignal,
): Promise<{ layers: NamedLayer[]; problems: Diagnostic[] }> {
  const layers: NamedLayer[] = [];
  const problems: Diagnostic[] = [];
  const warn = (path: string, message: string): number => problems.push(warningAt({ path }, message));
  const release = releaseNamespace ?? (await ignoreForbidden(findReleaseNamespace(cluster.api, signal)));
  if (release === undefined)
    warn('the global layer', "is not shown: its namespace is not known. Name Skillwave's with --release-namespace.");
  for (const namespace of new Set([release ?? cluster.namespace, cluster.namespace])) {
    const configMaps = new ResourceClient(cluster.api, builtinKinds.configMaps, namespace);
    const found = await ignoreForbidden(readLayers(configMaps, catalogName, signal));
    if (found) layers.push(...found);
    else warn(`namespace ${namespace}`, 'is not shown. Ask for the right to get and list its ConfigMaps.');
  }
  return { layers, problems };
}

const isShipped = ({ metadata }: ConfigMapObject): boolean => metadata.annotations?.[SHIPPED_ANNOTATION] === 'true';

/** Returns the namespace that has a shipped catalog, if there is exactly one. */
async function findReleaseNamespace(api: KubeClient, signal: AbortSignal): Promise<string | undefined> {
  const allNamespaces = new ResourceClient(api, builtinKinds.configMaps);
  const { items } = await allNamespaces.list({ labelSelector: CATALOG_LABEL, metadataOnly: true }, signal);
  const [only, other] = new Set(items.filter(isShipped).map(({ metadata }) => metadata.namespace));
  return other === undefined ? only : undefined;
}

async function readLayers(configMaps: ConfigMaps, name: string, signal: AbortSignal): Promise<NamedLayer[]> {
  const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, signal);
  const parts = await getAllByName(configMaps, new Set(items.flatMap(listPartConfigMaps)), signal);
  const groups = [
    { name: 'shipped', maps: items.filter(isShipped) },
    { name: `namespace ${items[0]?.metadata.namespace}`, maps: items.filter((each) => !isShipped(each)) },
  ];
  return groups.flatMap(({ name, maps }) => (maps.length > 0 ? { name, catalog: readConfigMaps(maps, parts) } : []));
}

/** Writes a packed catalog, whose last ConfigMap is its index. Returns the number of parts that were new. */
export async function pushCatalog(
  cluster: ClusterRuns,
  name: string,
  packed: ConfigMap[],
  signal: AbortSignal,
): Promise<number> {
  cluster.announce();
  const writing = writeCatalog(cluster.objects(builtinKinds.configMaps), packed, signal);
  const added = await cluster.explainErrors(writing, WRITER_ROLE);
  if (added !== undefined) return added;
  const fix = 'Push again to replace it.';
  throw new Error(`someone else pushed catalog "${name}" at the same time, and their version was kept. ${fix}`);
}

/** Writing the index commits the push. Returns the number of new parts, or undefined if another push won. */
async function writeCatalog(maps: ConfigMaps, packed: ConfigMap[], signal: AbortSignal): Promise<number | undefined> {
  const [index, parts] = [packed.at(-1) as ConfigMap, packed.slice(0, -1)];
  // Read the index first. A concurrent push that deletes a part also changes the index, so this push then fails.
  const old = await maps.get(index.metadata.name, signal);
  const { items } = await maps.list({ labelSelector: `${PART_LABEL}=catalog`, metadataOnly: true }, signal);
  const present = new Set(items.map(({ metadata }) => metadata.name));
  const missing = parts.filter(({ metadata }) => !present.has(metadata.name));
  await pLimit(WRITE_CONCURRENCY).map(missing, (part) => maps.create(part, signal));

  const metadata = { ...old?.metadata, labels: { ...old?.metadata.labels, ...index.metadata.labels } };
  const writing = old ? maps.replace(index.metadata.name, { ...index, metadata }, signal) : maps.create(index, signal);
  if (!(await writing)) return undefined;

  const indexes = await maps.list({ labelSelector: CATALOG_LABEL }, signal);
  const listed = new Set(indexes.items.flatMap(listPartConfigMaps));
  const unused = (old ? listPartConfigMaps(old) : []).filter((part) => !listed.has(part));
  await pLimit(WRITE_CONCURRENCY).map(unused, (part) => maps.delete(part, signal));
  return missing.length;
}

/** A temporary catalog, which stays in the cluster until one rerun has pinned it. */
export class CandidateCatalog {
  readonly name = `candidate-${randomBytes(5).toString('hex')}`;
  readonly #cluster: ClusterRuns;
  /** The ConfigMaps that this created, the index last. */
  readonly #created: string[] = [];

  constructor(cluster: ClusterRuns) {
    this.#cluster = cluster;
  }

  async push(catalog: Catalog, signal: AbortSignal): Promise<void> {
    const maps = packCatalog(catalog, { name: this.name });
    this.#cluster.announce();
    const create = async (map: ConfigMap): Promise<void> => {
      if (await this.#cluster.objects(builtinKinds.configMaps).create(map, signal))
        this.#created.push(map.metadata.name);
    };
    for (const group of [maps.slice(0, -1), maps.slice(-1)])
      await this.#cluster.explainErrors(pLimit(WRITE_CONCURRENCY).map(group, create), WRITER_ROLE);
  }

  /** Keeps parts that another catalog now lists, as they are shared by content. This also runs after Ctrl-C. */
  async remove(): Promise<void> {
    const { signal } = new AbortController();
    const configMaps = this.#cluster.objects(builtinKinds.configMaps);
    if (this.#created.length === 0) return;
    const labelSelector = `${CATALOG_LABEL},${CATALOG_LABEL}!=${this.name}`;
    const { items } = await configMaps.list({ labelSelector }, signal);
    const listed = new Set(items.flatMap(listPartConfigMaps));
    const unused = this.#created.splice(0).filter((name) => !listed.has(name));
    await pLimit(WRITE_CONCURRENCY).map(unused.toReversed(), (name) => configMaps.delete(name, signal));
  }
}
