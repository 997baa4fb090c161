// Both sides of the stream move a blob in the same way: the receiver asks once it has room, and gets chunks.
import { KiB } from '../core/limits.ts';
import type { BlobChunk } from './generated/skillwave/v1/worker.ts';

const CHUNK_BYTES = 256 * KiB;

/** The sender has no such blob, or sent what can't be it. */
export class BlobUnavailable extends Error {
  override readonly name = 'BlobUnavailable';
}

export function* chunksOf(name: string, packed: Uint8Array): Generator<BlobChunk> {
  for (let at = 0; at < packed.length; at += CHUNK_BYTES) {
    yield { name, packedBytes: packed.length, data: packed.subarray(at, at + CHUNK_BYTES) };
  }
}

export function refusalChunk(name: string, fault: string): BlobChunk {
  return { name, packedBytes: 0, data: new Uint8Array(), fault };
}

interface Download {
  mostBytes: number;
  packed?: Buffer;
  received: number;
  done: Promise<Buffer>;
  resolve(packed: Buffer): void;
  reject(error: unknown): void;
}

/** The blobs that one side of one stream has asked for. A chunk that it did not ask for is dropped. */
export class Downloads {
  readonly #ask: (name: string) => void;
  readonly #closed: AbortSignal;
  readonly #open = new Map<string, Download>();

  constructor(ask: (name: string) => void, closed: AbortSignal) {
    this.#ask = ask;
    this.#closed = closed;
    closed.addEventListener('abort', () => {
      for (const download of this.#open.values()) download.reject(closed.reason);
      this.#open.clear();
    });
  }

  /** Resolves with the compressed bytes. Rejects with `BlobUnavailable`, or once the stream is closed. */
  async fetch(name: string, mostBytes: number): Promise<Buffer> {
    this.#closed.throwIfAborted();
    const under = this.#open.get(name);
    if (under) return under.done;
    let ends!: Pick<Download, 'resolve' | 'reject'>;
    const done = new Promise<Buffer>((resolve, reject) => (ends = { resolve, reject }));
    this.#open.set(name, { mostBytes, received: 0, done, ...ends });
    this.#ask(name);
    return done;
  }

  receive({ name, packedBytes, data, fault }: BlobChunk): void {
    const download = this.#open.get(name);
    if (!download) return;
    const room = Math.min(download.packed?.length ?? packedBytes, packedBytes) - download.received;
    if (fault !== undefined || packedBytes > download.mostBytes || data.length > room) {
      this.#open.delete(name);
      return download.reject(new BlobUnavailable(fault ?? `the run's blob ${name} is damaged`));
    }
    download.packed ??= Buffer.allocUnsafe(packedBytes);
    download.packed.set(data, download.received);
    download.received += data.length;
    if (download.received < download.packed.length) return;
    this.#open.delete(name);
    download.resolve(download.packed);
  }
}
