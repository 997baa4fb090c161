import { z } from 'zod';
import { bodySchema, entrySchema } from '../../core/run/entry.ts';
import type { Commit } from '../../core/run/entry.ts';
import { packBody, readBody } from './bodies.ts';
import { LastingStoreError } from './store.ts';
import type { Blobs } from './store.ts';

/** Version 2 added optional fields, so a record of version 1 reads as it is. */
const VERSION = 2;

/** The number of the record that stands for a succeeded run's first records, once their checkpoints have expired. */
export const ARCHIVE = 0;

const entriesSchema = z.array(entrySchema);
const commitsSchema = z.array(z.object({ at: z.number(), entries: entriesSchema }));
const headSchema = z.object({ version: z.int(), sequence: z.unknown().optional() });

const recordSchema = z.object({
  /** Unique to one opening of the log, so that a writer knows its own record. */
  writer: z.string(),
  at: z.number(),
  entries: z.union([entriesSchema, bodySchema]),
});

const archiveSchema = z.object({
  /** It stands for the records from 1 to this, whether or not they are still there. */
  through: z.int().positive(),
  commits: z.union([commitsSchema, bodySchema]),
});

export class NewerFormatError extends LastingStoreError {}

export async function encodeRecord(
  head: { sequence: number; writer: string },
  { at, entries }: Commit,
  blobs: Blobs,
  signal: AbortSignal,
): Promise<string> {
  return JSON.stringify({ version: VERSION, ...head, at, entries: await stow(entries, blobs, signal) });
}

export async function encodeArchive(commits: Commit[], blobs: Blobs, signal: AbortSignal): Promise<string> {
  const head = { version: VERSION, sequence: ARCHIVE, through: commits.length };
  return JSON.stringify({ ...head, commits: await stow(commits, blobs, signal) });
}

/** The value itself, or the body of the blob that it went to. */
async function stow(value: object, blobs: Blobs, signal: AbortSignal): Promise<object> {
  const packed = await packBody(JSON.stringify(value), 'record');
  await packed.put(blobs, signal);
  return 'text' in packed.body ? value : packed.body;
}

export function writerOf(record: string): unknown {
  return (JSON.parse(record) as { writer?: unknown }).writer;
}

/** The record's own number, or nothing where it is damaged. */
export function sequenceOf(record: string): number | undefined {
  try {
    return z.object({ sequence: z.int() }).parse(JSON.parse(record)).sequence;
  } catch {
    return undefined;
  }
}

export function archivedThrough(archive: string): number {
  return open(archiveSchema.pick({ through: true }), archive, ARCHIVE).through;
}

export async function decodeRecord(text: string, sequence: number, blobs: Blobs, signal: AbortSignal): Promise<Commit> {
  const { at, entries } = open(recordSchema, text, sequence);
  if (Array.isArray(entries)) return { at, entries };
  return { at, entries: parse(entriesSchema, await readBody(blobs, entries, signal, 'record'), sequence) };
}

export async function decodeArchive(text: string, blobs: Blobs, signal: AbortSignal): Promise<Commit[]> {
  const { through, commits: held } = open(archiveSchema, text, ARCHIVE);
  const commits = Array.isArray(held)
    ? held
    : parse(commitsSchema, await readBody(blobs, held, signal, 'record'), ARCHIVE);
  if (commits.length !== through) throw damaged(ARCHIVE);
  return commits;
}

function open<T>(schema: z.ZodType<T>, text: string, sequence: number): T {
  const { version, sequence: stored } = parse(headSchema, text, sequence);
  if (version > VERSION) {
    throw new NewerFormatError(`the run's log has format ${version}, from a newer Skillwave. Upgrade to open it.`);
  }
  if (version < 1 || typeof stored !== 'number') throw damaged(sequence);
  if (stored !== sequence) throw new LastingStoreError(`record ${sequence} of the run's log is missing`);
  return parse(schema, text, sequence);
}

function parse<T>(schema: z.ZodType<T>, json: string, sequence: number): T {
  try {
    return schema.parse(JSON.parse(json));
  } catch (cause) {
    throw damaged(sequence, cause);
  }
}

const damaged = (sequence: number, cause?: unknown): LastingStoreError =>
  new LastingStoreError(`record ${sequence} of the run's log is damaged`, { cause });
