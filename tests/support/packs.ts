import {
  buildPartConfigMap,
  CATALOG_LABEL,
  readConfigMaps,
  type ConfigMap,
} from '../../core/catalog/pack/config-maps.ts';
import { computePartName } from '../../core/catalog/pack/format.ts';
import { splitIntoParts } from '../../core/catalog/pack/write.ts';
import { sha256Hex } from '../../core/digest.ts';

export const handWrittenConfigMap = (data: Record<string, string>, name = 'mine'): ConfigMap => ({
  metadata: { name, labels: { [CATALOG_LABEL]: 'default' } },
  data,
});

/** Reads labelled ConfigMaps and their parts, as the controller does for a namespace. */
export function readLayer(configMaps: ConfigMap[]) {
  const labelled = configMaps.filter(({ metadata }) => metadata.labels?.[CATALOG_LABEL]);
  return readConfigMaps(labelled, new Map(configMaps.map((each) => [each.metadata.name, each])));
}

/** A pack whose digests all match, whatever its header and its index hold. The labelled ConfigMap is last. */
export function buildRawPack(stored: Uint8Array, header: object): ConfigMap[] {
  const own = splitIntoParts(stored);
  const root = Buffer.from(`${JSON.stringify({ format: 1, parts: own.map(computePartName), ...header })}\n`);
  const listing = { format: 1, digest: sha256Hex(root), parts: [root, ...own].map(computePartName) };
  return [
    ...[root, ...own].map(toPartConfigMap),
    handWrittenConfigMap({ 'skillwave-index.json': JSON.stringify(listing) }, 'pack'),
  ];
}

export const toPartConfigMap = (bytes: Uint8Array) => buildPartConfigMap(computePartName(bytes), bytes, 'catalog');
