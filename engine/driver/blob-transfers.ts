import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.ts';
import { KiB } from '../../core/limits.ts';
import { listAssignmentTexts, type PreparedAssignment } from '../../core/run/assignment.ts';
import type { BlobPayload, Payload } from '../../core/run/payload.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import { BlobDownloads, BlobUnavailable, buildErrorChunk, splitIntoChunks } from '../../proto/transport.ts';
import type { SentText } from '../decide/reports.ts';
import type { RunLog } from '../log/log.ts';
import { verifyPackedBlob } from '../log/payloads.ts';
import { PermanentStoreError } from '../store.ts';
import { buildLegacyAssignment, countInlinedBytes } from './legacy-worker.ts';
import { estimateJsonLength, type RunMemory } from './memory.ts';
import type { WorkerStream } from './worker-registry.ts';

/** How many copies of a text are in memory while it is read, compressed, encrypted or encoded. */
const COPIES = { packed: 2, text: 4 };

/** An assignment up to this size does not count against the memory budget, because there is at most one per attempt. */
const SMALL_ASSIGNMENT_BYTES = 16 * KiB;

/** A worker that moves no chunk for this long is disconnected, since its transfer holds shared memory budget. */
const IDLE_MS = 30_000;

interface BlobTransferOptions {
  log: RunLog;
  clock: Clock;
  memory: RunMemory;
}

/** Moves blobs between one worker stream and the store, within the controller's budget for bytes in flight. */
export class BlobTransfers {
  readonly #options: BlobTransferOptions;
  readonly #stream: WorkerStream;
  readonly #closing = new AbortController();
  readonly #downloads: BlobDownloads;
  /** A worker may only request the blobs named in its own assignments. */
  readonly #offered = new Map<string, BlobPayload>();
  #lastChunkAt = 0;

  constructor(options: BlobTransferOptions, stream: WorkerStream) {
    this.#options = options;
    this.#stream = stream;
    setMaxListeners(0, this.closed);
    this.#downloads = new BlobDownloads((name) => stream.requestBlob(name), this.closed);
  }

  /** Aborts when the stream closes. Transfers in progress then reject with its reason. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort();
  }

  /** Sends an assignment. The attempt may end during the wait for memory, so `isWanted` is checked afterwards. */
  async assign(assignment: PreparedAssignment, isWanted: () => boolean): Promise<void> {
    const { log, memory } = this.#options;
    const { sendLegacyAssignment } = this.#stream;
    const bytes = estimateJsonLength(assignment) + (sendLegacyAssignment ? countInlinedBytes(assignment) : 0);
    await memory.withBudget(bytes > SMALL_ASSIGNMENT_BYTES ? COPIES.text * bytes : 0, this.closed, async () => {
      if (!isWanted()) return;
      if (sendLegacyAssignment) {
        const json = await buildLegacyAssignment(assignment, (payload) => log.readPayload(payload));
        if (isWanted()) await this.#withIdleTimeout(sendLegacyAssignment(json));
        return;
      }
      for (const payload of listAssignmentTexts(assignment)) {
        if ('blob' in payload) this.#offered.set(payload.blob, payload);
      }
      await this.#withIdleTimeout(this.#stream.assign(assignment));
    });
  }

  async send(name: string): Promise<void> {
    const { log, memory } = this.#options;
    const payload = this.#offered.get(name);
    if (!payload)
      return this.#stream.sendChunk(buildErrorChunk(name, `the blob ${name} is in no assignment of this worker`));
    try {
      await memory.withBudget(COPIES.packed * payload.bytes, this.closed, async () => {
        for (const chunk of splitIntoChunks(name, await log.readPacked(payload)))
          await this.#withIdleTimeout(this.#stream.sendChunk(chunk));
      });
    } catch (error) {
      if (!(error instanceof PermanentStoreError)) throw error;
      await this.#stream.sendChunk(buildErrorChunk(name, error.message));
    }
  }

  receive(chunk: BlobChunk): void {
    this.#lastChunkAt = this.#options.clock.now();
    this.#downloads.receive(chunk);
  }

  /** Stores a reported text. Throws `StorageFullError`, or `BlobUnavailable` if a blob is not delivered intact. */
  store(text: SentText): Promise<Payload> {
    const { log, memory } = this.#options;
    if (typeof text === 'string') return log.storeText(text);
    return memory.withBudget(COPIES.packed * text.packedBytes, this.closed, async () => {
      const bytes = await this.#withIdleTimeout(this.#downloads.fetch(text.name, text.packedBytes));
      const packed = await verifyPackedBlob(text, bytes);
      if (!packed) throw new BlobUnavailable(`the blob ${text.name} is not what its name and size say`);
      return log.storePacked(packed);
    });
  }

  #withIdleTimeout<T>(transfer: Promise<T>): Promise<T> {
    const { clock } = this.#options;
    const began = clock.now();
    return new Promise((resolve, reject) => {
      this.closed.throwIfAborted();
      const check = (): void => {
        const left = Math.max(began, this.#lastChunkAt) + IDLE_MS - clock.now();
        if (left > 0) return void (cancel = clock.after(left, check));
        this.#stream.disconnect();
        this.close();
      };
      const end = (): void => {
        cancel();
        this.closed.removeEventListener('abort', abort);
      };
      const abort = (): void => (end(), reject(this.closed.reason));
      let cancel = clock.after(IDLE_MS, check);
      this.closed.addEventListener('abort', abort);
      transfer.finally(end).then(resolve, reject);
    });
  }
}
