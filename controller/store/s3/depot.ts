import pLimit from 'p-limit';
import type { Bucket } from './bucket.ts';

export interface RunId {
  namespace: string;
  uid: string;
}

/** The Service behind which the controller passes on what is in S3. */
export interface RelayAddress {
  namespace: string;
  service: string;
}

export const folderOf = ({ namespace, uid }: RunId): string => `runs/${namespace}/${uid}/`;

/**
 * An install's share of a bucket: a folder for each run, and a claim to it that is written first and deleted last.
 * Only claimed folders are ever found to be orphans, so installs that share a prefix leave each other's runs alone.
 */
export class Depot {
  readonly bucket: Bucket;
  readonly relay: RelayAddress;
  readonly #claims: string;

  /** `install` tells this install from any other that may use the bucket. */
  constructor(bucket: Bucket, install: string, relay: RelayAddress) {
    this.bucket = bucket;
    this.relay = relay;
    this.#claims = `claims/${install}/`;
  }

  claim(run: RunId, signal: AbortSignal): Promise<void> {
    return this.bucket.put(this.#claimOf(run), new Uint8Array(), signal);
  }

  async claimed(signal: AbortSignal): Promise<RunId[]> {
    return (await this.bucket.list(this.#claims, signal)).flatMap((key) => {
      const [, namespace, uid] = /^([^.]+)\.(.+)$/.exec(key.slice(this.#claims.length)) ?? [];
      return namespace && uid ? [{ namespace, uid }] : [];
    });
  }

  /** Deletes the run's objects, but for those with these names. */
  async clear(run: RunId, signal: AbortSignal, kept: ReadonlySet<string> = new Set()): Promise<void> {
    const folder = folderOf(run);
    const doomed = (await this.bucket.list(folder, signal)).filter((key) => !kept.has(key.slice(folder.length)));
    await pLimit(16).map(doomed, (key) => this.bucket.delete(key, signal));
  }

  /** For a run that is gone, once no write for it can be under way. */
  async giveUp(run: RunId, signal: AbortSignal): Promise<void> {
    await this.clear(run, signal);
    await this.bucket.delete(this.#claimOf(run), signal);
  }

  #claimOf({ namespace, uid }: RunId): string {
    return `${this.#claims}${namespace}.${uid}`;
  }
}
