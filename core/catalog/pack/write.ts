import { deflateSync } from 'fflate/browser';
import { getOrCreate, sumBy } from '../../collections.ts';
import { sha256Hex } from '../../digest.ts';
import { KiB, limits } from '../../limits.ts';
import { InputError, type Diagnostic } from '../../parse/diagnostics.ts';
import { isRecord } from '../../parse/json.ts';
import { compareText } from '../../text.ts';
import { compareIds, listFileRefs, type Catalog, type FileRef, type Skill } from '../catalog.ts';
import { CatalogTooLargeError } from '../errors.ts';
import type { CatalogSnapshot } from '../pin.ts';
import { computePartName, hasTooManyValues, MAX_INDEX_BYTES, PACK_FORMAT, PART_BYTES } from './format.ts';
import type { PackedBlob, PackedFile, PackedSkill, PackHeader, PackIndex } from './format.ts';

/** The ids of the entries that a run can use, by kind. */
export interface CatalogSelection {
  skills: Iterable<string>;
  agents: Iterable<string>;
  mcpServers?: Iterable<string>;
  tools?: Iterable<string>;
}

/** Packs only the selected entries. Every id must be in the catalog. */
export function takeCatalogSnapshot(catalog: Catalog, selection: CatalogSelection | 'all'): CatalogSnapshot {
  return writePack(catalog, selection, []);
}

/** Deterministic: equal entries give equal bytes, regardless of their order and of what else the catalog holds. */
export function writePack(catalog: Catalog, ids: CatalogSelection | 'all', problems: Diagnostic[]): CatalogSnapshot {
  const select = <T extends { id: string }>(entries: ReadonlyMap<string, T>, kind: keyof CatalogSelection): T[] =>
    pick(entries, ids === 'all' ? entries.keys() : (ids[kind] ?? [])).sort(compareIds);
  const skills = select(catalog.skills, 'skills');
  const routing = listRoutingFiles(catalog, skills);
  const isInShared = (path: string): boolean => /(^|\/)_shared\//.test(path);
  const shared = skills.flatMap((skill) => findFileRefs(catalog, skill, skill.sharedFiles.filter(isInShared)));
  const stored = storeFiles(catalog, [routing, shared, [...listFileRefs(catalog, skills)]]);
  const names = stored.parts.map(computePartName);
  const head = writeIndex({
    parts: names,
    blobs: stored.blobs,
    ...packSkills(catalog, skills, (file) => stored.places.get(file.digest)?.blob ?? -1),
    agents: select(catalog.agents, 'agents'),
    mcpServers: select(catalog.mcpServers, 'mcpServers'),
    tools: select(catalog.tools, 'tools'),
    problems,
  });

  const common = head.parts.map((bytes) => [computePartName(bytes), bytes] as const);
  const parts = new Map([...common, ...stored.parts.map((bytes, at) => [names[at] ?? '', bytes] as const)]);
  const positions = new Map([...parts.keys()].map((name, position) => [name, position]));
  const toPositions = (wanted: readonly string[]): number[] =>
    [...new Set(wanted)].map((name) => positions.get(name) ?? -1).sort((a, b) => a - b);
  const findPartPositions = (files: Iterable<FileRef>): number[] => {
    const places = [...files].flatMap((file) => stored.places.get(file.digest) ?? []);
    return toPositions(places.flatMap(({ part, span }) => names.slice(part, part + span)));
  };
  return {
    pin: {
      digest: head.digest,
      parts: [...parts.keys()],
      common: toPositions(common.map(([name]) => name)),
      bodies: findPartPositions(routing),
      bySkill: skills.map((skill) => [skill.id, findPartPositions(listFileRefs(catalog, [skill]))]),
      versions: skills.map((skill) => [skill.id, skill.digest.slice(0, 12)]),
    },
    parts,
  };
}

function pick<T>(entries: ReadonlyMap<string, T>, ids: Iterable<string>): T[] {
  return [...new Set(ids)].map((id) => {
    const entry = entries.get(id);
    if (!entry) throw new Error(`The snapshot needs "${id}", which is not in the catalog.`);
    return entry;
  });
}

function findFileRefs(catalog: Catalog, skill: Skill, paths: readonly string[]): FileRef[] {
  const library = catalog.libraries.get(skill.library);
  return paths.flatMap((path) => library?.get(path) ?? []);
}

/** Returns the files that the router reads: every body, and each library's routing table. */
function listRoutingFiles(catalog: Catalog, skills: readonly Skill[]): FileRef[] {
  const listTables = (skill: Skill): string[] =>
    [...skill.files, ...skill.sharedFiles].filter((path) => path.endsWith('/skill-routing.md'));
  return skills.flatMap((skill) => [skill.body, ...findFileRefs(catalog, skill, listTables(skill))]);
}

interface StoredFiles {
  parts: Uint8Array[];
  blobs: PackedBlob[];
  places: Map<string, { blob: number; part: number; span: number }>;
}

/** Stores each distinct content once, in the first group that has it. No part mixes files of two groups. */
function storeFiles(catalog: Catalog, groups: readonly FileRef[][]): StoredFiles {
  const sizes = new Map(groups.flat().map(({ digest, bytes }) => [digest, bytes]));
  const total = sumBy(sizes, ([, bytes]) => bytes);
  const fix = 'Its layers count together. Remove one, or name fewer skills.';
  if (total > limits.catalogBytes) throw new CatalogTooLargeError('the catalog', total, fix);
  const packer = new PartPacker();
  const stored: StoredFiles = { parts: packer.parts, blobs: [], places: new Map() };
  for (const group of groups) {
    for (const file of group) {
      if (stored.places.has(file.digest)) continue;
      const bytes = catalog.readStored?.(file) ?? compress(catalog.read(file));
      const { part, offset, span } = packer.add(bytes, file.digest);
      stored.places.set(file.digest, { blob: stored.blobs.length, part, span });
      stored.blobs.push([file.digest, file.bytes, part, offset, bytes.length]);
    }
    packer.close();
  }
  return stored;
}

type PackedLibrary = { position: number; files: PackedFile[]; byPath: Map<string, number> };

/** Numbers the libraries in order of first use. Each holds only the files of the given skills. */
function packSkills(
  catalog: Catalog,
  skills: readonly Skill[],
  getBlobIndex: (file: FileRef) => number,
): Pick<PackIndex, 'skills' | 'libraries'> {
  const libraries = new Map<string, PackedLibrary>();
  const packed = skills.map((skill): PackedSkill => {
    const create = (): PackedLibrary => ({ position: libraries.size, files: [], byPath: new Map() });
    const library = getOrCreate(libraries, skill.library, create);
    const addFile = (path: string): number => {
      const file = catalog.libraries.get(skill.library)?.get(path);
      if (!file) throw new Error(`Skill "${skill.id}" lists ${path}, which its library lacks.`);
      return library.files.push([path, getBlobIndex(file), file.executable ? 1 : 0]) - 1;
    };
    const toIndex = (path: string): number => getOrCreate(library.byPath, path, addFile);
    const [files, sharedFiles] = [skill.files.map(toIndex), skill.sharedFiles.map(toIndex)];
    return { ...skill, body: getBlobIndex(skill.body), library: library.position, files, sharedFiles };
  });
  return { skills: packed, libraries: [...libraries.values()].map(({ files }) => files) };
}

/** Returns the root part first. Its digest identifies the whole pack, because it names every other part. */
function writeIndex(index: PackIndex): { digest: string; parts: Uint8Array[] } {
  const json = Buffer.from(JSON.stringify(index, withSortedKeys));
  if (json.length > MAX_INDEX_BYTES) {
    throw new CatalogTooLargeError('the index of the catalog', json.length, 'Shorten its descriptions, or split it.');
  }
  if (hasTooManyValues(json)) {
    const message = "has more entries, files and keywords than the limit for a catalog's index. Split it.";
    throw InputError.at('the catalog', message);
  }
  const stored = compress(json);
  const own = stored.length > PART_BYTES - KiB ? splitIntoParts(stored) : [];
  const header: PackHeader = { format: PACK_FORMAT, bytes: json.length, parts: own.map(computePartName) };
  const root = Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...(own.length > 0 ? [] : [stored])]);
  return { digest: sha256Hex(root), parts: [root, ...own] };
}

function withSortedKeys(_: string, value: unknown): unknown {
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareText(a, b)));
}

const SAMPLE_BYTES = 8 * KiB;

/** Uses fflate, because Node's zlib output varies by version and processor, which would change every part's name. */
function compress(bytes: Uint8Array): Uint8Array {
  if (bytes.length > 8 * SAMPLE_BYTES && looksCompressed(bytes)) return bytes;
  const deflated = deflateSync(bytes, { level: 6, mem: 3 });
  return deflated.length < bytes.length ? deflated : bytes;
}

function looksCompressed(bytes: Uint8Array): boolean {
  return [0.25, 0.75].every((share) => {
    const start = Math.floor(bytes.length * share);
    return compress(bytes.subarray(start, start + SAMPLE_BYTES)).length > 0.97 * SAMPLE_BYTES;
  });
}

export function splitIntoParts(bytes: Uint8Array): Uint8Array[] {
  const starts = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, at) => at * PART_BYTES);
  return starts.map((start) => bytes.subarray(start, start + PART_BYTES));
}

interface PartSlot {
  part: number;
  offset: number;
  /** The number of parts that the file occupies. */
  span: number;
}

/**
 * Packs compressed files into parts. A large file gets parts of its own. Part boundaries are content-defined (chosen by
 * file digest), so an edit changes only nearby parts and not all later ones.
 */
class PartPacker {
  readonly parts: Uint8Array[] = [];
  #open: Uint8Array[] = [];
  #openBytes = 0;

  add(stored: Uint8Array, digest: string): PartSlot {
    if (stored.length === 0) return { part: 0, offset: 0, span: 0 };
    if (this.#openBytes + stored.length > PART_BYTES) this.close();
    const slot = { part: this.parts.length, offset: this.#openBytes, span: Math.ceil(stored.length / PART_BYTES) };
    if (slot.span > 1) {
      this.parts.push(...splitIntoParts(stored));
      return slot;
    }
    this.#open.push(stored);
    this.#openBytes += stored.length;
    const chance = Number.parseInt(digest.slice(0, 8), 16) / 2 ** 32;
    if (chance < stored.length / PART_BYTES && this.#openBytes > PART_BYTES / 8) this.close();
    return slot;
  }

  close(): void {
    if (this.#openBytes > 0) this.parts.push(Buffer.concat(this.#open));
    this.#open = [];
    this.#openBytes = 0;
  }
}
