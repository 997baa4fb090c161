import type { Catalog } from '../core/catalog/catalog.ts';
import { openCatalogSnapshot } from '../core/catalog/pack/read.ts';
import type { CatalogPin, CatalogSnapshot } from '../core/catalog/pin.ts';
import type { Cause } from '../core/run/report.ts';

/** Stores one run's log, in the API server or a folder. Methods are idempotent, and may take effect yet throw. */
export interface Store {
  /** Creates the record unless that sequence number exists. Numbers start at 1, and 0 is the archive. */
  create(sequence: number, record: string, signal: AbortSignal): Promise<'created' | 'exists'>;
  read(sequence: number, signal: AbortSignal): Promise<string | undefined>;
  /** Returns every record, in order. */
  list(signal: AbortSignal): Promise<string[]>;
  blobs: BlobStore;
}

/** A store that can free space. */
export interface PrunableStore extends Store {
  /** Deletes the records from 1 to `through`, and every blob that is not in `kept`. */
  prune(through: number, kept: ReadonlySet<string>, signal: AbortSignal): Promise<void>;
}

/** A blob holds the text of a payload, or the events of a large record. The latter is stored with the records. */
export type BlobUse = 'payload' | 'record';

/** Content-addressed storage for large texts. */
export interface BlobStore {
  put(name: string, bytes: Uint8Array, signal: AbortSignal, use: BlobUse): Promise<void>;
  /** If the blob is longer than `maxBytes`, the result may be truncated. */
  get(name: string, signal: AbortSignal, maxBytes: number): Promise<Uint8Array | undefined>;
}

/** A store error that retrying would not fix, such as a full disk or a damaged record. */
export class PermanentStoreError extends Error {
  override readonly name = 'PermanentStoreError';
}

/** A payload was refused because storage is full. The run must fail. */
export class StorageFullError extends Error {
  override readonly name = 'StorageFullError';
  readonly why: Cause;

  constructor(why: Cause) {
    super(why.message);
    this.why = why;
  }
}

/** Storage for a run's pinned catalog. */
export interface PinnedCatalogs {
  /** Opens the catalog with at least these parts loaded. */
  open(pin: CatalogPin, parts: readonly string[]): Promise<Catalog>;
  write(snapshot: CatalogSnapshot): Promise<void>;
}

type FetchedParts = ReadonlyMap<string, Uint8Array | undefined>;

/** Opens a pinned catalog from the results of fetching its parts. */
export function openPinnedCatalog(pin: CatalogPin, found: FetchedParts): Catalog {
  const parts = requireCatalogParts(found);
  return openCatalogSnapshot(pin.digest, (name) => parts.get(name));
}

/** Throws a `PermanentStoreError` if any part is missing, since retrying would not restore it. */
export function requireCatalogParts(parts: FetchedParts): ReadonlyMap<string, Uint8Array> {
  for (const [name, bytes] of parts) {
    if (!bytes) throw new PermanentStoreError(`the part ${name} of the run's catalog is missing`);
  }
  return parts as ReadonlyMap<string, Uint8Array>;
}
