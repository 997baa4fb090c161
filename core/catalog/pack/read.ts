import { inflateRawSync } from 'node:zlib';
import { digestOf } from '../../digest.ts';
import { isFields } from '../../input/fields.ts';
import { codeOf } from '../../input/problem.ts';
import { formatBytes } from '../../limits.ts';
import type { Catalog, FileRef, Skill } from '../catalog.ts';
import { FORMAT, hasTooManyValues, MAX_INDEX_BYTES, nameFor, PART_BYTES, partName } from './format.ts';
import type { Blob, Header, Index, PackedSkill } from './format.ts';

export type ReadPart = (name: string) => Uint8Array | undefined;

/** Gives each part once it is known to be what its name says, and throws otherwise. */
export function verifiedParts(readPart: ReadPart): (name: string) => Uint8Array {
  const verified = new Map<string, Uint8Array>();
  return (name) => {
    const known = verified.get(name);
    if (known) return known;
    const bytes = readPart(name);
    if (!bytes) throw new Error(`The catalog's part ${name} is missing.`);
    if (partName(bytes) !== name) throw new Error(`The catalog's part ${name} does not match its digest.`);
    verified.set(name, bytes);
    return bytes;
  };
}

/** Told of bytes before they are inflated. It throws where they are too many. */
export type Spend = (bytes: number) => void;

/** The index as JSON gives it. The caller knows whether to trust its shape. */
export function readIndex(digest: string, part: (name: string) => Uint8Array, spend?: Spend): unknown {
  const root = part(nameFor(digest));
  if (digestOf(root) !== digest) throw new Error(`The catalog does not match its digest ${digest}.`);
  const end = root.indexOf(0x0a);
  const header = readHeader(root.subarray(0, end));
  if (header.bytes > MAX_INDEX_BYTES || header.parts.length > Math.ceil(header.bytes / PART_BYTES)) throw tooLarge();
  spend?.(header.bytes);
  const stored = Buffer.concat([root.subarray(end + 1), ...header.parts.map(part)]);
  const json = fromStored(stored, header.bytes, 'index');
  if (hasTooManyValues(json)) throw tooLarge();
  return parseJson(json, 'index');
}

const tooLarge = (): Error => new Error("The catalog's index is past the limit for any catalog's.");
const damaged = (what: string, cause?: unknown): Error => new Error(`The catalog's ${what} is damaged.`, { cause });

function readHeader(line: Uint8Array): Header {
  const header = parseJson(line, 'header');
  const { format, bytes, parts } = isFields(header) ? header : {};
  if (typeof format === 'number' && format !== FORMAT) {
    throw new Error(`The catalog is packed in format ${format}, and this version reads format ${FORMAT}.`);
  }
  const areNames = Array.isArray(parts) && parts.every((name): name is string => typeof name === 'string');
  if (format !== FORMAT || typeof bytes !== 'number' || bytes < 0 || !areNames) throw damaged('header');
  return { format, bytes, parts };
}

function parseJson(json: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(json));
  } catch (cause) {
    throw damaged(what, cause);
  }
}

/** A catalog whose content stays in the parts until it is read. */
export function openIndex(digest: string, index: Index, part: (name: string) => Uint8Array): Catalog {
  const blobs = new Map(index.blobs.map((blob) => [blob[0], blob]));
  const refOf = (position: number): FileRef => {
    const [fileDigest, bytes] = at(index.blobs, position);
    return { digest: fileDigest, bytes };
  };
  const keyOf = (library: number): string => `${nameFor(digest)}-${library}`;
  const toSkill = (skill: PackedSkill): Skill => {
    const pathOf = (position: number): string => at(at(index.libraries, skill.library), position)[0];
    const [files, sharedFiles] = [skill.files.map(pathOf), skill.sharedFiles.map(pathOf)];
    return { ...skill, body: refOf(skill.body), library: keyOf(skill.library), files, sharedFiles };
  };
  const readStored = (file: FileRef): Uint8Array => {
    const blob = blobs.get(file.digest);
    if (!blob) throw new Error(`The catalog holds no file with the digest ${file.digest}.`);
    return storedBytes(blob, (position) => part(at(index.parts, position)));
  };
  const libraries = index.libraries.map(
    (files) =>
      new Map(files.map(([path, blob, runs]) => [path, runs ? { ...refOf(blob), executable: true } : refOf(blob)])),
  );
  return {
    skills: new Map(index.skills.map((skill) => [skill.id, toSkill(skill)])),
    agents: new Map(index.agents.map((agent) => [agent.id, agent])),
    mcpServers: new Map(index.mcpServers.map((server) => [server.id, server])),
    tools: new Map(index.tools.map((tool) => [tool.id, tool])),
    libraries: new Map(libraries.map((library, position) => [keyOf(position), library])),
    problems: index.problems,
    readStored,
    read(file) {
      const bytes = fromStored(readStored(file), file.bytes, `file ${file.digest}`);
      if (digestOf(bytes) !== file.digest) throw damaged(`file ${file.digest}`);
      return bytes;
    },
  };
}

function at<T>(list: readonly T[], position: number): T {
  const item = list[position];
  if (item === undefined) throw new Error("The catalog's index names something that it does not hold.");
  return item;
}

function storedBytes([, , first, offset, length]: Blob, partAt: (position: number) => Uint8Array): Uint8Array {
  const span = length === 0 ? 0 : Math.ceil((offset + length) / PART_BYTES);
  const parts = Array.from({ length: span }, (_, step) => partAt(first + step));
  return (span === 1 ? at(parts, 0) : Buffer.concat(parts)).subarray(offset, offset + length);
}

/** It never inflates past the size that the index gives. */
function fromStored(stored: Uint8Array, bytes: number, what: string): Uint8Array {
  if (stored.length === bytes) return stored;
  let inflated: Uint8Array;
  try {
    inflated = inflateRawSync(stored, { maxOutputLength: bytes });
  } catch (cause) {
    if (codeOf(cause) !== 'ERR_BUFFER_TOO_LARGE') throw damaged(what, cause);
    throw new Error(`The catalog's ${what} inflates past its stated size of ${formatBytes(bytes)}.`, { cause });
  }
  if (inflated.length !== bytes) throw damaged(what);
  return inflated;
}
