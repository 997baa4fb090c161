import { CATALOG_LABEL, partConfigMap, readConfigMaps } from '../../core/catalog/config-maps.ts';
import type { ConfigMap } from '../../core/catalog/config-maps.ts';
import { slices } from '../../core/catalog/pack/bins.ts';
import { partName } from '../../core/catalog/pack/format.ts';
import { digestOf } from '../../core/digest.ts';

export const byHand = (data: Record<string, string>, name = 'mine'): ConfigMap => ({
  metadata: { name, labels: { [CATALOG_LABEL]: 'default' } },
  data,
});

/** Reads labelled ConfigMaps and parts as the controller does those of a namespace. */
export function readLayer(configMaps: ConfigMap[]) {
  const labelled = configMaps.filter(({ metadata }) => metadata.labels?.[CATALOG_LABEL]);
  return readConfigMaps(labelled, new Map(configMaps.map((each) => [each.metadata.name, each])));
}

/** A pack whose digests all match, whatever its header and its index hold. The labelled ConfigMap is last. */
export function packOf(stored: Uint8Array, header: object): ConfigMap[] {
  const own = slices(stored);
  const root = Buffer.from(`${JSON.stringify({ format: 1, parts: own.map(partName), ...header })}\n`);
  const listing = { format: 1, digest: digestOf(root), parts: [root, ...own].map(partName) };
  return [...[root, ...own].map(partOf), byHand({ 'skillwave-index.json': JSON.stringify(listing) }, 'pack')];
}

export const partOf = (bytes: Uint8Array) => partConfigMap(partName(bytes), bytes, 'catalog');
