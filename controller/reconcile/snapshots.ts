import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { PART_LABEL, partBytes, partConfigMap, partConfigMapName } from '../../core/catalog/config-maps.ts';
import type { Pin, Snapshot } from '../../core/catalog/pin.ts';
import { openSnapshot } from '../../core/catalog/snapshot.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { kinds } from '../kubernetes/objects.ts';
import type { ConfigMapObject } from '../kubernetes/objects.ts';
import { fetchAll } from './catalogs.ts';

const nameOf = (part: string): string => partConfigMapName(part, 'snapshot');

/** The pinned catalogs of a namespace's runs: immutable ConfigMaps, which runs share by content. */
export class Snapshots {
  readonly #api: Api;
  readonly #signal: AbortSignal;
  readonly #collecting = new Map<string, Promise<unknown>>();

  constructor(api: Api, signal: AbortSignal) {
    this.#api = api;
    this.#signal = signal;
  }

  /** Creates the parts that are not there yet. The caller must already count them as named by a run. */
  async write(namespace: string, { parts }: Snapshot): Promise<void> {
    await this.#collecting.get(namespace);
    const present = new Set(await this.#present(namespace));
    const absent = [...parts].filter(([part]) => !present.has(nameOf(part)));
    await pLimit(8).map(absent, ([part, bytes]) =>
      this.#in(namespace).create(partConfigMap(part, bytes, 'snapshot'), this.#signal),
    );
  }

  /** The catalog, with the content of these parts at hand. */
  async open(namespace: string, pin: Pin, parts: readonly string[]): Promise<Catalog> {
    const found = await fetchAll(this.#in(namespace), parts.map(nameOf), this.#signal);
    return openSnapshot(pin.digest, (part) => {
      const holder = found.get(nameOf(part));
      return holder && partBytes(holder);
    });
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
    return true;
  }

  async #present(namespace: string): Promise<string[]> {
    const { items } = await this.#in(namespace).list(
      { labelSelector: `${PART_LABEL}=snapshot`, metadataOnly: true },
      this.#signal,
    );
    return items.map(({ metadata }) => metadata.name);
  }

  #in(namespace: string): Collection<ConfigMapObject> {
    return new Collection(this.#api, kinds.configMaps, namespace);
  }
}
