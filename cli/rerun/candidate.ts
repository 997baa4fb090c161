import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { kinds } from '../../controller/kubernetes/objects.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { CATALOG_LABEL, packCatalog, partsListedBy } from '../../core/catalog/config-maps.ts';
import type { ClusterRuns } from '../runs/cluster.ts';

/** A catalog that is in the cluster for one rerun, until that has pinned it. */
export class Candidate {
  readonly name = `candidate-${randomBytes(5).toString('hex')}`;
  readonly #runs: ClusterRuns;
  /** The ConfigMaps that were not there before, the index last. */
  readonly #made: string[] = [];

  constructor(runs: ClusterRuns) {
    this.#runs = runs;
  }

  async push(catalog: Catalog, signal: AbortSignal): Promise<void> {
    const maps = packCatalog(catalog, { name: this.name });
    this.#runs.announce();
    const create = async (map: (typeof maps)[number]): Promise<void> => {
      if (await this.#runs.objects(kinds.configMaps).create(map, signal)) this.#made.push(map.metadata.name);
    };
    for (const group of [maps.slice(0, -1), maps.slice(-1)])
      await this.#runs.explained(pLimit(8).map(group, create), 'edit');
  }

  /** Parts are shared by content, so one that another catalog has come to list stays. It also runs after Ctrl-C. */
  async remove(): Promise<void> {
    const { signal } = new AbortController();
    const configMaps = this.#runs.objects(kinds.configMaps);
    if (this.#made.length === 0) return;
    const { items } = await configMaps.list(
      { labelSelector: `${CATALOG_LABEL},${CATALOG_LABEL}!=${this.name}` },
      signal,
    );
    const listed = new Set(items.flatMap(partsListedBy));
    const unused = this.#made.splice(0).filter((name) => !listed.has(name));
    await pLimit(8).map(unused.toReversed(), (name) => configMaps.delete(name, signal));
  }
}
