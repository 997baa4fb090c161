// A long text is kept and sent as a blob: compressed with gzip, and named by its content.
import { digestOf } from '../digest.ts';
import { KiB } from '../limits.ts';
import type { Body } from './entry.ts';

/** A longer text is a blob, in the log and between a worker and the controller. */
export const INLINE_BYTES = 16 * KiB;

export const BLOB_NAME_CHARS = 32;

export const blobName = (content: Uint8Array): string => digestOf(content).slice(0, BLOB_NAME_CHARS);

/** What compressing and sealing can add to text of this length. */
export const packedAtMost = (bytes: number): number => Math.ceil(bytes * 1.01) + KiB;

/** The size of the text, wherever it is kept. */
export function sizeOf(body: Body | undefined): number {
  if (!body) return 0;
  return 'text' in body ? Buffer.byteLength(body.text) : body.bytes;
}
