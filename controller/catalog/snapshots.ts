import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { buildPartConfigMap, decodePart, PART_LABEL, partConfigMapName } from '../../core/catalog/pack/config-maps.ts';
import type { CatalogPin, CatalogSnapshot } from '../../core/catalog/pin.ts';
import { openPinnedCatalog, requireCatalogParts } from '../../engine/store.ts';
import type { KubeClient } from '../../kube/client.ts';
import { builtinKinds, type ConfigMapObject } from '../../kube/objects.ts';
import { getAllByName, ResourceClient } from '../../kube/resource-client.ts';
import { estimateEtcdBytes, readSizeAnnotation, annotateSize } from '../storage/object-size.ts';

const toConfigMapName = (part: string): string => partConfigMapName(part, 'snapshot');

/** The catalogs that runs have pinned: immutable, content-addressed ConfigMaps that a namespace's runs share. */
export class CatalogSnapshots {
  /** The size of each namespace's parts at the last list. */
  readonly bytesByNamespace = new Map<string, number>();
  /** Called when `bytesByNamespace` may have changed. */
  onChange = (): void => {};
  readonly #api: KubeClient;
  readonly #signal: AbortSignal;
  readonly #collecting = new Map<string, Promise<unknown>>();

  constructor(api: KubeClient, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  /** Measures the snapshots in these namespaces. One that can't be listed now is measured at its next collection. */
  async measure(namespaces: Iterable<string>): Promise<void> {
    await pLimit(16).map(namespaces, (namespace) => this.#listAndMeasure(namespace).catch(() => undefined));
  }

  /** Creates the missing parts. The caller must already report them as pinned, or they may be collected. */
  async write(namespace: string, { parts }: CatalogSnapshot): Promise<void> {
    await this.#collecting.get(namespace);
    const present = new Set(await this.#listAndMeasure(namespace));
    const absent = [...parts].filter(([part]) => !present.has(toConfigMapName(part)));
    await pLimit(8).map(absent, ([part, bytes]) => {
      // A ConfigMap is stored as protobuf, so its data is not base64-encoded in etcd.
      const map = buildPartConfigMap(part, bytes, 'snapshot');
      const size = estimateEtcdBytes(map.metadata) + bytes.length;
      return this.#configMaps(namespace).create(annotateSize(map, size), this.#signal);
    });
    if (absent.length > 0) await this.#listAndMeasure(namespace);
  }

  /** Opens a pinned catalog with the content of these parts loaded. */
  async open(namespace: string, pin: CatalogPin, parts: readonly string[]): Promise<Catalog> {
    return openPinnedCatalog(pin, await this.fetch(namespace, parts));
  }

  /** Fetches the content of these parts. Throws `PermanentStoreError` if one is missing. */
  async fetch(namespace: string, parts: readonly string[]): Promise<ReadonlyMap<string, Uint8Array>> {
    const found = await getAllByName(this.#configMaps(namespace), parts.map(toConfigMapName), this.#signal);
    const decode = (configMap?: ConfigMapObject): Uint8Array | undefined => configMap && decodePart(configMap);
    return requireCatalogParts(new Map(parts.map((part) => [part, decode(found.get(toConfigMapName(part)))])));
  }

  /** Deletes the parts that no run has pinned. Returns false if `listPinned` doesn't know all pinned parts yet. */
  async collect(namespace: string, listPinned: () => Iterable<string> | undefined): Promise<boolean> {
    const present = await this.#listAndMeasure(namespace);
    const parts = listPinned();
    if (!parts) return false;
    const kept = new Set([...parts].map(toConfigMapName));
    const unused = present.filter((name) => !kept.has(name));
    const limit = pLimit(8);
    const deletions = unused.map((name) => limit(() => this.#configMaps(namespace).delete(name, this.#signal)));
    const settled = Promise.allSettled(deletions);
    this.#collecting.set(namespace, settled);
    await settled;
    this.#collecting.delete(namespace);
    await Promise.all(deletions);
    if (unused.length > 0) await this.#listAndMeasure(namespace);
    return true;
  }

  async #listAndMeasure(namespace: string): Promise<string[]> {
    const query = { labelSelector: `${PART_LABEL}=snapshot`, metadataOnly: true };
    const { items } = await this.#configMaps(namespace).list(query, this.#signal);
    const bytes = items.reduce((sum, item) => sum + readSizeAnnotation(item), 0);
    if (bytes > 0) this.bytesByNamespace.set(namespace, bytes);
    else this.bytesByNamespace.delete(namespace);
    this.onChange();
    return items.map(({ metadata }) => metadata.name);
  }

  #configMaps(namespace: string): ResourceClient<ConfigMapObject> {
    return new ResourceClient(this.#api, builtinKinds.configMaps, namespace);
  }
}
