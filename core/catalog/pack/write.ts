import { digestOf } from '../../digest.ts';
import { InputError } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { KiB, limits } from '../../limits.ts';
import { byId, byText, filesOf } from '../catalog.ts';
import type { Catalog, CatalogAgent, Entry, FileRef, McpServer, Skill } from '../catalog.ts';
import type { Snapshot } from '../pin.ts';
import { CatalogTooLarge } from '../too-large.ts';
import { Bins, slices, toStored } from './bins.ts';
import { FORMAT, hasTooManyValues, MAX_INDEX_BYTES, PART_BYTES, partName } from './format.ts';
import type { Blob, Header, Index, PackedFile, PackedSkill } from './format.ts';

/** What goes into a pack. */
export interface Contents {
  skills: readonly Skill[];
  agents: readonly CatalogAgent[];
  mcpServers: readonly McpServer[];
  tools: readonly Entry[];
  problems: readonly Problem[];
}

/** Equal contents give equal bytes, whatever their order and whatever else the catalog holds. */
export function writePack(catalog: Catalog, contents: Contents): Snapshot {
  const skills = contents.skills.toSorted(byId);
  const routing = routingFiles(catalog, skills);
  const shared = skills.flatMap((skill) => refsOf(catalog, skill, skill.sharedFiles.filter(isInShared)));
  const stored = storeFiles(catalog, [routing, shared, [...filesOf(catalog, skills)]]);
  const names = stored.parts.map(partName);
  const head = writeIndex({
    parts: names,
    blobs: stored.blobs,
    ...packSkills(catalog, skills, (file) => stored.places.get(file.digest)?.blob ?? -1),
    agents: contents.agents.toSorted(byId),
    mcpServers: contents.mcpServers.toSorted(byId),
    tools: contents.tools.toSorted(byId),
    problems: [...contents.problems],
  });

  const common = head.parts.map((bytes) => [partName(bytes), bytes] as const);
  const parts = new Map([...common, ...stored.parts.map((bytes, at) => [names[at] ?? '', bytes] as const)]);
  const positions = new Map([...parts.keys()].map((name, position) => [name, position]));
  const positionsOf = (wanted: readonly string[]): number[] =>
    [...new Set(wanted)].map((name) => positions.get(name) ?? -1).sort((a, b) => a - b);
  const holding = (files: Iterable<FileRef>): number[] => {
    const places = [...files].flatMap((file) => stored.places.get(file.digest) ?? []);
    return positionsOf(places.flatMap(({ part, span }) => names.slice(part, part + span)));
  };
  return {
    pin: {
      digest: head.digest,
      parts: [...parts.keys()],
      common: positionsOf(common.map(([name]) => name)),
      bodies: holding(routing),
      bySkill: skills.map((skill) => [skill.id, holding(filesOf(catalog, [skill]))]),
      versions: skills.map((skill) => [skill.id, skill.digest.slice(0, 12)]),
    },
    parts,
  };
}

function isInShared(path: string): boolean {
  return /(^|\/)_shared\//.test(path);
}

function refsOf(catalog: Catalog, skill: Skill, paths: readonly string[]): FileRef[] {
  const library = catalog.libraries.get(skill.library);
  return paths.flatMap((path) => library?.get(path) ?? []);
}

/** What the router reads: every body, and a library's own routing table. */
function routingFiles(catalog: Catalog, skills: readonly Skill[]): FileRef[] {
  const tablesOf = (skill: Skill): string[] =>
    [...skill.files, ...skill.sharedFiles].filter((path) => path.endsWith('/skill-routing.md'));
  return skills.flatMap((skill) => [skill.body, ...refsOf(catalog, skill, tablesOf(skill))]);
}

interface Stored {
  parts: Uint8Array[];
  blobs: Blob[];
  places: Map<string, { blob: number; part: number; span: number }>;
}

/** Each content is stored once, with the first group that has it. No part holds files of two groups. */
function storeFiles(catalog: Catalog, groups: readonly FileRef[][]): Stored {
  const sizes = new Map(groups.flat().map(({ digest, bytes }) => [digest, bytes]));
  const total = [...sizes.values()].reduce((sum, bytes) => sum + bytes, 0);
  if (total > limits.catalogBytes) {
    throw new CatalogTooLarge('the catalog', total, 'Its layers count together. Remove one, or name fewer skills.');
  }
  const bins = new Bins();
  const stored: Stored = { parts: bins.parts, blobs: [], places: new Map() };
  for (const group of groups) {
    for (const file of group) {
      if (stored.places.has(file.digest)) continue;
      const bytes = catalog.readStored?.(file) ?? toStored(catalog.read(file));
      const { part, offset, span } = bins.add(bytes, file.digest);
      stored.places.set(file.digest, { blob: stored.blobs.length, part, span });
      stored.blobs.push([file.digest, file.bytes, part, offset, bytes.length]);
    }
    bins.close();
  }
  return stored;
}

interface PackedLibrary {
  position: number;
  files: PackedFile[];
  byPath: Map<string, number>;
}

/** Libraries are numbered as the skills first name them, and hold only those skills' files. */
function packSkills(
  catalog: Catalog,
  skills: readonly Skill[],
  blobOf: (file: FileRef) => number,
): Pick<Index, 'skills' | 'libraries'> {
  const libraries = new Map<string, PackedLibrary>();
  const packed = skills.map((skill): PackedSkill => {
    const library: PackedLibrary = libraries.get(skill.library) ?? {
      position: libraries.size,
      files: [],
      byPath: new Map(),
    };
    libraries.set(skill.library, library);
    const positionOf = (path: string): number => {
      const known = library.byPath.get(path);
      if (known !== undefined) return known;
      const file = catalog.libraries.get(skill.library)?.get(path);
      if (!file) throw new Error(`Skill "${skill.id}" lists ${path}, which its library lacks.`);
      library.byPath.set(path, library.files.length);
      return library.files.push([path, blobOf(file), file.executable ? 1 : 0]) - 1;
    };
    const [files, sharedFiles] = [skill.files.map(positionOf), skill.sharedFiles.map(positionOf)];
    return { ...skill, body: blobOf(skill.body), library: library.position, files, sharedFiles };
  });
  return { skills: packed, libraries: [...libraries.values()].map(({ files }) => files) };
}

/** The root part comes first. Its digest is that of the whole pack, as it names every other part. */
function writeIndex(index: Index): { digest: string; parts: Uint8Array[] } {
  const json = Buffer.from(JSON.stringify(index, withSortedKeys));
  if (json.length > MAX_INDEX_BYTES) {
    throw new CatalogTooLarge('the index of the catalog', json.length, 'Shorten its descriptions, or split it.');
  }
  if (hasTooManyValues(json)) {
    throw InputError.at(
      'the catalog',
      "has more entries, files and keywords than the limit for a catalog's index. Split it.",
    );
  }
  const stored = toStored(json);
  const own = stored.length > PART_BYTES - KiB ? slices(stored) : [];
  const header: Header = { format: FORMAT, bytes: json.length, parts: own.map(partName) };
  const root = Buffer.concat([Buffer.from(`${JSON.stringify(header)}\n`), ...(own.length > 0 ? [] : [stored])]);
  return { digest: digestOf(root), parts: [root, ...own] };
}

function withSortedKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => byText(a, b)));
}
