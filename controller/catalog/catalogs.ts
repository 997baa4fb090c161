import { CATALOG_LABEL, listPartConfigMaps } from '../../core/catalog/pack/config-maps.ts';
import { formatDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import type { Cause } from '../../core/run/report.ts';
import type { KubeClient } from '../../kube/client.ts';
import { builtinKinds, type ConfigMapObject } from '../../kube/objects.ts';
import { getAllByName, ResourceClient } from '../../kube/resource-client.ts';
import type { EventRecorder } from '../notify/events.ts';
import type { CatalogLayerSource, TaskRunner } from '../tasks/tasks.ts';

/** The lowest layer is first. `loaded` resolves once a task has parsed the layers, which happens once for all runs. */
type CatalogLookup = { layers: CatalogLayerSource[]; loaded: Promise<unknown> } | { missing: Cause };

interface CatalogResolverOptions {
  api: KubeClient;
  /** The release namespace, which holds the global layer. */
  namespace: string;
  events: EventRecorder;
  tasks: TaskRunner;
  signal: AbortSignal;
}

/** A layer can be 32 MiB, so few are cached. */
const MAX_CACHED_LAYERS = 4;

/** Reads catalogs from the API server, never from an informer, so that an edit always applies to the next run. */
export class CatalogResolver {
  readonly #options: CatalogResolverOptions;
  /** Keyed by the versions of their ConfigMaps, the least recently used first. */
  readonly #layers = new Map<string, Promise<CatalogLookup>>();

  constructor(options: CatalogResolverOptions) {
    this.#options = options;
  }

  /** If `candidate` is given, that catalog is layered on top. */
  async find(namespace: string, name: string, candidate?: string): Promise<CatalogLookup> {
    const base = await this.#findByName(namespace, name);
    if ('missing' in base || candidate === undefined) return base;
    return stackLayers([base, await this.#findByName(namespace, candidate)]);
  }

  async #findByName(namespace: string, name: string): Promise<CatalogLookup> {
    const namespaces = [...new Set([this.#options.namespace, namespace])];
    const layers = await Promise.all(namespaces.map((each) => this.#findLayer(each, name)));
    const present = layers.filter((layer) => layer !== undefined);
    if (present.length > 0) return stackLayers(present);
    const message = `no ConfigMap in ${namespaces.join(' or ')} is labelled ${CATALOG_LABEL}=${name}. Make one with "skillwave catalog push DIR --name ${name} -n ${namespace}".`;
    return { missing: { reason: 'CatalogMissing', message } };
  }

  async #findLayer(namespace: string, name: string): Promise<CatalogLookup | undefined> {
    const configMaps = new ResourceClient(this.#options.api, builtinKinds.configMaps, namespace);
    const { items } = await configMaps.list({ labelSelector: `${CATALOG_LABEL}=${name}` }, this.#options.signal);
    if (items.length === 0) return undefined;
    const key = items.map(({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`).join();
    const reading = this.#layers.get(key) ?? this.#readLayer(key, namespace, items);
    this.#layers.delete(key);
    this.#layers.set(key, reading);
    for (const old of [...this.#layers.keys()].slice(0, -MAX_CACHED_LAYERS)) this.#layers.delete(old);
    let found: CatalogLookup | undefined;
    try {
      return (found = await reading);
    } finally {
      if (!found || 'missing' in found) this.#layers.delete(key);
    }
  }

  async #readLayer(key: string, namespace: string, labelled: ConfigMapObject[]): Promise<CatalogLookup> {
    const { api, tasks, signal } = this.#options;
    const configMaps = new ResourceClient(api, builtinKinds.configMaps, namespace);
    const parts = await getAllByName(configMaps, new Set(labelled.flatMap(listPartConfigMaps)), signal);
    for (const index of labelled) {
      const absent = listPartConfigMaps(index).filter((part) => !parts.has(part));
      if (absent.length === 0) continue;
      const { name } = index.metadata;
      const message = `ConfigMap ${namespace}/${name} lists ${absent.length} parts that are not there, such as ${absent[0]}. Apply or push the whole catalog.`;
      return { missing: { reason: 'CatalogIncomplete', message } };
    }
    const layers = [{ key, configMaps: { labelled, parts } }];
    const loaded = tasks.run('loadCatalog', undefined, { namespace, signal, layers }).then(
      (errors) => labelled.forEach((configMap) => this.#reportErrors(configMap, errors)),
      // A run that uses the layer hits the same error, and reports it.
      () => undefined,
    );
    return { layers, loaded };
  }

  #reportErrors(configMap: ConfigMapObject, problems: readonly Diagnostic[]): void {
    const own = `ConfigMap ${configMap.metadata.namespace}/${configMap.metadata.name}/`;
    const lines = problems.filter(({ path }) => `${path}/`.startsWith(own)).map(formatDiagnostic);
    const event = { type: 'Warning', reason: 'InvalidCatalog', message: lines.join('\n') } as const;
    if (lines.length > 0) this.#options.events.post(builtinKinds.configMaps, configMap, event);
  }
}

function stackLayers(found: readonly CatalogLookup[]): CatalogLookup {
  const present = found.filter((each) => 'layers' in each);
  const loaded = Promise.all(present.map((each) => each.loaded));
  return found.find((each) => 'missing' in each) ?? { layers: present.flatMap(({ layers }) => layers), loaded };
}
