import pLimit from 'p-limit';
import { CATALOG_LABEL, partsListedBy } from '../../core/catalog/config-maps.ts';
import { formatProblem } from '../../core/input/problem.ts';
import type { Problem } from '../../core/input/problem.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { ConfigMapObject } from '../kubernetes/objects.ts';
import type { LayerSource } from '../tasks/catalog-layers.ts';
import type { TaskRunner } from '../tasks/tasks.ts';
import type { Events } from './events.ts';

/** The lowest layer is first. `loaded` resolves once a task has read them, so that each is read once for all runs. */
export type Found = { layers: LayerSource[]; loaded: Promise<unknown> } | { missing: Cause };

interface CatalogsOptions {
  api: Api;
  /** The release's, which holds the global layer. */
  namespace: string;
  events: Events;
  tasks: TaskRunner;
  signal: AbortSignal;
}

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
  readonly #options: CatalogsOptions;
  /** By the versions of their ConfigMaps, the least recently used first. */
  readonly #layers = new Map<string, Promise<Found>>();

  constructor(options: CatalogsOptions) {
    this.#options = options;
  }

  /** With the catalog `candidate` laid over it, if one is named. */
  async find(namespace: string, name: string, candidate?: string): Promise<Found> {
    const base = await this.#named(namespace, name);
    if ('missing' in base || candidate === undefined) return base;
    return stack([base, await this.#named(namespace, candidate)]);
  }

  async #named(namespace: string, name: string): Promise<Found> {
    const namespaces = [...new Set([this.#options.namespace, namespace])];
    const layers = await Promise.all(namespaces.map((each) => this.#layer(each, name)));
    const present = layers.filter((layer) => layer !== undefined);
    if (present.length > 0) return stack(present);
    const message = `no ConfigMap in ${namespaces.join(' or ')} is labelled ${CATALOG_LABEL}=${name}. Make one with "skillwave catalog push DIR --name ${name} -n ${namespace}".`;
    return { missing: { reason: 'CatalogMissing', message } };
  }

  async #layer(namespace: string, name: string): Promise<Found | undefined> {
    const configMaps = new Collection(this.#options.api, kinds.configMaps, namespace);
    const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, this.#options.signal);
    if (items.length === 0) return undefined;
    const key = items.map(({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`).join();
    const reading = this.#layers.get(key) ?? this.#read(configMaps, items, { key, namespace });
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

  async #read(
    configMaps: Collection<ConfigMapObject>,
    labelled: ConfigMapObject[],
    { key, namespace }: { key: string; namespace: string },
  ): Promise<Found> {
    const parts = await fetchAll(configMaps, new Set(labelled.flatMap(partsListedBy)), this.#options.signal);
    for (const index of labelled) {
      const absent = partsListedBy(index).filter((part) => !parts.has(part));
      if (absent.length === 0) continue;
      const { name } = index.metadata;
      const message = `ConfigMap ${namespace}/${name} lists ${absent.length} parts that are not there, such as ${absent[0]}. Apply or push the whole catalog.`;
      return { missing: { reason: 'CatalogIncomplete', message } };
    }
    const { tasks, signal } = this.#options;
    const layers = [{ key, configMaps: { labelled, parts } }];
    const loaded = tasks.run('loadCatalog', undefined, { namespace, signal, layers }).then(
      (errors) => labelled.forEach((configMap) => this.#tellProblem(configMap, errors)),
      // A run that uses the layer meets the same fault, and reports it.
      () => undefined,
    );
    return { layers, loaded };
  }

  #tellProblem(configMap: ConfigMapObject, problems: readonly Problem[]): void {
    const own = `ConfigMap ${configMap.metadata.namespace}/${configMap.metadata.name}/`;
    const message = problems
      .filter((problem) => `${problem.path}/`.startsWith(own))
      .map(formatProblem)
      .join('\n');
    if (message)
      this.#options.events.post(kinds.configMaps, configMap, { type: 'Warning', reason: 'InvalidCatalog', message });
  }
}

function stack(found: readonly Found[]): Found {
  const present = found.filter((each) => 'layers' in each);
  const missing = found.find((each) => 'missing' in each);
  return (
    missing ?? {
      layers: present.flatMap(({ layers }) => layers),
      loaded: Promise.all(present.map(({ loaded }) => loaded)),
    }
  );
}
