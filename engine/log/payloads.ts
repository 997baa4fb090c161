import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { createGunzip, gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import { formatBytes, KiB, MiB } from '../../core/limits.ts';
import {
  BLOB_NAME_CHARS,
  computeBlobName,
  MAX_INLINE_BYTES,
  maxPackedBytes,
  type BlobPayload,
  type Payload,
} from '../../core/run/payload.ts';
import { truncateBytes } from '../../core/text.ts';
import { PermanentStoreError, type BlobStore, type BlobUse } from '../store.ts';

/**
 * A text longer than `inline` is stored as a blob, so that no graph or batch of results outgrows an API object.
 *
 * A record's limit fits a last turn and its result. A larger record holds many steps' reports, which compress well.
 *
 * No blob that decompresses to more than `max` is written or read. A worker's report is always smaller.
 */
const SIZES: Record<BlobUse, { inline: number; max: number }> = {
  payload: { inline: MAX_INLINE_BYTES, max: 64 * MiB },
  record: { inline: 48 * KiB, max: 128 * MiB },
};

/** How much of a blob's text is also kept in the log. */
export const PAYLOAD_START_BYTES = KiB;

/** Compression takes several times the text's size, so twenty 8 MiB outputs at once would exceed a pod's memory. */
const oneAtATime = pLimit(1);

/** The payload is valid once `put` has succeeded. `put` is idempotent. */
export interface PackedPayload {
  payload: Payload;
  put(blobs: BlobStore, signal: AbortSignal): Promise<void>;
}

/** Keeps a short text inline, and compresses a longer one for storage as a blob. */
export async function packPayload(text: string, use: BlobUse = 'payload', inline?: number): Promise<PackedPayload> {
  const { max } = SIZES[use];
  const bytes = Buffer.byteLength(text);
  if (bytes <= (inline ?? SIZES[use].inline)) return { payload: { text }, put: () => Promise.resolve() };
  if (bytes > max) {
    const limit = formatBytes(max);
    throw new PermanentStoreError(`a ${use} of ${formatBytes(bytes)} can't be stored: the limit is ${limit}`);
  }
  return oneAtATime(() => compress(text, use));
}

async function compress(text: string, use: BlobUse): Promise<PackedPayload> {
  const content = Buffer.from(text);
  const payload = { blob: computeBlobName(content), bytes: content.length, start: getTextStart(content) };
  return toPacked(payload, await promisify(gzip)(content), use);
}

const getTextStart = (content: Buffer): string =>
  truncateBytes(content.toString('utf8', 0, 2 * PAYLOAD_START_BYTES), PAYLOAD_START_BYTES);

function toPacked(payload: BlobPayload, packed: Uint8Array, use: BlobUse): PackedPayload {
  return { payload, put: (blobs, signal) => blobs.put(payload.blob, packed, signal, use) };
}

/** Returns undefined unless the compressed blob matches its name and size. It never holds the whole text. */
export async function verifyPackedBlob(
  { name, bytes }: { name: string; bytes: number },
  packed: Uint8Array,
): Promise<PackedPayload | undefined> {
  const hash = createHash('sha256');
  const first: Buffer[] = [];
  let length = 0;
  try {
    for await (const piece of createGunzip({ chunkSize: 128 * KiB }).end(packed) as AsyncIterable<Buffer>) {
      if (length < 2 * PAYLOAD_START_BYTES) first.push(piece);
      length += piece.length;
      if (length > bytes) return undefined;
      hash.update(piece);
    }
  } catch {
    return undefined;
  }
  if (length !== bytes || hash.digest('hex').slice(0, BLOB_NAME_CHARS) !== name) return undefined;
  return toPacked({ blob: name, bytes, start: getTextStart(Buffer.concat(first)) }, packed, 'payload');
}

export async function readPayload(
  blobs: BlobStore,
  payload: Payload,
  signal: AbortSignal,
  use: BlobUse = 'payload',
): Promise<string> {
  if ('text' in payload) return payload.text;
  const { blob, bytes } = payload;
  const packed = await readPackedBlob(blobs, payload, signal, use);
  // With a chunk size that fits the whole text, zlib never copies it.
  const sizes = { maxOutputLength: bytes, chunkSize: Math.max(64, bytes + 1) };
  const content = await promisify(gunzip)(packed, sizes).catch(() => undefined);
  if (content?.length !== bytes || computeBlobName(content) !== blob) {
    throw new PermanentStoreError(`the run's blob ${blob} is damaged`);
  }
  return content.toString();
}

/** Returns the blob still compressed. Whoever decompresses it must verify it. */
export async function readPackedBlob(
  blobs: BlobStore,
  { blob, bytes }: BlobPayload,
  signal: AbortSignal,
  use: BlobUse = 'payload',
): Promise<Uint8Array> {
  const { max } = SIZES[use];
  if (bytes > max) {
    throw new PermanentStoreError(`the run's blob ${blob} claims ${bytes} bytes, and the limit is ${formatBytes(max)}`);
  }
  const packed = await blobs.get(blob, signal, maxPackedBytes(bytes));
  if (packed?.length) return packed;
  throw new PermanentStoreError(`the run's blob ${blob} is ${packed ? 'damaged' : 'missing'}`);
}
