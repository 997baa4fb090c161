import { z } from 'zod';
import { KiB } from '../../core/limits.ts';
import { bodySchema, entrySchema } from '../../core/run/entry.ts';
import type { Commit } from '../../core/run/entry.ts';
import { readBody, storeBody } from './bodies.ts';
import { LastingStoreError } from './store.ts';
import type { Blobs } from './store.ts';

const VERSION = 1;

/** Past this a record's entries go to a blob, so that no graph or group of results outgrows an object. */
const INLINE_BYTES = 96 * KiB;

const entriesSchema = z.array(entrySchema);

const recordSchema = z.object({
  version: z.literal(VERSION),
  sequence: z.int(),
  /** Unique to one opening of the log, so that a writer knows its own record. */
  writer: z.string(),
  at: z.number(),
  entries: z.union([entriesSchema, bodySchema]),
});

export class NewerFormatError extends LastingStoreError {}

export async function encodeRecord(
  head: { sequence: number; writer: string },
  { at, entries }: Commit,
  blobs: Blobs,
  signal: AbortSignal,
): Promise<string> {
  const body = await storeBody(blobs, JSON.stringify(entries), signal, INLINE_BYTES);
  return JSON.stringify({ version: VERSION, ...head, at, entries: 'text' in body ? entries : body });
}

export function writerOf(record: string): unknown {
  return (JSON.parse(record) as { writer?: unknown }).writer;
}

export async function decodeRecord(text: string, sequence: number, blobs: Blobs, signal: AbortSignal): Promise<Commit> {
  const parse = <T>(schema: z.ZodType<T>, json: string): T => {
    try {
      return schema.parse(JSON.parse(json));
    } catch (cause) {
      throw new LastingStoreError(`record ${sequence} of the run's log is damaged`, { cause });
    }
  };
  const { version } = parse(z.object({ version: z.int() }), text);
  if (version > VERSION) {
    throw new NewerFormatError(`the run's log has format ${version}, from a newer Skillwave. Upgrade to open it.`);
  }
  const { at, entries, sequence: stored } = parse(recordSchema, text);
  if (stored !== sequence) throw new LastingStoreError(`record ${sequence} of the run's log is missing`);
  return {
    at,
    entries: Array.isArray(entries) ? entries : parse(entriesSchema, await readBody(blobs, entries, signal)),
  };
}
