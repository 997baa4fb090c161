import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoff, sleep } from '../../core/clock.ts';
import { MiB } from '../../core/limits.ts';
import { PermanentStoreError, StorageFullError } from '../store.ts';
import { packPayload, PAYLOAD_START_BYTES, readPackedBlob, readPayload, } from './payloads.ts';
import { ARCHIVE_SEQUENCE, decodeArchive, decodeRecord, encodeRecord, parseArchivedThrough, parseRecordSequence, parseRecordWriter, } from './record.ts';
/** Another controller has written to the log. This one must drop the run. */
export class FencedError extends Error {
    name = 'FencedError';
}
/**
 * The records that an archive replaces are the fence against earlier writers, so they stay for this long after it.
 * A writer that has not been at the log's end for as long looks for an archive, which is the fence from then on.
 */
export const PRUNE_AFTER_MS = 15000;
const buildFencedError = (sequence) => new FencedError(`another controller wrote record ${sequence} of the run's log`);
/** Writes a run's log. Each call goes on trying through passing faults until its outcome is known. */
export class RunLog {
    #options;
    #pendingReads = new Map();
    #length;
    /** When the write of its last record began. */
    #lastAppendStartedAt;
    constructor(options) {
        this.#options = options;
        this.#length = options.length;
    }
    get length() {
        return this.#length;
    }
    /** Creating the next record is both the commit and the fence. One call at a time. */
    async append(commit) {
        const { store, writer, clock, signal } = this.#options;
        const sequence = this.#length + 1;
        const began = clock.now();
        const record = await this.withRetries(() => encodeRecord({ sequence, writer }, commit, store.blobs, signal));
        const own = await this.withRetries(async () => (await store.create(sequence, record, signal)) === 'created' || (await store.read(sequence, signal)) === record);
        if (!own)
            throw buildFencedError(sequence);
        if (clock.now() - (this.#lastAppendStartedAt ?? -Infinity) >= PRUNE_AFTER_MS)
            await this.#checkArchive(sequence);
        this.#length = sequence;
        this.#lastAppendStartedAt = began;
    }
    /** Throws if another controller has gone on with the log. A writer with nothing to write learns of that in no other way. */
    async checkFence() {
        const { store, writer, signal } = this.#options;
        const sequence = this.#length + 1;
        const record = await this.withRetries(() => store.read(sequence, signal));
        if (record !== undefined && parseRecordWriter(record) !== writer)
            throw buildFencedError(sequence);
        await this.#checkArchive(sequence);
    }
    /** Throws `NoRoomError`. */
    async storeText(text) {
        return this.storePacked(await packPayload(text, 'body', this.#options.isMemoryScarce?.() ? PAYLOAD_START_BYTES : undefined));
    }
    async storePacked(packed) {
        await this.withRetries(() => packed.put(this.#options.store.blobs, this.#options.signal));
        return packed.payload;
    }
    readPayload(body) {
        return this.withRetries(() => readPayload(this.#options.store.blobs, body, this.#options.signal));
    }
    /** Those who ask for one blob at once, as the items of a fan do, share one read. */
    readPacked(body) {
        const { store, signal } = this.#options;
        const read = this.#pendingReads.get(body.blob) ??
            this.withRetries(() => readPackedBlob(store.blobs, body, signal)).finally(() => this.#pendingReads.delete(body.blob));
        this.#pendingReads.set(body.blob, read);
        return read;
    }
    /** Repeats what is safe to repeat until it succeeds, fails for good, or the log is closed. */
    async withRetries(action) {
        const { clock, signal, onRetry } = this.#options;
        for (let failures = 1;; failures++) {
            signal.throwIfAborted();
            try {
                return await action();
            }
            catch (error) {
                if (error instanceof PermanentStoreError || error instanceof StorageFullError || signal.aborted)
                    throw error;
                onRetry(error, failures);
                await sleep(clock, backoff(failures, 50, 3000), signal);
            }
        }
    }
    async #checkArchive(sequence) {
        const archive = await this.withRetries(() => this.#options.store.read(ARCHIVE_SEQUENCE, this.#options.signal));
        if (archive !== undefined && parseArchivedThrough(archive) >= sequence)
            throw buildFencedError(sequence);
    }
}
/** Decoding a record waits for nothing, so after this much text other work gets the event loop. */
const SLICE_CHARS = MiB;
/** Reads a run's log, and goes on from where it stopped. */
export class LogReader {
    #store;
    #signal;
    #length = 0;
    constructor(store, signal) {
        this.#store = store;
        this.#signal = signal;
    }
    /** The commits that this reader has not returned yet. */
    async readNew() {
        const { commits, texts } = this.#length === 0 ? await this.#readAll() : { commits: [], texts: await this.#readTail() };
        let chars = 0;
        for (const text of texts) {
            if ((chars += text.length) > SLICE_CHARS)
                chars = await nextTurn(0);
            commits.push(await decodeRecord(text, this.#length + commits.length + 1, this.#store.blobs, this.#signal));
        }
        this.#length += commits.length;
        return commits;
    }
    readPayload(body) {
        return readPayload(this.#store.blobs, body, this.#signal);
    }
    /** An archive stands for the records that it has replaced, some of which may not be deleted yet. */
    async #readAll() {
        const texts = await this.#store.list(this.#signal);
        const [first = ''] = texts;
        if (parseRecordSequence(first) !== ARCHIVE_SEQUENCE)
            return { commits: [], texts };
        const commits = await decodeArchive(first, this.#store.blobs, this.#signal);
        return { commits, texts: texts.filter((text) => (parseRecordSequence(text) ?? Infinity) > commits.length) };
    }
    async #readTail() {
        const texts = [];
        for (;;) {
            const text = await this.#store.read(this.#length + texts.length + 1, this.#signal);
            if (text === undefined)
                return texts;
            texts.push(text);
        }
    }
}
