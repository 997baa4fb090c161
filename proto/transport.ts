import { KiB, MiB } from '../core/limits.ts';
import type { BlobChunk } from './generated/skillwave/v1/worker.ts';

/** The maximum size of a report. A checkpoint can hold a prompt that includes the outputs of several dependencies. */
export const MAX_REPORT_BYTES = 48 * MiB;

/** grpc-js only detects a dead peer if keepalive pings are enabled. */
export const KEEPALIVE_OPTIONS = {
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 20_000,
} as const;

// Blobs are transferred the same way in both directions: the receiver requests a blob when it has memory for it, and
// the sender replies with chunks.

const CHUNK_BYTES = 256 * KiB;

/** The sender does not have the blob, or sent invalid data for it. */
export class BlobUnavailable extends Error {
  override readonly name = 'BlobUnavailable';
}

export function* splitIntoChunks(name: string, packed: Uint8Array): Generator<BlobChunk> {
  for (let at = 0; at < packed.length; at += CHUNK_BYTES) {
    yield { name, packedBytes: packed.length, data: packed.subarray(at, at + CHUNK_BYTES) };
  }
}

export function buildErrorChunk(name: string, fault: string): BlobChunk {
  return { name, packedBytes: 0, data: new Uint8Array(), fault };
}

interface Download {
  maxBytes: number;
  packed?: Buffer;
  received: number;
  done: Promise<Buffer>;
  resolve(packed: Buffer): void;
  reject(error: unknown): void;
}

/** The blob downloads in progress on one side of a stream. Chunks that were not requested are dropped. */
export class BlobDownloads {
  readonly #request: (name: string) => void;
  readonly #closed: AbortSignal;
  readonly #pending = new Map<string, Download>();

  constructor(request: (name: string) => void, closed: AbortSignal) {
    this.#request = request;
    this.#closed = closed;
    closed.addEventListener('abort', () => {
      for (const download of this.#pending.values()) download.reject(closed.reason);
      this.#pending.clear();
    });
  }

  /** Resolves with the compressed bytes. Rejects with `BlobUnavailable`, or once the stream is closed. */
  async fetch(name: string, maxBytes: number): Promise<Buffer> {
    this.#closed.throwIfAborted();
    const pending = this.#pending.get(name);
    if (pending) return pending.done;
    let callbacks!: Pick<Download, 'resolve' | 'reject'>;
    const done = new Promise<Buffer>((resolve, reject) => (callbacks = { resolve, reject }));
    this.#pending.set(name, { maxBytes, received: 0, done, ...callbacks });
    this.#request(name);
    return done;
  }

  receive({ name, packedBytes, data, fault }: BlobChunk): void {
    const download = this.#pending.get(name);
    if (!download) return;
    const remaining = Math.min(download.packed?.length ?? packedBytes, packedBytes) - download.received;
    if (fault !== undefined || packedBytes > download.maxBytes || data.length > remaining) {
      this.#pending.delete(name);
      return download.reject(new BlobUnavailable(fault ?? `the run's blob ${name} is damaged`));
    }
    download.packed ??= Buffer.allocUnsafe(packedBytes);
    download.packed.set(data, download.received);
    download.received += data.length;
    if (download.received < download.packed.length) return;
    this.#pending.delete(name);
    download.resolve(download.packed);
  }
}
