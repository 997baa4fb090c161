// A long text is kept and sent as a blob: compressed with gzip, and named by its content.
import { z } from 'zod';
import { sha256Hex } from '../digest.ts';
import { KiB } from '../limits.ts';

/** A longer text is a blob, in the log and between a worker and the controller. */
export const MAX_INLINE_BYTES = 16 * KiB;

export const BLOB_NAME_CHARS = 32;

export const computeBlobName = (content: Uint8Array): string => sha256Hex(content).slice(0, BLOB_NAME_CHARS);

/** What compressing and sealing can add to text of this length. */
export const maxPackedBytes = (bytes: number): number => Math.ceil(bytes * 1.01) + KiB;

/** The size of the text, wherever it is kept. */
export function getPayloadBytes(payload: Payload | undefined): number {
  if (!payload) return 0;
  return 'text' in payload ? Buffer.byteLength(payload.text) : payload.bytes;
}

/** Text in the log: itself where it is short, or else the name of a blob and how the text starts. */
export const payloadSchema = z.union([
  z.object({ text: z.string() }),
  z.object({ blob: z.string(), bytes: z.int(), start: z.string() }),
]);

export type Payload = z.infer<typeof payloadSchema>;

/** The text, or as much of it as the log holds without a blob. */
export function getPayloadStart(body: Payload): string {
  return 'text' in body ? body.text : body.start;
}
