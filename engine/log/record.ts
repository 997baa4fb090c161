import { z } from 'zod';
import { runEventSchema, type Commit } from '../../core/run/events.ts';
import { payloadSchema } from '../../core/run/payload.ts';
import { truncate } from '../../core/text.ts';
import { PermanentStoreError, type BlobStore } from '../store.ts';
import { migrateCommits, migrateEvents, migrateRecord } from './migrate.ts';
import { packPayload, readPayload } from './payloads.ts';

/**
 * The version that this release writes. Any new or renamed kind or field needs a new one once this one is released, so
 * that an older release leaves the log untouched. Older versions are converted in migrate.ts.
 */
const VERSION = 3;

/** The archive is the record that replaces a succeeded run's first records once their checkpoints expire. */
export const ARCHIVE_SEQUENCE = 0;

const eventsSchema = z.array(runEventSchema);
const commitsSchema = z.array(z.object({ at: z.number(), events: eventsSchema }));
const headSchema = z.object({ version: z.int(), sequence: z.unknown().optional() });

const recordSchema = headSchema.extend({
  /** Unique to one opening of the log, so that a writer can recognize its own record. */
  writer: z.string(),
  at: z.number(),
  events: z.union([eventsSchema, payloadSchema]),
});

const archiveSchema = headSchema.extend({
  /** The archive replaces the records from 1 to this number, whether or not they still exist. */
  through: z.int().positive(),
  commits: z.union([commitsSchema, payloadSchema]),
});

/** The log must be left untouched, because rewriting it would drop whatever this release does not understand. */
export class NewerFormatError extends PermanentStoreError {
  constructor(what: string) {
    const advice = 'It is left untouched. Upgrade to open it.';
    super(`the run's log was written by a newer release of Skillwave: ${what}. ${advice}`);
  }
}

export async function encodeRecord(
  head: { sequence: number; writer: string },
  { at, events }: Commit,
  blobs: BlobStore,
  signal: AbortSignal,
): Promise<string> {
  // Strip fields that the schema lacks. A reader would take them for a newer release's.
  const known = eventsSchema.safeParse(events).data ?? events;
  return JSON.stringify({ version: VERSION, ...head, at, events: await offload(known, blobs, signal) });
}

export async function encodeArchive(commits: Commit[], blobs: BlobStore, signal: AbortSignal): Promise<string> {
  const head = { version: VERSION, sequence: ARCHIVE_SEQUENCE, through: commits.length };
  return JSON.stringify({ ...head, commits: await offload(commits, blobs, signal) });
}

/** Returns the value itself if it is small. Otherwise stores it as a blob and returns the blob's payload. */
async function offload(value: object, blobs: BlobStore, signal: AbortSignal): Promise<object> {
  const packed = await packPayload(JSON.stringify(value), 'record');
  await packed.put(blobs, signal);
  return 'text' in packed.payload ? value : packed.payload;
}

export function parseRecordWriter(record: string): unknown {
  return (JSON.parse(record) as { writer?: unknown }).writer;
}

/** Returns the record's sequence number, or undefined if the record is damaged. */
export function parseRecordSequence(record: string): number | undefined {
  try {
    return z.object({ sequence: z.int() }).parse(JSON.parse(record)).sequence;
  } catch {
    return undefined;
  }
}

export function parseArchivedThrough(archive: string): number {
  return parseEnvelope(archiveSchema.pick({ through: true }).loose(), archive, ARCHIVE_SEQUENCE).through;
}

export async function decodeRecord(
  text: string,
  sequence: number,
  blobs: BlobStore,
  signal: AbortSignal,
): Promise<Commit> {
  const { version, at, events } = parseEnvelope(recordSchema, text, sequence);
  if (Array.isArray(events)) return { at, events };
  const stored = parseJson(await readPayload(blobs, events, signal, 'record'), sequence);
  return { at, events: validate(eventsSchema, version < VERSION ? migrateEvents(stored) : stored, sequence) };
}

export async function decodeArchive(text: string, blobs: BlobStore, signal: AbortSignal): Promise<Commit[]> {
  const archive = parseEnvelope(archiveSchema, text, ARCHIVE_SEQUENCE);
  let { commits } = archive;
  if (!Array.isArray(commits)) {
    const stored = parseJson(await readPayload(blobs, commits, signal, 'record'), ARCHIVE_SEQUENCE);
    commits = validate(commitsSchema, archive.version < VERSION ? migrateCommits(stored) : stored, ARCHIVE_SEQUENCE);
  }
  if (commits.length !== archive.through) throw buildDamagedError(ARCHIVE_SEQUENCE);
  return commits;
}

/** Checks the version and the sequence number before anything else, since a newer record may have any shape. */
function parseEnvelope<T>(schema: z.ZodType<T>, text: string, sequence: number): T {
  const value = parseJson(text, sequence);
  const { version, sequence: stored } = validate(headSchema.loose(), value, sequence);
  if (version > VERSION) throw new NewerFormatError(`record ${sequence} has format ${version}`);
  if (version < 1 || typeof stored !== 'number') throw buildDamagedError(sequence);
  if (stored !== sequence) throw new PermanentStoreError(`record ${sequence} of the run's log is missing`);
  return validate(schema, version < VERSION ? migrateRecord(value) : value, sequence);
}

function parseJson(json: string, sequence: number): unknown {
  try {
    return JSON.parse(json);
  } catch (cause) {
    throw buildDamagedError(sequence, cause);
  }
}

function validate<T>(schema: z.ZodType<T>, value: unknown, sequence: number): T {
  const { data, error } = schema.safeParse(value, { reportInput: true });
  const unknown = error ? findUnknownName(error.issues) : findUnknownField(value, data);
  if (unknown) throw new NewerFormatError(`record ${sequence} has ${unknown}`);
  if (error) throw buildDamagedError(sequence, error);
  return data;
}

/** Finds a kind, reason or other enum value that this release does not know. */
function findUnknownName(issues: readonly z.core.$ZodIssue[]): string | undefined {
  for (const issue of issues) {
    const field = String(issue.path.at(-1));
    const isKind = issue.code === 'invalid_union' && issue.discriminator !== undefined;
    const name: unknown = isKind ? Reflect.get(Object(issue.input), field) : issue.input;
    if ((isKind || issue.code === 'invalid_value') && typeof name === 'string') {
      return `the unknown ${field} "${truncate(name, 60)}"`;
    }
    const inner = issue.code === 'invalid_union' ? findUnknownName(issue.errors.flat()) : undefined;
    if (inner) return inner;
  }
  return undefined;
}

/** Finds a field of the stored value that parsing dropped. */
function findUnknownField(stored: unknown, parsed: unknown): string | undefined {
  if (stored === parsed || typeof stored !== 'object' || stored === null) return undefined;
  for (const [field, value] of Object.entries(stored)) {
    if (!(field in Object(parsed))) return `the unknown field "${truncate(field, 60)}"`;
    const inner = findUnknownField(value, Reflect.get(Object(parsed), field));
    if (inner) return inner;
  }
  return undefined;
}

const buildDamagedError = (sequence: number, cause?: unknown): PermanentStoreError =>
  new PermanentStoreError(`record ${sequence} of the run's log is damaged`, { cause });
