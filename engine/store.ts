import type { Catalog } from '../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../core/catalog/pack/read.ts';
import type { CatalogPin, CatalogSnapshot } from '../core/catalog/pin.ts';
import type { Cause } from '../core/run/report.ts';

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
  blobs: BlobStore;
}

/** A store that can give room back. */
export interface PrunableStore extends Store {
  /** Deletes the records from 1 to `through`, and every blob that is not among the kept. */
  prune(through: number, kept: ReadonlySet<string>, signal: AbortSignal): Promise<void>;
}

/** What a blob holds: a body that an entry names, or the entries of a record, which stay where the records are. */
export type BlobUse = 'body' | 'record';

/** Large bodies, named by their content. */
export interface BlobStore {
  put(name: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void>;
  /** Of a blob that is longer than `mostBytes`, it may give only a part. */
  get(name: string, signal: AbortSignal, maxBytes: number): Promise<Uint8Array | undefined>;
}

/** A fault of the store that trying again would not mend, such as a full disk or a damaged record. */
export class PermanentStoreError extends Error {
  override readonly name = 'LastingStoreError';
}

/** A body was refused for want of room, and the run must fail. */
export class StorageFullError extends Error {
  override readonly name = 'NoRoomError';
  readonly why: Cause;

  constructor(why: Cause) {
    super(why.message);
    this.why = why;
  }
}

/** Where a run's pinned catalog is kept. */
export interface PinnedCatalogs {
  /** With at least these parts at hand. */
  open(pin: CatalogPin, parts: readonly string[]): Promise<Catalog>;
  write(snapshot: CatalogSnapshot): Promise<void>;
}

/** A pinned catalog from the parts that were found of those asked for. */
export function openPinnedCatalog(pin: CatalogPin, found: ReadonlyMap<string, Uint8Array | undefined>): Catalog {
  const parts = requireCatalogParts(found);
  return openCatalogSnapshot(pin.digest, (name) => parts.get(name));
}

/** A part that is gone will not come back. */
export function requireCatalogParts(
  parts: ReadonlyMap<string, Uint8Array | undefined>,
): ReadonlyMap<string, Uint8Array> {
  for (const [name, bytes] of parts) {
    if (!bytes) throw new PermanentStoreError(`the part ${name} of the run's catalog is missing`);
  }
  return parts as ReadonlyMap<string, Uint8Array>;
}
