import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { PART_LABEL, partBytes, partConfigMap, partConfigMapName } from '../../core/catalog/config-maps.ts';
import type { Pin, Snapshot } from '../../core/catalog/pin.ts';
import { openPinned, requireParts } from '../driver/open.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { ConfigMapObject } from '../kubernetes/objects.ts';
import { weigh, weightOf, withWeight } from '../store/weight.ts';
import { fetchAll } from './catalogs.ts';

const nameOf = (part: string): string => partConfigMapName(part, 'snapshot');

/** The pinned catalogs of a namespace's runs: immutable ConfigMaps, which runs share by content. */
export class Snapshots {
  /** Called when `bytesByNamespace` may have changed. */
  onChange = (): void => {};
  readonly #api: Api;
  readonly #signal: AbortSignal;
  readonly #collecting = new Map<string, Promise<unknown>>();
  /** What each namespace's parts weigh, as last listed. */
  readonly #bytes = new Map<string, number>();

  constructor(api: Api, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  get bytesByNamespace(): ReadonlyMap<string, number> {
    return this.#bytes;
  }

  /** Learns what these namespaces hold. One that can't be listed now is weighed at its next collection. */
  async weigh(namespaces: Iterable<string>): Promise<void> {
    await pLimit(16).map(namespaces, (namespace) => this.#present(namespace).catch(() => undefined));
  }

  /** Creates the parts that are not there yet. The caller must already count them as named by a run. */
  async write(namespace: string, { parts }: Snapshot): Promise<void> {
    await this.#collecting.get(namespace);
    const present = new Set(await this.#present(namespace));
    const absent = [...parts].filter(([part]) => !present.has(nameOf(part)));
    await pLimit(8).map(absent, ([part, bytes]) => {
      // A ConfigMap is stored as protobuf, so its data is not in base64 there.
      const map = partConfigMap(part, bytes, 'snapshot');
      return this.#in(namespace).create(withWeight(map, weigh(map.metadata) + bytes.length), this.#signal);
    });
    if (absent.length > 0) await this.#present(namespace);
  }

  /** The catalog, with the content of these parts at hand. */
  async open(namespace: string, pin: Pin, parts: readonly string[]): Promise<Catalog> {
    return openPinned(pin, await this.fetch(namespace, parts));
  }

  /** The content of these parts. One that is gone is a `LastingStoreError`. */
  async fetch(namespace: string, parts: readonly string[]): Promise<ReadonlyMap<string, Uint8Array>> {
    const found = await fetchAll(this.#in(namespace), parts.map(nameOf), this.#signal);
    const bytesOf = (part: string, holder = found.get(nameOf(part))): Uint8Array | undefined =>
      holder && partBytes(holder);
    return requireParts(new Map(parts.map((part) => [part, bytesOf(part)])));
  }

  /** Deletes the parts that no run names. `named` gives nothing while some run's parts are not known. */
  async collect(namespace: string, named: () => Iterable<string> | undefined): Promise<boolean> {
    const present = await this.#present(namespace);
    const parts = named();
    if (!parts) return false;
    const kept = new Set([...parts].map(nameOf));
    const doomed = present.filter((name) => !kept.has(name));
    const limit = pLimit(8);
    const deletions = doomed.map((name) => limit(() => this.#in(namespace).delete(name, this.#signal)));
    const settled = Promise.allSettled(deletions);
    this.#collecting.set(namespace, settled);
    await settled;
    this.#collecting.delete(namespace);
    await Promise.all(deletions);
    if (doomed.length > 0) await this.#present(namespace);
    return true;
  }

  async #present(namespace: string): Promise<string[]> {
    const { items } = await this.#in(namespace).list(
      { labelSelector: `${PART_LABEL}=snapshot`, metadataOnly: true },
      this.#signal,
    );
    const bytes = items.reduce((sum, item) => sum + weightOf(item), 0);
    if (bytes > 0) this.#bytes.set(namespace, bytes);
    else this.#bytes.delete(namespace);
    this.onChange();
    return items.map(({ metadata }) => metadata.name);
  }

  #in(namespace: string): Collection<ConfigMapObject> {
    return new Collection(this.#api, kinds.configMaps, namespace);
  }
}
