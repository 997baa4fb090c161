import type { Catalog } from '../../core/catalog/catalog.ts';
import { readConfigMaps } from '../../core/catalog/config-maps.ts';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { MiB } from '../../core/limits.ts';

/** One namespace's layer of one catalog, as the API server has it. */
export interface LayerSource {
  /** Changes with any of its ConfigMaps. */
  key: string;
  /** Left out for a process that has the layer loaded. */
  configMaps?: { labelled: readonly ConfigMap[]; parts: ReadonlyMap<string, ConfigMap> };
}

const LAYERS_KEPT = 16;
/** A loaded layer holds on to its ConfigMaps. */
const BYTES_KEPT = 16 * MiB;

/** The layers that one process has loaded. It keeps those of the latest task, and as many others as fit. */
export class LayerCache {
  /** The least recently used first. */
  readonly #layers = new Map<string, { catalog: Catalog; bytes: number }>();

  get keys(): string[] {
    return [...this.#layers.keys()];
  }

  load(sources: readonly LayerSource[]): Catalog[] {
    if (sources.length === 0) return [];
    this.#evictBesides(new Set(sources.map(({ key }) => key)));
    return sources.map(({ key, configMaps }) => {
      const layer = this.#layers.get(key) ?? loadLayer(configMaps);
      this.#layers.delete(key);
      this.#layers.set(key, layer);
      return layer.catalog;
    });
  }

  #evictBesides(wanted: ReadonlySet<string>): void {
    let bytes = 0;
    const others = [...this.#layers].filter(([key]) => !wanted.has(key));
    for (const [index, [key, layer]] of others.toReversed().entries()) {
      bytes += layer.bytes;
      if (bytes > BYTES_KEPT || index >= LAYERS_KEPT) this.#layers.delete(key);
    }
  }
}

function loadLayer(configMaps: LayerSource['configMaps']): { catalog: Catalog; bytes: number } {
  if (!configMaps) throw new Error("a catalog's layer was neither sent nor loaded");
  const { labelled, parts } = configMaps;
  const texts = [...labelled, ...parts.values()].flatMap((each) => Object.values({ ...each.data, ...each.binaryData }));
  return { catalog: readConfigMaps(labelled, parts), bytes: texts.reduce((sum, text) => sum + text.length, 0) };
}
