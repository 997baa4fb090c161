import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { KiB } from '../../../core/limits.ts';
import { LastingStoreError } from '../store.ts';
import type { Blobs } from '../store.ts';
import { BucketError } from './bucket.ts';
import { Depot, folderOf } from './depot.ts';
import type { RunId } from './depot.ts';
import type { Relayed } from './relay.ts';

/** The blob, beside the run's records, that opens what the run has in S3. */
export const KEY_BLOB = 'key';

const keySchema = z.object({
  version: z.literal(1),
  secret: z.base64(),
  /** Where the run's first object was put. */
  location: z.string(),
  relay: z.object({ namespace: z.string(), service: z.string() }),
});

type Key = z.infer<typeof keySchema>;

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const derive = ({ secret }: Key, purpose: string): Buffer =>
  createHmac('sha256', Buffer.from(secret, 'base64')).update(purpose).digest();

/** A blob's own name is a digest of its text, which would let a guess at the text be confirmed. */
const objectNameOf = (key: Key, blob: string): string => derive(key, `name ${blob}`).toString('hex', 0, 16);

/**
 * One run's blobs in S3, sealed with a key that is itself a `RunBlob`. So the right to read a run's blobs is
 * granted in one place, by RBAC, and neither the bucket nor the relay needs to know who asks.
 */
export class Vault {
  readonly #run: RunId;
  readonly #keeper: Blobs;
  readonly #way: Depot | Relayed | 'off';
  #key?: Key;
  #claiming?: Promise<Key>;

  constructor(run: RunId, keeper: Blobs, way: Depot | Relayed | 'off') {
    this.#run = run;
    this.#keeper = keeper;
    this.#way = way;
  }

  get isWritable(): boolean {
    return this.#way instanceof Depot;
  }

  async put(blob: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const depot = this.#way;
    if (!(depot instanceof Depot)) throw new Error('only the controller writes to S3');
    this.#claiming ??= this.#claim(depot, signal).catch((error: unknown) => {
      this.#claiming = undefined;
      throw error;
    });
    const key = await this.#claiming;
    await depot.bucket.put(folderOf(this.#run) + objectNameOf(key, blob), seal(key, bytes), signal);
  }

  async get(blob: string, signal: AbortSignal, mostBytes: number): Promise<Uint8Array | undefined> {
    const key = await this.#find(signal);
    if (!key) return undefined;
    const sealed = await this.#fetch(key, folderOf(this.#run) + objectNameOf(key, blob), signal, mostBytes);
    try {
      return sealed && unseal(key, sealed);
    } catch (cause) {
      throw new LastingStoreError(`the run's blob ${blob} is damaged`, { cause });
    }
  }

  async deleteBut(kept: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    const key = await this.#find(signal);
    if (!key) return;
    if (!(this.#way instanceof Depot)) throw elsewhere(key);
    await this.#way.clear(this.#run, signal, new Set([...kept].map((blob) => objectNameOf(key, blob))));
  }

  async #fetch(key: Key, path: string, signal: AbortSignal, mostBytes: number): Promise<Buffer | undefined> {
    const way = this.#way;
    if (way === 'off') throw elsewhere(key);
    if (!(way instanceof Depot)) return way(key.relay, path, signal, mostBytes);
    const sealed = await way.bucket.get(path, signal, mostBytes);
    if (!sealed && key.location !== way.bucket.location) throw elsewhere(key);
    return sealed;
  }

  /** The key is read back, since that of an earlier try or an earlier leader may have been stored instead. */
  async #claim(depot: Depot, signal: AbortSignal): Promise<Key> {
    const secret = randomBytes(32).toString('base64');
    const fresh: Key = { version: 1, secret, location: depot.bucket.location, relay: depot.relay };
    await this.#keeper.put(KEY_BLOB, Buffer.from(JSON.stringify(fresh)), signal, 'record');
    const key = await this.#find(signal);
    if (!key) throw new Error("the key to the run's blobs was deleted");
    await depot.claim(this.#run, signal);
    return key;
  }

  async #find(signal: AbortSignal): Promise<Key | undefined> {
    const stored = this.#key ? undefined : await this.#keeper.get(KEY_BLOB, signal, 4 * KiB);
    try {
      if (stored) this.#key = keySchema.parse(JSON.parse(Buffer.from(stored).toString()));
    } catch (cause) {
      throw new LastingStoreError("the key to the run's blobs in S3 is damaged", { cause });
    }
    return this.#key;
  }
}

const elsewhere = ({ location }: Key): BucketError =>
  new BucketError(`the run has blobs at ${location}, which storage.s3 no longer names`);

/** AES-256-GCM: the nonce, the ciphertext and the tag. */
function seal(key: Key, bytes: Uint8Array): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', derive(key, 'seal'), nonce);
  return Buffer.concat([nonce, cipher.update(bytes), cipher.final(), cipher.getAuthTag()]);
}

function unseal(key: Key, sealed: Buffer): Buffer {
  const nonce = sealed.subarray(0, NONCE_BYTES);
  const decipher = createDecipheriv('aes-256-gcm', derive(key, 'seal'), nonce, { authTagLength: TAG_BYTES });
  decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
  const bytes = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
  decipher.final();
  return bytes;
}
