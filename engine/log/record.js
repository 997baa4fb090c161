import { z } from 'zod';
import { runEventSchema } from '../../core/run/events.ts';
import { payloadSchema } from '../../core/run/payload.ts';
import { truncate } from '../../core/text.ts';
import { PermanentStoreError } from '../store.ts';
import { packPayload, readPayload } from './payloads.ts';
/** Version 2 added optional fields, so a record of version 1 reads as it is. */
const VERSION = 2;
/** The number of the record that stands for a succeeded run's first records, once their checkpoints have expired. */
export const ARCHIVE_SEQUENCE = 0;
const entriesSchema = z.array(runEventSchema);
const commitsSchema = z.array(z.object({ at: z.number(), entries: entriesSchema }));
const headSchema = z.object({ version: z.int(), sequence: z.unknown().optional() });
const recordSchema = headSchema.extend({
    /** Unique to one opening of the log, so that a writer knows its own record. */
    writer: z.string(),
    at: z.number(),
    entries: z.union([entriesSchema, payloadSchema]),
});
const archiveSchema = headSchema.extend({
    /** It stands for the records from 1 to this, whether or not they are still there. */
    through: z.int().positive(),
    commits: z.union([commitsSchema, payloadSchema]),
});
/** The log must be left as it is: whoever wrote it anew would drop what this release does not know. */
export class NewerFormatError extends PermanentStoreError {
    constructor(what) {
        super(`the run's log was written by a newer release of Skillwave: ${what}. It is left untouched. Upgrade to open it.`);
    }
}
export async function encodeRecord(head, { at, entries }, blobs, signal) {
    // A field that the schema lacks would read as a newer release's.
    const known = entriesSchema.safeParse(entries).data ?? entries;
    return JSON.stringify({ version: VERSION, ...head, at, entries: await offload(known, blobs, signal) });
}
export async function encodeArchive(commits, blobs, signal) {
    const head = { version: VERSION, sequence: ARCHIVE_SEQUENCE, through: commits.length };
    return JSON.stringify({ ...head, commits: await offload(commits, blobs, signal) });
}
/** The value itself, or the body of the blob that it went to. */
async function offload(value, blobs, signal) {
    const packed = await packPayload(JSON.stringify(value), 'record');
    await packed.put(blobs, signal);
    return 'text' in packed.payload ? value : packed.payload;
}
export function parseRecordWriter(record) {
    return JSON.parse(record).writer;
}
/** The record's own number, or nothing where it is damaged. */
export function parseRecordSequence(record) {
    try {
        return z.object({ sequence: z.int() }).parse(JSON.parse(record)).sequence;
    }
    catch {
        return undefined;
    }
}
export function parseArchivedThrough(archive) {
    return parseEnvelope(archiveSchema.pick({ through: true }).loose(), archive, ARCHIVE_SEQUENCE).through;
}
export async function decodeRecord(text, sequence, blobs, signal) {
    const { at, entries } = parseEnvelope(recordSchema, text, sequence);
    if (Array.isArray(entries))
        return { at, entries };
    return { at, entries: parse(entriesSchema, await readPayload(blobs, entries, signal, 'record'), sequence) };
}
export async function decodeArchive(text, blobs, signal) {
    const { through, commits: stored } = parseEnvelope(archiveSchema, text, ARCHIVE_SEQUENCE);
    const commits = Array.isArray(stored)
        ? stored
        : parse(commitsSchema, await readPayload(blobs, stored, signal, 'record'), ARCHIVE_SEQUENCE);
    if (commits.length !== through)
        throw buildDamagedError(ARCHIVE_SEQUENCE);
    return commits;
}
function parseEnvelope(schema, text, sequence) {
    const value = parseJson(text, sequence);
    const { version, sequence: stored } = validate(headSchema.loose(), value, sequence);
    if (version > VERSION)
        throw new NewerFormatError(`record ${sequence} has format ${version}`);
    if (version < 1 || typeof stored !== 'number')
        throw buildDamagedError(sequence);
    if (stored !== sequence)
        throw new PermanentStoreError(`record ${sequence} of the run's log is missing`);
    return validate(schema, value, sequence);
}
function parse(schema, json, sequence) {
    return validate(schema, parseJson(json, sequence), sequence);
}
function parseJson(json, sequence) {
    try {
        return JSON.parse(json);
    }
    catch (cause) {
        throw buildDamagedError(sequence, cause);
    }
}
function validate(schema, value, sequence) {
    const { data, error } = schema.safeParse(value, { reportInput: true });
    const unknown = error ? findUnknownName(error.issues) : findUnknownField(value, data);
    if (unknown)
        throw new NewerFormatError(`record ${sequence} has ${unknown}`);
    if (error)
        throw buildDamagedError(sequence, error);
    return data;
}
/** A kind, a reason or another name of a fixed list, that this release's list lacks. */
function findUnknownName(issues) {
    for (const issue of issues) {
        const field = String(issue.path.at(-1));
        const isKind = issue.code === 'invalid_union' && issue.discriminator !== undefined;
        const name = isKind ? Reflect.get(Object(issue.input), field) : issue.input;
        if ((isKind || issue.code === 'invalid_value') && typeof name === 'string') {
            return `the unknown ${field} "${truncate(name, 60)}"`;
        }
        const inner = issue.code === 'invalid_union' ? findUnknownName(issue.errors.flat()) : undefined;
        if (inner)
            return inner;
    }
    return undefined;
}
/** A field of the stored value that parsing dropped. */
function findUnknownField(stored, parsed) {
    if (stored === parsed || typeof stored !== 'object' || stored === null)
        return undefined;
    for (const [field, value] of Object.entries(stored)) {
        if (!(field in Object(parsed)))
            return `the unknown field "${truncate(field, 60)}"`;
        const inner = findUnknownField(value, Reflect.get(Object(parsed), field));
        if (inner)
            return inner;
    }
    return undefined;
}
const buildDamagedError = (sequence, cause) => new PermanentStoreError(`record ${sequence} of the run's log is damaged`, { cause });
