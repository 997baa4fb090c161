import { setImmediate as nextTurn } from 'node:timers/promises';
import { backoff, sleep, type Clock } from '../../core/clock.ts';
import { MiB } from '../../core/limits.ts';
import type { Commit } from '../../core/run/events.ts';
import type { BlobPayload, Payload } from '../../core/run/payload.ts';
import { PermanentStoreError, StorageFullError, type Store } from '../store.ts';
import { packPayload, PAYLOAD_START_BYTES, readPackedBlob, readPayload, type PackedPayload } from './payloads.ts';
import {
  ARCHIVE_SEQUENCE,
  decodeArchive,
  decodeRecord,
  encodeRecord,
  parseArchivedThrough,
  parseRecordSequence,
  parseRecordWriter,
} from './record.ts';

/** Another controller has written to the log, so this one must close the run. */
export class FencedError extends Error {
  override readonly name = 'FencedError';
}

/**
 * The records that an archive replaces are what fences out earlier writers, so they are kept this long after it is
 * created. A writer that has not appended for this long checks for an archive, which is the fence from then on.
 */
export const PRUNE_AFTER_MS = 15_000;

const buildFencedError = (sequence: number): FencedError =>
  new FencedError(`another controller wrote record ${sequence} of the run's log`);

export interface RunLogOptions {
  store: Store;
  /** How many records the log had when it was read. */
  length: number;
  /** An id that is unique to this opening of the log. */
  writer: string;
  clock: Clock;
  signal: AbortSignal;
  /** While this returns true, all but the shortest texts are stored as blobs, since inline texts stay in memory. */
  isMemoryScarce?: () => boolean;
  /** Called before each retry, with the transient error and the number of consecutive failures. */
  onRetry: (error: unknown, failures: number) => void;
}

/** Writes a run's log. Each method retries transient errors until the outcome is known. */
export class RunLog {
  readonly #options: RunLogOptions;
  readonly #pendingReads = new Map<string, Promise<Uint8Array>>();
  #length: number;
  /** When the write of this writer's last record began. */
  #lastAppendStartedAt?: number;

  constructor(options: RunLogOptions) {
    this.#options = options;
    this.#length = options.length;
  }

  get length(): number {
    return this.#length;
  }

  /** Creating the next record is both the commit and the fence. Calls must not overlap. */
  async append(commit: Commit): Promise<void> {
    const { store, writer, clock, signal } = this.#options;
    const sequence = this.#length + 1;
    const began = clock.now();
    const record = await this.withRetries(() => encodeRecord({ sequence, writer }, commit, store.blobs, signal));
    const create = async (): Promise<boolean> =>
      (await store.create(sequence, record, signal)) === 'created' || (await store.read(sequence, signal)) === record;
    if (!(await this.withRetries(create))) throw buildFencedError(sequence);
    if (clock.now() - (this.#lastAppendStartedAt ?? -Infinity) >= PRUNE_AFTER_MS) await this.#checkArchive(sequence);
    this.#length = sequence;
    this.#lastAppendStartedAt = began;
  }

  /** Throws `FencedError` if another controller has appended. An idle writer has no other way to find out. */
  async checkFence(): Promise<void> {
    const { store, writer, signal } = this.#options;
    const sequence = this.#length + 1;
    const record = await this.withRetries(() => store.read(sequence, signal));
    if (record !== undefined && parseRecordWriter(record) !== writer) throw buildFencedError(sequence);
    await this.#checkArchive(sequence);
  }

  /** Throws `StorageFullError`. */
  async storeText(text: string): Promise<Payload> {
    const inline = this.#options.isMemoryScarce?.() ? PAYLOAD_START_BYTES : undefined;
    return this.storePacked(await packPayload(text, 'payload', inline));
  }

  async storePacked(packed: PackedPayload): Promise<Payload> {
    await this.withRetries(() => packed.put(this.#options.store.blobs, this.#options.signal));
    return packed.payload;
  }

  readPayload(payload: Payload): Promise<string> {
    return this.withRetries(() => readPayload(this.#options.store.blobs, payload, this.#options.signal));
  }

  /** Concurrent requests for the same blob, as from the items of a fan, share one read. */
  readPacked(payload: BlobPayload): Promise<Uint8Array> {
    const { store, signal } = this.#options;
    const pending = this.#pendingReads.get(payload.blob);
    if (pending) return pending;
    const read = this.withRetries(() => readPackedBlob(store.blobs, payload, signal));
    const shared = read.finally(() => this.#pendingReads.delete(payload.blob));
    this.#pendingReads.set(payload.blob, shared);
    return shared;
  }

  /** Retries an idempotent action until it succeeds, it fails permanently, or the log is closed. */
  async withRetries<T>(action: () => Promise<T>): Promise<T> {
    const { clock, signal, onRetry } = this.#options;
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        return await action();
      } catch (error) {
        if (error instanceof PermanentStoreError || error instanceof StorageFullError || signal.aborted) throw error;
        onRetry(error, failures);
        await sleep(clock, backoff(failures, 50, 3000), signal);
      }
    }
  }

  async #checkArchive(sequence: number): Promise<void> {
    const archive = await this.withRetries(() => this.#options.store.read(ARCHIVE_SEQUENCE, this.#options.signal));
    if (archive !== undefined && parseArchivedThrough(archive) >= sequence) throw buildFencedError(sequence);
  }
}

/** Decoding a record does not yield, so the reader yields the event loop after this much text. */
const SLICE_CHARS = MiB;

/** Reads a run's log incrementally. */
export class LogReader {
  readonly #store: Store;
  readonly #signal: AbortSignal;
  #length = 0;

  constructor(store: Store, signal: AbortSignal) {
    this.#store = store;
    this.#signal = signal;
  }

  /** Returns the commits that this reader has not returned yet. */
  async readNew(): Promise<Commit[]> {
    const { commits, texts } =
      this.#length === 0 ? await this.#readAll() : { commits: [], texts: await this.#readTail() };
    let chars = 0;
    for (const text of texts) {
      if ((chars += text.length) > SLICE_CHARS) chars = await nextTurn(0);
      commits.push(await decodeRecord(text, this.#length + commits.length + 1, this.#store.blobs, this.#signal));
    }
    this.#length += commits.length;
    return commits;
  }

  readPayload(payload: Payload): Promise<string> {
    return readPayload(this.#store.blobs, payload, this.#signal);
  }

  /** Returns undefined if the payload's blob is missing or damaged. */
  tryReadPayload(payload: Payload): Promise<string | undefined> {
    return this.readPayload(payload).catch((error: unknown) => {
      if (error instanceof PermanentStoreError) return undefined;
      throw error;
    });
  }

  /** An archive replaces the first records, some of which may not be deleted yet. */
  async #readAll(): Promise<{ commits: Commit[]; texts: string[] }> {
    const texts = await this.#store.list(this.#signal);
    const [first = ''] = texts;
    if (parseRecordSequence(first) !== ARCHIVE_SEQUENCE) return { commits: [], texts };
    const commits = await decodeArchive(first, this.#store.blobs, this.#signal);
    return { commits, texts: texts.filter((text) => (parseRecordSequence(text) ?? Infinity) > commits.length) };
  }

  async #readTail(): Promise<string[]> {
    const texts: string[] = [];
    for (;;) {
      const text = await this.#store.read(this.#length + texts.length + 1, this.#signal);
      if (text === undefined) return texts;
      texts.push(text);
    }
  }
}
