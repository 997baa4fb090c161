import type { Cause } from '../../core/run/report.ts';

/**
 * Where one run's log is kept: the API server, or a folder.
 * A call that throws may still have taken effect, and each is safe to repeat.
 */
export interface Store {
  /** Creates the record unless one has that number. Numbers count from 1, and 0 is an archive's. */
  create(sequence: number, record: string, signal: AbortSignal): Promise<'created' | 'exists'>;
  read(sequence: number, signal: AbortSignal): Promise<string | undefined>;
  /** Every record, in order. */
  list(signal: AbortSignal): Promise<string[]>;
  blobs: Blobs;
}

/** A store that can give room back. */
export interface PrunableStore extends Store {
  /** Deletes the records from 1 to `through`, and every blob that is not among the kept. */
  prune(through: number, kept: ReadonlySet<string>, signal: AbortSignal): Promise<void>;
}

/** What a blob holds: a body that an entry names, or the entries of a record, which stay where the records are. */
export type BlobUse = 'body' | 'record';

/** Large bodies, named by their content. */
export interface Blobs {
  put(name: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void>;
  /** Of a blob that is longer than `mostBytes`, it may give only a part. */
  get(name: string, signal: AbortSignal, mostBytes: number): Promise<Uint8Array | undefined>;
}

/** A fault of the store that trying again would not mend, such as a full disk or a damaged record. */
export class LastingStoreError extends Error {
  override readonly name = 'LastingStoreError';
}

/** A body was refused for want of room, and the run must fail. */
export class NoRoomError extends Error {
  override readonly name = 'NoRoomError';
  readonly why: Cause;

  constructor(why: Cause) {
    super(why.message);
    this.why = why;
  }
}
