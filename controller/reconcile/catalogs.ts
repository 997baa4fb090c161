import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { CATALOG_LABEL, partsListedBy, readConfigMaps } from '../../core/catalog/config-maps.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { formatProblem, isError } from '../../core/input/problem.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { ConfigMapObject } from '../kubernetes/objects.ts';
import type { Events } from './events.ts';

export type Found = { catalog: Catalog } | { missing: Cause };

/** A layer may hold 32 MiB, so few are kept. */
const LAYERS_KEPT = 4;

/** Fetches ConfigMaps by name, leaving out those that are absent. */
export async function fetchAll(
  configMaps: Collection<ConfigMapObject>,
  names: Iterable<string>,
  signal: AbortSignal,
): Promise<Map<string, ConfigMapObject>> {
  const found = await pLimit(8).map([...names], (name) => configMaps.get(name, signal));
  return new Map(found.flatMap((configMap) => (configMap ? [[configMap.metadata.name, configMap]] : [])));
}

/** Finds a catalog as the API server has it now, and never in a watch's copy, so that an edit reaches the next run. */
export class Catalogs {
  readonly #api: Api;
  readonly #globalNamespace: string;
  readonly #events: Events;
  readonly #signal: AbortSignal;
  /** By the versions of their ConfigMaps, the least recently used first. */
  readonly #layers = new Map<string, Promise<Found>>();

  constructor(api: Api, globalNamespace: string, events: Events, signal: AbortSignal) {
    this.#api = api;
    this.#globalNamespace = globalNamespace;
    this.#events = events;
    this.#signal = signal;
  }

  /** With the catalog `candidate` laid over it, if one is named. */
  async find(namespace: string, name: string, candidate?: string): Promise<Found> {
    const base = await this.#named(namespace, name);
    if ('missing' in base || candidate === undefined) return base;
    const over = await this.#named(namespace, candidate);
    return 'missing' in over ? over : { catalog: mergeCatalogs([base.catalog, over.catalog]) };
  }

  async #named(namespace: string, name: string): Promise<Found> {
    const namespaces = [...new Set([this.#globalNamespace, namespace])];
    const layers: Catalog[] = [];
    for (const layer of await Promise.all(namespaces.map((each) => this.#layer(each, name)))) {
      if (layer && 'missing' in layer) return layer;
      if (layer) layers.push(layer.catalog);
    }
    if (layers.length > 0) return { catalog: mergeCatalogs(layers) };
    const message = `no ConfigMap in ${namespaces.join(' or ')} is labelled ${CATALOG_LABEL}=${name}. Make one with "skillwave catalog push DIR --name ${name} -n ${namespace}".`;
    return { missing: { reason: 'CatalogMissing', message } };
  }

  async #layer(namespace: string, name: string): Promise<Found | undefined> {
    const configMaps = new Collection(this.#api, kinds.configMaps, namespace);
    const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, this.#signal);
    if (items.length === 0) return undefined;
    const key = items.map(({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`).join();
    const reading = this.#layers.get(key) ?? this.#read(configMaps, items);
    this.#layers.delete(key);
    this.#layers.set(key, reading);
    for (const old of [...this.#layers.keys()].slice(0, -LAYERS_KEPT)) this.#layers.delete(old);
    let found: Found | undefined;
    try {
      return (found = await reading);
    } finally {
      if (!found || 'missing' in found) this.#layers.delete(key);
    }
  }

  async #read(configMaps: Collection<ConfigMapObject>, labelled: ConfigMapObject[]): Promise<Found> {
    const parts = await fetchAll(configMaps, new Set(labelled.flatMap(partsListedBy)), this.#signal);
    for (const index of labelled) {
      const absent = partsListedBy(index).filter((part) => !parts.has(part));
      if (absent.length === 0) continue;
      const { namespace, name } = index.metadata;
      const message = `ConfigMap ${namespace}/${name} lists ${absent.length} parts that are not there, such as ${absent[0]}. Apply or push the whole catalog.`;
      return { missing: { reason: 'CatalogIncomplete', message } };
    }
    const catalog = readConfigMaps(labelled, parts);
    for (const configMap of labelled) this.#tellProblem(configMap, catalog);
    return { catalog };
  }

  #tellProblem(configMap: ConfigMapObject, { problems }: Catalog): void {
    const own = `ConfigMap ${configMap.metadata.namespace}/${configMap.metadata.name}/`;
    const message = problems
      .filter((problem) => isError(problem) && `${problem.path}/`.startsWith(own))
      .map(formatProblem)
      .join('\n');
    if (message) this.#events.post(kinds.configMaps, configMap, { type: 'Warning', reason: 'InvalidCatalog', message });
  }
}
