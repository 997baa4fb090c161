import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { createGunzip, gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import { firstBytes } from '../../core/input/text.ts';
import { formatBytes, KiB, MiB } from '../../core/limits.ts';
import { BLOB_NAME_CHARS, blobName, INLINE_BYTES, packedAtMost } from '../../core/run/blob.ts';
import type { Body } from '../../core/run/entry.ts';
import { LastingStoreError } from './store.ts';
import type { Blobs, BlobUse } from './store.ts';

/**
 * Past `inline`, text goes to a blob, so that no graph or group of results outgrows an object.
 * A record has room for a last turn and its result. A larger one is many steps' reports, which compress well.
 * No blob is written or read that inflates past `most`. A worker's report is smaller than that.
 */
const SIZES: Record<BlobUse, { inline: number; most: number }> = {
  body: { inline: INLINE_BYTES, most: 64 * MiB },
  record: { inline: 48 * KiB, most: 128 * MiB },
};

/** How much of a blob's text the log holds. */
export const START_BYTES = KiB;

export type BlobBody = Extract<Body, { blob: string }>;

/** Compressing takes several times the text's memory. Twenty outputs of 8 MiB at once would pass a pod's limit. */
const oneAtATime = pLimit(1);

/** The body holds once `put` has succeeded, which is safe to repeat. */
export interface Packed {
  body: Body;
  put(blobs: Blobs, signal: AbortSignal): Promise<void>;
}

/** Keeps short text as it is, and compresses longer text for a blob. */
export async function packBody(text: string, use: BlobUse = 'body', inline = SIZES[use].inline): Promise<Packed> {
  const { most } = SIZES[use];
  const bytes = Buffer.byteLength(text);
  if (bytes <= inline) return { body: { text }, put: () => Promise.resolve() };
  if (bytes > most) {
    throw new LastingStoreError(`a ${use} of ${formatBytes(bytes)} can't be stored: the limit is ${formatBytes(most)}`);
  }
  return oneAtATime(() => compress(text, use));
}

async function compress(text: string, use: BlobUse): Promise<Packed> {
  const content = Buffer.from(text);
  const body = { blob: blobName(content), bytes: content.length, start: startOfText(content) };
  return { body, put: putting(body.blob, await promisify(gzip)(content), use) };
}

const startOfText = (content: Buffer): string => firstBytes(content.toString('utf8', 0, 2 * START_BYTES), START_BYTES);

const putting =
  (blob: string, packed: Uint8Array, use: BlobUse): Packed['put'] =>
  (blobs, signal) =>
    blobs.put(blob, packed, signal, use);

/** A blob that a worker compressed, if it is what its name and size say. Its text is never in memory whole. */
export async function checkPacked(
  { name, bytes }: { name: string; bytes: number },
  packed: Uint8Array,
): Promise<Packed | undefined> {
  const hash = createHash('sha256');
  const first: Buffer[] = [];
  let length = 0;
  try {
    for await (const piece of createGunzip({ chunkSize: 128 * KiB }).end(packed) as AsyncIterable<Buffer>) {
      if (length < 2 * START_BYTES) first.push(piece);
      length += piece.length;
      if (length > bytes) return undefined;
      hash.update(piece);
    }
  } catch {
    return undefined;
  }
  if (length !== bytes || hash.digest('hex').slice(0, BLOB_NAME_CHARS) !== name) return undefined;
  return { body: { blob: name, bytes, start: startOfText(Buffer.concat(first)) }, put: putting(name, packed, 'body') };
}

export async function readBody(blobs: Blobs, body: Body, signal: AbortSignal, use: BlobUse = 'body'): Promise<string> {
  if ('text' in body) return body.text;
  const { blob, bytes } = body;
  const packed = await readPacked(blobs, body, signal, use);
  // With room for all of it in one chunk, the text is never copied.
  const sizes = { maxOutputLength: bytes, chunkSize: Math.max(64, bytes + 1) };
  const content = await promisify(gunzip)(packed, sizes).catch(() => undefined);
  if (content?.length !== bytes || blobName(content) !== blob) {
    throw new LastingStoreError(`the run's blob ${blob} is damaged`);
  }
  return content.toString();
}

/** The blob as it is stored. Whoever inflates it checks it. */
export async function readPacked(
  blobs: Blobs,
  { blob, bytes }: BlobBody,
  signal: AbortSignal,
  use: BlobUse = 'body',
): Promise<Uint8Array> {
  const { most } = SIZES[use];
  if (bytes > most) {
    throw new LastingStoreError(`the run's blob ${blob} claims ${bytes} bytes, and the limit is ${formatBytes(most)}`);
  }
  const packed = await blobs.get(blob, signal, packedAtMost(bytes));
  if (packed?.length) return packed;
  throw new LastingStoreError(`the run's blob ${blob} is ${packed ? 'damaged' : 'missing'}`);
}
