import { inflateRawSync } from 'node:zlib';
import { getOrCreate } from '../../collections.ts';
import { sha256Hex } from '../../digest.ts';
import { formatBytes } from '../../limits.ts';
import { getErrorCode } from '../../parse/diagnostics.ts';
import { isRecord } from '../../parse/json.ts';
import type { Catalog, FileRef, Skill } from '../catalog.ts';
import {
  computePartName,
  digestToPartName,
  hasTooManyValues,
  MAX_INDEX_BYTES,
  PACK_FORMAT,
  PART_BYTES,
  type PackedBlob,
  type PackedFile,
  type PackedSkill,
  type PackHeader,
  type PackIndex,
} from './format.ts';

type ReadPart = (name: string) => Uint8Array | undefined;

/** Reads the index now, and each file's parts when the file is read. Throws if a part is missing or altered. */
export function openCatalogSnapshot(digest: string, readPart: ReadPart): Catalog {
  const part = createVerifyingReader(readPart);
  return openPackIndex(digest, readPackIndex(digest, part) as PackIndex, part);
}

/** Wraps `readPart` to check each part against its content-addressed name. Throws if a part is missing or altered. */
export function createVerifyingReader(readPart: ReadPart): (name: string) => Uint8Array {
  const verified = new Map<string, Uint8Array>();
  const verify = (name: string): Uint8Array => {
    const bytes = readPart(name);
    if (!bytes) throw new Error(`The catalog's part ${name} is missing.`);
    if (computePartName(bytes) !== name) throw new Error(`The catalog's part ${name} does not match its digest.`);
    return bytes;
  };
  return (name) => getOrCreate(verified, name, verify);
}

/** Called with a size before that many bytes are inflated. Throws if the total is over the limit. */
export type InflateBudget = (bytes: number) => void;

/** Returns the parsed JSON of the index, unvalidated. */
export function readPackIndex(digest: string, part: (name: string) => Uint8Array, reserve?: InflateBudget): unknown {
  const root = part(digestToPartName(digest));
  if (sha256Hex(root) !== digest) throw new Error(`The catalog does not match its digest ${digest}.`);
  const end = root.indexOf(0x0a);
  const header = readHeader(root.subarray(0, end));
  if (header.bytes > MAX_INDEX_BYTES || header.parts.length > Math.ceil(header.bytes / PART_BYTES)) throw tooLarge();
  reserve?.(header.bytes);
  const stored = Buffer.concat([root.subarray(end + 1), ...header.parts.map(part)]);
  const json = decompress(stored, header.bytes, 'index');
  if (hasTooManyValues(json)) throw tooLarge();
  return parseJson(json, 'index');
}

const tooLarge = (): Error => new Error("The catalog's index is past the limit on size.");
const damaged = (what: string, cause?: unknown): Error => new Error(`The catalog's ${what} is damaged.`, { cause });

function readHeader(line: Uint8Array): PackHeader {
  const header = parseJson(line, 'header');
  const { format, bytes, parts } = isRecord(header) ? header : {};
  if (typeof format === 'number' && format !== PACK_FORMAT) {
    throw new Error(`The catalog is packed in format ${format}, and this version reads format ${PACK_FORMAT}.`);
  }
  const areNames = Array.isArray(parts) && parts.every((name): name is string => typeof name === 'string');
  if (format !== PACK_FORMAT || typeof bytes !== 'number' || bytes < 0 || !areNames) throw damaged('header');
  return { format, bytes, parts };
}

function parseJson(json: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(json));
  } catch (cause) {
    throw damaged(what, cause);
  }
}

/** Returns a catalog that reads file contents from the parts lazily. */
export function openPackIndex(digest: string, index: PackIndex, part: (name: string) => Uint8Array): Catalog {
  const blobs = new Map(index.blobs.map((blob) => [blob[0], blob]));
  const toFileRef = (position: number): FileRef => {
    const [fileDigest, bytes] = at(index.blobs, position);
    return { digest: fileDigest, bytes };
  };
  const toLibraryKey = (library: number): string => `${digestToPartName(digest)}-${library}`;
  const toSkill = (skill: PackedSkill): Skill => {
    const getPath = (position: number): string => at(at(index.libraries, skill.library), position)[0];
    const [files, sharedFiles] = [skill.files.map(getPath), skill.sharedFiles.map(getPath)];
    return { ...skill, body: toFileRef(skill.body), library: toLibraryKey(skill.library), files, sharedFiles };
  };
  const readStored = (file: FileRef): Uint8Array => {
    const blob = blobs.get(file.digest);
    if (!blob) throw new Error(`The catalog holds no file with the digest ${file.digest}.`);
    return sliceBlob(blob, (position) => part(at(index.parts, position)));
  };
  const toFile = ([, blob, executable]: PackedFile): FileRef =>
    executable ? { ...toFileRef(blob), executable: true } : toFileRef(blob);
  const libraries = index.libraries.map((files) => new Map(files.map((file) => [file[0], toFile(file)])));
  return {
    skills: new Map(index.skills.map((skill) => [skill.id, toSkill(skill)])),
    agents: new Map(index.agents.map((agent) => [agent.id, agent])),
    mcpServers: new Map(index.mcpServers.map((server) => [server.id, server])),
    tools: new Map(index.tools.map((tool) => [tool.id, tool])),
    libraries: new Map(libraries.map((library, position) => [toLibraryKey(position), library])),
    problems: index.problems,
    readStored,
    read(file) {
      const bytes = decompress(readStored(file), file.bytes, `file ${file.digest}`);
      if (sha256Hex(bytes) !== file.digest) throw damaged(`file ${file.digest}`);
      return bytes;
    },
  };
}

function at<T>(list: readonly T[], position: number): T {
  const item = list[position];
  if (item === undefined) throw new Error("The catalog's index refers to a missing item.");
  return item;
}

function sliceBlob([, , first, offset, length]: PackedBlob, partAt: (position: number) => Uint8Array): Uint8Array {
  const span = length === 0 ? 0 : Math.ceil((offset + length) / PART_BYTES);
  const parts = Array.from({ length: span }, (_, step) => partAt(first + step));
  return (span === 1 ? at(parts, 0) : Buffer.concat(parts)).subarray(offset, offset + length);
}

/** Never inflates beyond the size that the index declares. */
function decompress(stored: Uint8Array, bytes: number, what: string): Uint8Array {
  if (stored.length === bytes) return stored;
  let inflated: Uint8Array;
  try {
    inflated = inflateRawSync(stored, { maxOutputLength: bytes });
  } catch (cause) {
    if (getErrorCode(cause) !== 'ERR_BUFFER_TOO_LARGE') throw damaged(what, cause);
    throw new Error(`The catalog's ${what} inflates past its stated size of ${formatBytes(bytes)}.`, { cause });
  }
  if (inflated.length !== bytes) throw damaged(what);
  return inflated;
}
