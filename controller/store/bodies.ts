import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import pLimit from 'p-limit';
import { digestOf } from '../../core/digest.ts';
import { firstBytes } from '../../core/input/text.ts';
import { formatBytes, KiB, MiB } from '../../core/limits.ts';
import type { Body } from '../../core/run/entry.ts';
import { LastingStoreError } from './store.ts';
import type { Blobs, BlobUse } from './store.ts';

/**
 * Past `inline`, text goes to a blob, so that no graph or group of results outgrows an object.
 * A record has room for a last turn and its result. A larger one is many steps' reports, which compress well.
 * No blob is written or read that inflates past `most`. A worker's report is smaller than that.
 */
const SIZES: Record<BlobUse, { inline: number; most: number }> = {
  body: { inline: 16 * KiB, most: 64 * MiB },
  record: { inline: 48 * KiB, most: 128 * MiB },
};

/** What compressing and sealing can add to text of this length. */
export const packedAtMost = (bytes: number): number => Math.ceil(bytes * 1.01) + KiB;

const nameOf = (content: string | Uint8Array): string => digestOf(content).slice(0, 32);

/** Compressing takes several times the text's memory. Twenty outputs of 8 MiB at once would pass a pod's limit. */
const oneAtATime = pLimit(1);

/** The body holds once `put` has succeeded, which is safe to repeat. */
export interface Packed {
  body: Body;
  put(blobs: Blobs, signal: AbortSignal): Promise<void>;
}

/** Keeps short text as it is, and compresses longer text for a blob. */
export async function packBody(text: string, use: BlobUse = 'body'): Promise<Packed> {
  const { inline, most } = SIZES[use];
  const bytes = Buffer.byteLength(text);
  if (bytes <= inline) return { body: { text }, put: () => Promise.resolve() };
  if (bytes > most) {
    throw new LastingStoreError(`a ${use} of ${formatBytes(bytes)} can't be stored: the limit is ${formatBytes(most)}`);
  }
  return oneAtATime(() => compress(text, use));
}

async function compress(text: string, use: BlobUse): Promise<Packed> {
  const content = Buffer.from(text);
  const blob = nameOf(content);
  // A slice would keep the whole text in memory for as long as the run is open.
  const start = Buffer.from(firstBytes(text, KiB)).toString();
  return { body: { blob, bytes: content.length, start }, put: putting(blob, await promisify(gzip)(content), use) };
}

const putting =
  (blob: string, packed: Uint8Array, use: BlobUse): Packed['put'] =>
  (blobs, signal) =>
    blobs.put(blob, packed, signal, use);

export async function readBody(blobs: Blobs, body: Body, signal: AbortSignal, use: BlobUse = 'body'): Promise<string> {
  if ('text' in body) return body.text;
  const { blob, bytes } = body;
  const { most } = SIZES[use];
  if (bytes > most) {
    throw new LastingStoreError(`the run's blob ${blob} claims ${bytes} bytes, and the limit is ${formatBytes(most)}`);
  }
  const packed = await blobs.get(blob, signal, packedAtMost(bytes));
  const content = packed && (await promisify(gunzip)(packed, { maxOutputLength: bytes }).catch(() => undefined));
  if (content?.length !== bytes || nameOf(content) !== blob) {
    throw new LastingStoreError(`the run's blob ${blob} is ${packed ? 'damaged' : 'missing'}`);
  }
  return content.toString();
}
