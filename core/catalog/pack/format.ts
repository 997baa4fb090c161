import { sha256Hex } from '../../digest.ts';
import { KiB, limits } from '../../limits.ts';
import type { Diagnostic } from '../../parse/diagnostics.ts';
import type { CatalogAgent, CatalogEntry, McpServer, Skill } from '../catalog.ts';

/*
 * A pack is a set of content-addressed parts. The root part starts with one line of JSON, the `PackHeader`. The index
 * follows that line if it fits, and otherwise has parts of its own. The index and each file are stored as raw DEFLATE,
 * or uncompressed if that is no larger.
 */

export const PACK_FORMAT = 1;

/** This is 240 KiB in base64, which fits the 256 KiB annotation that a client-side `kubectl apply` writes. */
export const PART_BYTES = 180 * KiB;

/** The index holds descriptions and paths, never bodies. */
export const MAX_INDEX_BYTES = 2 * limits.catalogBytes;

/** A parsed value takes many times its JSON size. 10,000 skills with ten files each are below this limit. */
const MAX_INDEX_VALUES = 1_500_000;

/** Whether the index has too many JSON values to parse safely. Counts commas and opening brackets outside strings. */
export function hasTooManyValues(json: Uint8Array): boolean {
  if (json.length <= MAX_INDEX_VALUES) return false;
  const [quote, backslash, comma, bracket, brace] = Buffer.from('"\\,[{');
  let values = 0;
  let isQuoted = false;
  for (let at = 0; at < json.length && values <= MAX_INDEX_VALUES; at++) {
    const byte = json[at];
    if (byte === backslash) at++;
    else if (byte === quote) isQuoted = !isQuoted;
    else if (!isQuoted && (byte === comma || byte === bracket || byte === brace)) values++;
  }
  return values > MAX_INDEX_VALUES;
}

export interface PackHeader {
  format: number;
  /** The inflated size of the index. */
  bytes: number;
  parts: string[];
}

/** Locates a file's content. It starts at `offset` in one part and may continue through the following parts. */
export type PackedBlob = [digest: string, bytes: number, part: number, offset: number, storedBytes: number];

export type PackedFile = [path: string, blob: number, executable: 0 | 1];

/** The numbers are indexes: `body` into the blobs, `library` into the libraries, and the files into that library. */
export interface PackedSkill extends Omit<Skill, 'body' | 'library' | 'files' | 'sharedFiles'> {
  body: number;
  library: number;
  files: number[];
  sharedFiles: number[];
}

export interface PackIndex {
  /** In content order, so a name appears twice if two parts are identical. */
  parts: string[];
  blobs: PackedBlob[];
  libraries: PackedFile[][];
  skills: PackedSkill[];
  agents: CatalogAgent[];
  mcpServers: McpServer[];
  tools: CatalogEntry[];
  problems: Diagnostic[];
}

export function digestToPartName(digest: string): string {
  return digest.slice(0, 24);
}

export function computePartName(bytes: Uint8Array): string {
  return digestToPartName(sha256Hex(bytes));
}
