import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.ts';
import type { Body } from '../../core/run/entry.ts';
import { BlobUnavailable, chunksOf, Downloads, refusalChunk } from '../../proto/blobs.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import type { SentText } from '../engine/decision.ts';
import { checkPacked } from '../store/bodies.ts';
import type { BlobBody } from '../store/bodies.ts';
import type { Log } from '../store/log.ts';
import { LastingStoreError } from '../store/store.ts';
import { sizeOfBrief, withBlobTexts } from './brief.ts';
import type { Brief } from './brief.ts';
import type { RunMemory } from './memory.ts';
import type { Peer } from './peer.ts';

/** How often a text is in memory at once while it is read, compressed, encrypted or encoded. */
const COPIES = { packed: 2, text: 4 };

/** A transfer holds room that others wait for, so a worker that moves no chunk for this long has to dial again. */
const IDLE_MS = 30_000;

export interface TransferOptions {
  log: Log;
  clock: Clock;
  memory: RunMemory;
}

/** Moves the long texts of one worker's stream to and from the store, within the controller's budget of bytes in flight. */
export class Transfers {
  readonly #options: TransferOptions;
  readonly #peer: Peer;
  readonly #closing = new AbortController();
  readonly #downloads: Downloads;
  /** The worker may ask only for the blobs of its own assignments. */
  readonly #offered = new Map<string, BlobBody>();
  #movedAt = 0;

  constructor(options: TransferOptions, peer: Peer) {
    this.#options = options;
    this.#peer = peer;
    setMaxListeners(0, this.closed);
    this.#downloads = new Downloads((name) => peer.requestBlob(name), this.closed);
  }

  /** Whatever is under way then rejects with this signal's reason. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort();
  }

  /** `isWanted` is asked once there is room, since the attempt may have ended by then. */
  async assign(brief: Brief, isWanted: () => boolean): Promise<void> {
    const { log, memory } = this.#options;
    const { takesBlobs } = this.#peer;
    await memory.withRoom(COPIES.text * sizeOfBrief(brief, !takesBlobs), this.closed, async () => {
      if (!isWanted()) return;
      const sent = takesBlobs ? brief : await withBlobTexts(brief, (body) => log.readBody(body));
      for (const { body } of sent.blobs) this.#offered.set(body.blob, body);
      if (isWanted()) await this.#moving(this.#peer.assign(sent));
    });
  }

  async send(name: string): Promise<void> {
    const { log, memory } = this.#options;
    const body = this.#offered.get(name);
    if (!body) return this.#peer.sendChunk(refusalChunk(name, `the blob ${name} is in no assignment of this worker`));
    try {
      await memory.withRoom(COPIES.packed * body.bytes, this.closed, async () => {
        for (const chunk of chunksOf(name, await log.readPacked(body))) await this.#moving(this.#peer.sendChunk(chunk));
      });
    } catch (error) {
      if (!(error instanceof LastingStoreError)) throw error;
      await this.#peer.sendChunk(refusalChunk(name, error.message));
    }
  }

  receive(chunk: BlobChunk): void {
    this.#movedAt = this.#options.clock.now();
    this.#downloads.receive(chunk);
  }

  /** Throws `BlobUnavailable` where the worker does not deliver what it announced, and `NoRoomError`. */
  store(text: SentText): Promise<Body> {
    const { log, memory } = this.#options;
    if (typeof text === 'string') return log.storeBody(text);
    return memory.withRoom(COPIES.packed * text.packedBytes, this.closed, async () => {
      const bytes = await this.#moving(this.#downloads.fetch(text.name, text.packedBytes));
      const packed = await checkPacked(text, bytes);
      if (!packed) throw new BlobUnavailable(`the blob ${text.name} is not what its name and size say`);
      return log.storePacked(packed);
    });
  }

  #moving<T>(transfer: Promise<T>): Promise<T> {
    const { clock } = this.#options;
    const began = clock.now();
    return new Promise((resolve, reject) => {
      this.closed.throwIfAborted();
      const check = (): void => {
        const left = Math.max(began, this.#movedAt) + IDLE_MS - clock.now();
        if (left > 0) return void (cancel = clock.after(left, check));
        this.#peer.drop();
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
