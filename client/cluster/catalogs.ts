import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { CATALOG_LABEL, listPartConfigMaps, packCatalog } from '../../core/catalog/pack/config-maps.ts';
import { builtinKinds } from '../../kube/objects.ts';
import type { ClusterRuns } from './runs.ts';

/** A temporary catalog, which stays in the cluster until one rerun has pinned it. */
export class CandidateCatalog {
  readonly name = `candidate-${randomBytes(5).toString('hex')}`;
  readonly #runs: ClusterRuns;
  /** The ConfigMaps that this created, the index last. */
  readonly #created: string[] = [];

  constructor(runs: ClusterRuns) {
    this.#runs = runs;
  }

  async push(catalog: Catalog, signal: AbortSignal): Promise<void> {
    const maps = packCatalog(catalog, { name: this.name });
    this.#runs.announce();
    const create = async (map: (typeof maps)[number]): Promise<void> => {
      if (await this.#runs.objects(builtinKinds.configMaps).create(map, signal)) this.#created.push(map.metadata.name);
    };
    for (const group of [maps.slice(0, -1), maps.slice(-1)])
      await this.#runs.explainErrors(pLimit(8).map(group, create), 'edit');
  }

  /**
   * Parts are content-addressed and shared, so one that another catalog now lists is kept. This also runs after Ctrl-C.
   */
  async remove(): Promise<void> {
    const { signal } = new AbortController();
    const configMaps = this.#runs.objects(builtinKinds.configMaps);
    if (this.#created.length === 0) return;
    const { items } = await configMaps.list(
      { labelSelector: `${CATALOG_LABEL},${CATALOG_LABEL}!=${this.name}` },
      signal,
    );
    const listed = new Set(items.flatMap(listPartConfigMaps));
    const unused = this.#created.splice(0).filter((name) => !listed.has(name));
    await pLimit(8).map(unused.toReversed(), (name) => configMaps.delete(name, signal));
  }
}
