import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { Clock } from '../../core/clock.ts';
import { KiB } from '../../core/limits.ts';
import { PermanentStoreError, type BlobStore } from '../../engine/store.ts';
import { S3Error, type S3Bucket } from './s3-bucket.ts';
import type { S3RelayAddress, S3RelayClient } from './s3-relay.ts';

export type StoredRunId = { namespace: string; uid: string };

const toRunPrefix = ({ namespace, uid }: StoredRunId): string => `runs/${namespace}/${uid}/`;

/**
 * An install's part of a bucket: a key prefix for each run, and a claim object that is written first and deleted last.
 * Only claimed prefixes are garbage collected, so installs that share a bucket prefix leave each other's runs alone.
 */
export class S3RunStore {
  readonly bucket: S3Bucket;
  readonly relay: S3RelayAddress;
  readonly #claims: string;

  /** `install` distinguishes this install from any other that uses the bucket. */
  constructor(bucket: S3Bucket, install: string, relay: S3RelayAddress) {
    this.bucket = bucket;
    this.relay = relay;
    this.#claims = `claims/${install}/`;
  }

  claim(run: StoredRunId, signal: AbortSignal): Promise<void> {
    return this.bucket.put(this.#toClaimKey(run), new Uint8Array(), signal);
  }

  async listClaimed(signal: AbortSignal): Promise<StoredRunId[]> {
    return (await this.bucket.list(this.#claims, signal)).flatMap((key) => {
      const [, namespace, uid] = /^([^.]+)\.(.+)$/.exec(key.slice(this.#claims.length)) ?? [];
      return namespace && uid ? [{ namespace, uid }] : [];
    });
  }

  /** Deletes the run's objects, except those named in `kept`. */
  async deleteObjects(run: StoredRunId, signal: AbortSignal, kept: ReadonlySet<string> = new Set()): Promise<void> {
    const prefix = toRunPrefix(run);
    const unused = (await this.bucket.list(prefix, signal)).filter((key) => !kept.has(key.slice(prefix.length)));
    await pLimit(16).map(unused, (key) => this.bucket.delete(key, signal));
  }

  /** Deletes a deleted run's objects and its claim. Call this only once no write for it can be in flight. */
  async deleteRun(run: StoredRunId, signal: AbortSignal): Promise<void> {
    await this.deleteObjects(run, signal);
    await this.bucket.delete(this.#toClaimKey(run), signal);
  }

  #toClaimKey({ namespace, uid }: StoredRunId): string {
    return `${this.#claims}${namespace}.${uid}`;
  }
}

/** The name of the `RunBlob` that holds the key to the run's objects in S3. */
export const ENCRYPTION_KEY_BLOB = 'key';

const keySchema = z.object({
  version: z.literal(1),
  secret: z.base64(),
  /** Where the run's first object was stored. */
  location: z.string(),
  relay: z.object({ namespace: z.string(), service: z.string() }),
});

type RunKey = z.infer<typeof keySchema>;

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const deriveKey = ({ secret }: RunKey, purpose: string): Buffer =>
  createHmac('sha256', Buffer.from(secret, 'base64')).update(purpose).digest();

/** The name is keyed: a blob's own name is a digest of its text, and would let someone confirm a guess at the text. */
const toObjectName = (key: RunKey, blob: string): string => deriveKey(key, `name ${blob}`).toString('hex', 0, 16);

/**
 * One run's blobs in S3, encrypted with a key that is stored as a `RunBlob`. RBAC alone therefore controls who can read
 * them, and neither the bucket nor the relay needs to authenticate the reader.
 */
export class EncryptedBlobs {
  readonly #run: StoredRunId;
  readonly #keyStore: BlobStore;
  readonly #access: S3RunStore | S3RelayClient | 'off';
  #key?: RunKey;
  #claiming?: Promise<RunKey>;

  constructor(run: StoredRunId, keyStore: BlobStore, access: S3RunStore | S3RelayClient | 'off') {
    this.#run = run;
    this.#keyStore = keyStore;
    this.#access = access;
  }

  get isWritable(): boolean {
    return this.#access instanceof S3RunStore;
  }

  async put(blob: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const s3 = this.#access;
    if (!(s3 instanceof S3RunStore)) throw new Error('only the controller writes to S3');
    this.#claiming ??= this.#claim(s3, signal).catch((error: unknown) => {
      this.#claiming = undefined;
      throw error;
    });
    const key = await this.#claiming;
    await s3.bucket.put(toRunPrefix(this.#run) + toObjectName(key, blob), encrypt(key, bytes), signal);
  }

  async get(blob: string, signal: AbortSignal, maxBytes: number): Promise<Uint8Array | undefined> {
    const key = await this.#loadKey(signal);
    if (!key) return undefined;
    const encrypted = await this.#fetch(key, toRunPrefix(this.#run) + toObjectName(key, blob), signal, maxBytes);
    try {
      return encrypted && decrypt(key, encrypted);
    } catch (cause) {
      throw new PermanentStoreError(`the run's blob ${blob} is damaged`, { cause });
    }
  }

  async deleteExcept(kept: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const key = await this.#loadKey(signal);
    if (!key) return;
    if (!(this.#access instanceof S3RunStore)) throw buildMovedError(key);
    await this.#access.deleteObjects(this.#run, signal, new Set([...kept].map((blob) => toObjectName(key, blob))));
  }

  async #fetch(key: RunKey, path: string, signal: AbortSignal, maxBytes: number): Promise<Buffer | undefined> {
    const access = this.#access;
    if (access === 'off') throw buildMovedError(key);
    if (!(access instanceof S3RunStore)) return access(key.relay, path, signal, maxBytes);
    const encrypted = await access.bucket.get(path, signal, maxBytes);
    if (!encrypted && key.location !== access.bucket.location) throw buildMovedError(key);
    return encrypted;
  }

  /** The key is read back, because an earlier attempt or an earlier leader may have stored a different one. */
  async #claim(s3: S3RunStore, signal: AbortSignal): Promise<RunKey> {
    const secret = randomBytes(32).toString('base64');
    const fresh: RunKey = { version: 1, secret, location: s3.bucket.location, relay: s3.relay };
    await this.#keyStore.put(ENCRYPTION_KEY_BLOB, Buffer.from(JSON.stringify(fresh)), signal, 'record');
    const key = await this.#loadKey(signal);
    if (!key) throw new Error("the key to the run's blobs was deleted");
    await s3.claim(this.#run, signal);
    return key;
  }

  async #loadKey(signal: AbortSignal): Promise<RunKey | undefined> {
    const stored = this.#key ? undefined : await this.#keyStore.get(ENCRYPTION_KEY_BLOB, signal, 4 * KiB);
    try {
      if (stored) this.#key = keySchema.parse(JSON.parse(Buffer.from(stored).toString()));
    } catch (cause) {
      throw new PermanentStoreError("the key to the run's blobs in S3 is damaged", { cause });
    }
    return this.#key;
  }
}

const buildMovedError = ({ location }: RunKey): S3Error =>
  new S3Error(`the run has blobs at ${location}, which storage.s3 no longer names`);

/** AES-256-GCM: the nonce, the ciphertext and the tag. */
function encrypt(key: RunKey, bytes: Uint8Array): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', deriveKey(key, 'seal'), nonce);
  return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
}

function decrypt(key: RunKey, encrypted: Buffer): Buffer {
  const nonce = encrypted.subarray(0, NONCE_BYTES);
  const decipher = createDecipheriv('aes-256-gcm', deriveKey(key, 'seal'), nonce, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(encrypted.subarray(-TAG_BYTES));
  const bytes = decipher.update(encrypted.subarray(NONCE_BYTES, -TAG_BYTES));
  decipher.final();
  return bytes;
}

/** A shorter outage is not worth a record in the log. */
const OUTAGE_AFTER_MS = 2000;

/**
 * Wraps a blob store for a caller that retries each call until it succeeds. `onChange` is called with the S3 error once
 * a blob has been failing for a while, and without one when no blob is failing any more.
 */
export function withOutageDetection(blobs: BlobStore, clock: Clock, onChange: (failure?: S3Error) => void): BlobStore {
  const failingSince = new Map<string, number>();
  async function watched<T>(name: string, call: () => Promise<T>): Promise<T> {
    const since = failingSince.get(name) ?? clock.now();
    let failure: S3Error | undefined;
    try {
      return await call();
    } catch (error) {
      if (error instanceof S3Error) failure = error;
      throw error;
    } finally {
      if (failure) failingSince.set(name, since);
      else if (failingSince.delete(name) && failingSince.size === 0) onChange();
      if (failure && clock.now() - since >= OUTAGE_AFTER_MS) onChange(failure);
    }
  }
  return {
    put: (name, ...request) => watched(name, () => blobs.put(name, ...request)),
    get: (name, ...request) => watched(name, () => blobs.get(name, ...request)),
  };
}
