import { deflateSync } from 'fflate/browser';
import { KiB } from '../../limits.ts';
import { PART_BYTES } from './format.ts';

const SAMPLE_BYTES = 8 * KiB;

/** Node's own zlib gives different bytes on different versions and processors, which would rename every part. */
export function toStored(bytes: Uint8Array): Uint8Array {
  if (bytes.length > 8 * SAMPLE_BYTES && looksCompressed(bytes)) return bytes;
  const deflated = deflateSync(bytes, { level: 6, mem: 3 });
  return deflated.length < bytes.length ? deflated : bytes;
}

function looksCompressed(bytes: Uint8Array): boolean {
  return [0.25, 0.75].every((share) => {
    const start = Math.floor(bytes.length * share);
    return toStored(bytes.subarray(start, start + SAMPLE_BYTES)).length > 0.97 * SAMPLE_BYTES;
  });
}

export function slices(bytes: Uint8Array): Uint8Array[] {
  const starts = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) }, (_, at) => at * PART_BYTES);
  return starts.map((start) => bytes.subarray(start, start + PART_BYTES));
}

export interface Slot {
  part: number;
  offset: number;
  /** How many parts it touches. */
  span: number;
}

/**
 * Fills parts with stored files. A large file has parts of its own. Some files end their part, chosen by digest,
 * so that an edit renames the parts near it and not all those after it.
 */
export class Bins {
  readonly parts: Uint8Array[] = [];
  #open: Uint8Array[] = [];
  #openBytes = 0;

  add(stored: Uint8Array, digest: string): Slot {
    if (stored.length === 0) return { part: 0, offset: 0, span: 0 };
    if (this.#openBytes + stored.length > PART_BYTES) this.close();
    const slot = { part: this.parts.length, offset: this.#openBytes, span: Math.ceil(stored.length / PART_BYTES) };
    if (slot.span > 1) {
      this.parts.push(...slices(stored));
      return slot;
    }
    this.#open.push(stored);
    this.#openBytes += stored.length;
    const chance = Number.parseInt(digest.slice(0, 8), 16) / 2 ** 32;
    if (chance < stored.length / PART_BYTES && this.#openBytes > PART_BYTES / 8) this.close();
    return slot;
  }

  /** What is added next starts a new part. */
  close(): void {
    if (this.#openBytes > 0) this.parts.push(Buffer.concat(this.#open));
    this.#open = [];
    this.#openBytes = 0;
  }
}
