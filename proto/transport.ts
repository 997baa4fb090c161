import { isUtf8 } from 'node:buffer';
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import { KiB, MiB } from '../core/limits.ts';
import { ControllerMessage, WorkerServiceService, type BlobChunk } from './generated/skillwave/v1/worker.ts';

/** Raise this only for a change that added fields can't express. The controller must then serve both versions. */
export const PROTOCOL_VERSION = 2;

/** The maximum size of a report. A checkpoint can hold a prompt that includes the outputs of several dependencies. */
export const MAX_REPORT_BYTES = 48 * MiB;

/** grpc-js only detects a dead peer if keepalive pings are enabled. */
export const KEEPALIVE_OPTIONS = { 'grpc.keepalive_time_ms': 10_000, 'grpc.keepalive_timeout_ms': 20_000 } as const;

/**
 * The generated method, with WTF-8 strings from the controller. JSON and YAML can write an unpaired surrogate into a
 * step or an input, and a UTF-8 encoder would silently replace it with U+FFFD.
 */
export const WORK_METHOD = {
  ...WorkerServiceService.work,
  responseSerialize(message: ControllerMessage): Buffer {
    const bytes = ControllerMessage.encode(message, new BinaryWriter(encodeWtf8)).finish();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  },
  responseDeserialize: (bytes: Buffer): ControllerMessage =>
    ControllerMessage.decode(new BinaryReader(bytes, decodeWtf8)),
};

/** The same as UTF-8, except that an unpaired surrogate takes three bytes, like any other code point in its range. */
function encodeWtf8(text: string): Buffer<ArrayBuffer> {
  if (text.isWellFormed()) return Buffer.from(text);
  // Splitting on a capture group puts the matches at the odd indexes.
  const parts = text.split(/(\p{Surrogate})/u).map((part, index) => {
    const unit = part.charCodeAt(0);
    return index % 2 === 0 ? Buffer.from(part) : Buffer.of(0xed, 0x80 | ((unit >> 6) & 0x3f), 0x80 | (unit & 0x3f));
  });
  return Buffer.concat(parts);
}

function decodeWtf8(bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (isUtf8(buffer)) return buffer.toString();
  const decodeSurrogate = (part: string): string =>
    String.fromCharCode(0xd000 | ((part.charCodeAt(1) & 0x3f) << 6) | (part.charCodeAt(2) & 0x3f));
  const parts = buffer.toString('latin1').split(/(\xed[\xa0-\xbf][\x80-\xbf])/);
  return parts.map((part, at) => (at % 2 ? decodeSurrogate(part) : Buffer.from(part, 'latin1').toString())).join('');
}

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

export function buildErrorChunk(name: string, error: string): BlobChunk {
  return { name, packedBytes: 0, data: new Uint8Array(), error };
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

  receive({ name, packedBytes, data, error }: BlobChunk): void {
    const download = this.#pending.get(name);
    if (!download) return;
    const remaining = Math.min(download.packed?.length ?? packedBytes, packedBytes) - download.received;
    if (error !== undefined || packedBytes > download.maxBytes || data.length > remaining) {
      this.#pending.delete(name);
      return download.reject(new BlobUnavailable(error ?? `the run's blob ${name} is damaged`));
    }
    download.packed ??= Buffer.allocUnsafe(packedBytes);
    download.packed.set(data, download.received);
    download.received += data.length;
    if (download.received < download.packed.length) return;
    this.#pending.delete(name);
    download.resolve(download.packed);
  }
}
