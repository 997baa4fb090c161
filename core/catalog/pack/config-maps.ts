import { z } from 'zod';
import { sumBy } from '../../collections.ts';
import { formatBytes, limits } from '../../limits.ts';
import { errorAt, getErrorMessage, InputError } from '../../parse/diagnostics.ts';
import { compareText } from '../../text.ts';
import type { Catalog } from '../catalog.ts';
import type { FileTree, TreeFile } from '../file-tree.ts';
import { mergeCatalogs } from '../layers.ts';
import { loadCatalogTree } from '../load/load.ts';
import { MAX_INDEX_BYTES, PACK_FORMAT } from './format.ts';
import { digestSchema, failFastArray, packIndexSchema, partNameSchema } from './index-schema.ts';
import { createVerifyingReader, openPackIndex, readPackIndex, type InflateBudget } from './read.ts';
import { writePack } from './write.ts';

export interface ConfigMap {
  apiVersion?: string;
  kind?: string;
  metadata: { name: string; namespace?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  immutable?: boolean;
  data?: Record<string, string>;
  /** Base64-encoded. */
  binaryData?: Record<string, string>;
}

export const CATALOG_LABEL = 'skillwave.dev/catalog';
export const PART_LABEL = 'skillwave.dev/part';
export const SHIPPED_ANNOTATION = 'skillwave.dev/shipped';

/** A labelled ConfigMap that has this key is the index of a pack. */
const INDEX_KEY = 'skillwave-index.json';

const packRefSchema = z.object({
  format: z.literal(PACK_FORMAT),
  digest: digestSchema,
  parts: failFastArray(partNameSchema),
});

type PartKind = 'catalog' | 'snapshot';

/** Returns the part ConfigMaps, followed by the index that lists them. Applied in that order, the update is atomic. */
export function packCatalog(catalog: Catalog, { name, namespace }: { name: string; namespace?: string }): ConfigMap[] {
  checkLabel('--name', name);
  if (namespace !== undefined) checkLabel('--namespace', namespace);
  const { pin, parts } = writePack(catalog, 'all', [...catalog.problems]);
  const packRef: z.infer<typeof packRefSchema> = { format: PACK_FORMAT, digest: pin.digest, parts: pin.parts };
  const index: ConfigMap = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: `skillwave-catalog-${name}`, labels: { [CATALOG_LABEL]: name } },
    data: { [INDEX_KEY]: `${JSON.stringify(packRef, undefined, 2)}\n` },
  };
  const configMaps = [...[...parts].map(([part, bytes]) => buildPartConfigMap(part, bytes, 'catalog')), index];
  if (namespace === undefined) return configMaps;
  return configMaps.map((configMap) => ({ ...configMap, metadata: { ...configMap.metadata, namespace } }));
}

/**
 * Loads one namespace's layer of one catalog. `parts` is keyed by ConfigMap name. Precedence, lowest first: the shipped
 * catalog, packs, hand-written ConfigMaps. Ties are ordered by name.
 */
export function readConfigMaps(labelled: readonly ConfigMap[], parts: ReadonlyMap<string, ConfigMap>): Catalog {
  const rank = (configMap: ConfigMap): number => {
    if (configMap.metadata.annotations?.[SHIPPED_ANNOTATION] === 'true') return 0;
    return isIndex(configMap) ? 1 : 2;
  };
  const ordered = labelled.toSorted((a, b) => rank(a) - rank(b) || compareText(a.metadata.name, b.metadata.name));
  const reserve = createInflateBudget();
  return mergeCatalogs(ordered.map((configMap) => readConfigMap(configMap, parts, reserve)));
}

export function partConfigMapName(name: string, kind: PartKind): string {
  return `skillwave-${kind === 'catalog' ? 'part' : 'snapshot'}-${name}`;
}

/** The data key is the part's name, so a projected volume of several parts has one file per part. */
export function buildPartConfigMap(name: string, bytes: Uint8Array, kind: PartKind): ConfigMap {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: partConfigMapName(name, kind), labels: { [PART_LABEL]: kind } },
    immutable: true,
    binaryData: { [name]: Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64') },
  };
}

export function decodePart(configMap: ConfigMap): Uint8Array | undefined {
  const name = /^skillwave-(?:part|snapshot)-([0-9a-f]+)$/.exec(configMap.metadata.name)?.[1];
  const encoded = name === undefined ? undefined : configMap.binaryData?.[name];
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64');
}

function checkLabel(option: string, value: string): void {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(value)) return;
  const rule = 'Use at most 63 lower-case letters, digits and hyphens, with no hyphen first or last.';
  throw InputError.at(option, `"${value}" is not a name that Kubernetes takes. ${rule}`);
}

/** Returns the names of the ConfigMaps that an index needs. Empty for a hand-written or unreadable ConfigMap. */
export function listPartConfigMaps(configMap: ConfigMap): string[] {
  try {
    return isIndex(configMap) ? parsePackRef(configMap).parts.map((part) => partConfigMapName(part, 'catalog')) : [];
  } catch {
    // `readConfigMaps` reports the error.
    return [];
  }
}

/** An index is tiny, so without a total limit many indexes could inflate one large pack over and over. */
function createInflateBudget(): InflateBudget {
  const limit = MAX_INDEX_BYTES + limits.catalogBytes;
  let used = 0;
  return (bytes) => {
    if (used + bytes > limit)
      throw new Error(`The catalog's packs inflate past the limit of ${formatBytes(limit)} together.`);
    used += bytes;
  };
}

function readConfigMap(configMap: ConfigMap, parts: ReadonlyMap<string, ConfigMap>, reserve: InflateBudget): Catalog {
  try {
    return isIndex(configMap) ? readPack(configMap, parts, reserve) : loadCatalogTree(toFileTree(configMap));
  } catch (error) {
    if (error instanceof InputError) return { ...mergeCatalogs([]), problems: error.diagnostics };
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const cause = issue ? `${issue.path.join('.')}: ${issue.message}` : getErrorMessage(error).replace(/\.$/, '');
    const fix = isIndex(configMap) ? ' Push it again with "skillwave catalog push".' : '';
    const message = `can't be read, so it is left out. ${cause}.${fix}`;
    return { ...mergeCatalogs([]), problems: [errorAt({ path: describeConfigMap(configMap) }, message)] };
  }
}

function describeConfigMap({ metadata }: ConfigMap): string {
  return `ConfigMap ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

function isIndex(configMap: ConfigMap): boolean {
  return configMap.data?.[INDEX_KEY] !== undefined;
}

function parsePackRef(configMap: ConfigMap): z.infer<typeof packRefSchema> {
  const packRef: unknown = JSON.parse(configMap.data?.[INDEX_KEY] ?? '');
  const { format } = z.object({ format: z.int() }).parse(packRef);
  if (format !== PACK_FORMAT)
    throw new Error(`It is packed in format ${format}, and this version reads format ${PACK_FORMAT}.`);
  return packRefSchema.parse(packRef);
}

function readPack(configMap: ConfigMap, parts: ReadonlyMap<string, ConfigMap>, reserve: InflateBudget): Catalog {
  const { digest } = parsePackRef(configMap);
  const part = createVerifyingReader((name) => {
    const partMap = parts.get(partConfigMapName(name, 'catalog'));
    return partMap && decodePart(partMap);
  });
  const index = packIndexSchema.parse(readPackIndex(digest, part, reserve));
  reserve(sumBy(index.blobs, ([, bytes]) => bytes));
  const catalog = openPackIndex(digest, index, part);
  // Read every file now, so that corruption is reported against this ConfigMap and not in the middle of a run.
  for (const [fileDigest, bytes] of index.blobs) catalog.read({ digest: fileDigest, bytes });
  const label = describeConfigMap(configMap);
  return { ...catalog, problems: catalog.problems.map((each) => ({ ...each, path: `${label}/${each.path}` })) };
}

function toFileTree(configMap: ConfigMap): FileTree {
  const label = describeConfigMap(configMap);
  const keys = [
    ...Object.entries(configMap.data ?? {}).map(([key, text]) => toTreeFile(key, Buffer.from(text))),
    ...Object.entries(configMap.binaryData ?? {}).map(([key, text]) => toTreeFile(key, Buffer.from(text, 'base64'))),
  ];
  const files = new Map(keys.sort((a, b) => compareText(a.real, b.real)).map((file) => [file.real, file]));
  return {
    label,
    name: configMap.metadata.name,
    layout: 'keys',
    files,
    problems: [],
    locate: (path) => `${label}/${path}`,
    exists: (path) => files.has(path),
  };
}

function toTreeFile(key: string, bytes: Uint8Array): TreeFile {
  return { real: key, linked: false, stat: () => ({ bytes: bytes.length, executable: false }), read: () => bytes };
}
