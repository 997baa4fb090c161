import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Body, Commit } from '../../core/run/entry.ts';
import { packBody, readBody, readPacked, START_BYTES } from './bodies.ts';
import type { BlobBody, Packed } from './bodies.ts';
import { ARCHIVE, archivedThrough, encodeRecord, writerOf } from './record.ts';
import { LastingStoreError, NoRoomError } from './store.ts';
import type { Store } from './store.ts';

/** Another controller has written to the log. This one must drop the run. */
export class FencedError extends Error {
  override readonly name = 'FencedError';
}

/**
 * The records that an archive replaces are the fence against earlier writers, so they stay for this long after it.
 * A writer that has not been at the log's end for as long looks for an archive, which is the fence from then on.
 */
export const PRUNE_AFTER_MS = 15_000;

const fenced = (sequence: number): FencedError =>
  new FencedError(`another controller wrote record ${sequence} of the run's log`);

export interface LogOptions {
  store: Store;
  /** How many records the writer has read. */
  length: number;
  /** Unique to this opening of the log. */
  writer: string;
  clock: Clock;
  signal: AbortSignal;
  /** An open run keeps the texts of its records in memory. While this is true, all but the shortest go to blobs. */
  isMemoryScarce?: () => boolean;
  /** Told of each passing fault, and of how many came in a row, before the next try. */
  onFault: (error: unknown, failures: number) => void;
}

/** Writes a run's log. Each call goes on trying through passing faults until its outcome is known. */
export class Log {
  readonly #options: LogOptions;
  readonly #reading = new Map<string, Promise<Uint8Array>>();
  #length: number;
  /** When the write of its last record began. */
  #atEndSince?: number;

  constructor(options: LogOptions) {
    this.#options = options;
    this.#length = options.length;
  }

  get length(): number {
    return this.#length;
  }

  /** Creating the next record is both the commit and the fence. One call at a time. */
  async append(commit: Commit): Promise<void> {
    const { store, writer, clock, signal } = this.#options;
    const sequence = this.#length + 1;
    const began = clock.now();
    const record = await this.persist(() => encodeRecord({ sequence, writer }, commit, store.blobs, signal));
    const own = await this.persist(
      async () =>
        (await store.create(sequence, record, signal)) === 'created' || (await store.read(sequence, signal)) === record,
    );
    if (!own) throw fenced(sequence);
    if (clock.now() - (this.#atEndSince ?? -Infinity) >= PRUNE_AFTER_MS) await this.#checkArchive(sequence);
    this.#length = sequence;
    this.#atEndSince = began;
  }

  /** Throws if another controller has gone on with the log. A writer with nothing to write learns of that in no other way. */
  async checkFence(): Promise<void> {
    const { store, writer, signal } = this.#options;
    const sequence = this.#length + 1;
    const record = await this.persist(() => store.read(sequence, signal));
    if (record !== undefined && writerOf(record) !== writer) throw fenced(sequence);
    await this.#checkArchive(sequence);
  }

  /** Throws `NoRoomError`. */
  async storeBody(text: string): Promise<Body> {
    return this.storePacked(await packBody(text, 'body', this.#options.isMemoryScarce?.() ? START_BYTES : undefined));
  }

  async storePacked(packed: Packed): Promise<Body> {
    await this.persist(() => packed.put(this.#options.store.blobs, this.#options.signal));
    return packed.body;
  }

  readBody(body: Body): Promise<string> {
    return this.persist(() => readBody(this.#options.store.blobs, body, this.#options.signal));
  }

  /** Those who ask for one blob at once, as the items of a fan do, share one read. */
  readPacked(body: BlobBody): Promise<Uint8Array> {
    const { store, signal } = this.#options;
    const read =
      this.#reading.get(body.blob) ??
      this.persist(() => readPacked(store.blobs, body, signal)).finally(() => this.#reading.delete(body.blob));
    this.#reading.set(body.blob, read);
    return read;
  }

  /** Repeats what is safe to repeat until it succeeds, fails for good, or the log is closed. */
  async persist<T>(action: () => Promise<T>): Promise<T> {
    const { clock, signal, onFault } = this.#options;
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        return await action();
      } catch (error) {
        if (error instanceof LastingStoreError || error instanceof NoRoomError || signal.aborted) throw error;
        onFault(error, failures);
        await sleep(clock, backoff(failures, 50, 3000), signal);
      }
    }
  }

  async #checkArchive(sequence: number): Promise<void> {
    const archive = await this.persist(() => this.#options.store.read(ARCHIVE, this.#options.signal));
    if (archive !== undefined && archivedThrough(archive) >= sequence) throw fenced(sequence);
  }
}
