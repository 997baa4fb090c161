// A long text is stored and sent as a blob: compressed with gzip, and named by a digest of its content.
import { z } from 'zod';
import { sha256Hex } from '../digest.ts';
import { KiB } from '../limits.ts';

/** A text in the log: inline if it is short, or else the name of a blob and the start of the text. */
export const payloadSchema = z.union([
  z.object({ text: z.string() }),
  z.object({ blob: z.string(), bytes: z.int(), start: z.string() }),
]);

export type Payload = z.infer<typeof payloadSchema>;
export type BlobPayload = Extract<Payload, { blob: string }>;

/** A longer text becomes a blob, both in the log and between worker and controller. */
export const MAX_INLINE_BYTES = 16 * KiB;

export const BLOB_NAME_CHARS = 32;

export const computeBlobName = (content: Uint8Array): string => sha256Hex(content).slice(0, BLOB_NAME_CHARS);

/** The largest size that a text of this length can have after compression and encryption. */
export const maxPackedBytes = (bytes: number): number => Math.ceil(bytes * 1.01) + KiB;

/** Returns the size of the text, whether it is inline or in a blob. */
export function getPayloadBytes(payload: Payload | undefined): number {
  if (!payload) return 0;
  return 'text' in payload ? Buffer.byteLength(payload.text) : payload.bytes;
}

/** Returns the text if it is inline, or else the start of it that the log holds. */
export function getPayloadStart(payload: Payload): string {
  return 'text' in payload ? payload.text : payload.start;
}
