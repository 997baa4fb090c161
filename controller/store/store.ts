/**
 * Where one run's log is kept: the API server, or a folder.
 * A call that throws may still have taken effect, and each is safe to repeat.
 */
export interface Store {
  /** Creates the record unless one has that number. Numbers count from 1. */
  create(sequence: number, record: string, signal: AbortSignal): Promise<'created' | 'exists'>;
  read(sequence: number, signal: AbortSignal): Promise<string | undefined>;
  /** Every record, in order. */
  list(signal: AbortSignal): Promise<string[]>;
  blobs: Blobs;
}

/** Large bodies, named by their content. */
export interface Blobs {
  put(name: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  get(name: string, signal: AbortSignal): Promise<Uint8Array | undefined>;
}

/** A fault of the store that trying again would not mend, such as a full disk or a damaged record. */
export class LastingStoreError extends Error {
  override readonly name = 'LastingStoreError';
}
