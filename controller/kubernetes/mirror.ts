import { createInterface } from 'node:readline';
import { backoff, sleep, systemClock } from '../../core/clock.ts';
import { ApiError, hasStatus } from './api.ts';
import { LAST_APPLIED } from './applied-spec.ts';
import { acceptOnlyMetadata } from './collection.ts';
import type { Collection, Selection } from './collection.ts';
import { keyOf } from './objects.ts';
import type { KubeObject } from './objects.ts';

export interface MirrorOptions<T> extends Selection {
  /** Names the group in which `in` finds the object. */
  groupOf: (object: T) => string;
  /** Told of each object that is added, changed or removed. It must only note a key. */
  changed: (object: T) => void;
  /** Gives the fields that are worth their memory. */
  keep?: (object: T) => T;
  onFault: (error: unknown) => void;
  /** The server ends a watch after this long. One that is silent for longer is dead, and is opened anew. */
  watchSeconds?: number;
}

/** One list and the watches that go on from it. */
interface Feed<T extends KubeObject> {
  collection: Collection<T>;
  namespace?: string;
  signal: AbortSignal;
  version?: string;
}

type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: { code: number } };

/** A copy of some objects, kept fresh by a watch that outlasts restarts of the API server. It may lag. */
export class Mirror<T extends KubeObject> {
  readonly #collection: Collection<T>;
  readonly #options: MirrorOptions<T>;
  readonly #objects = new Map<string, T>();
  readonly #groups = new Map<string, Set<T>>();

  constructor(collection: Collection<T>, options: MirrorOptions<T>) {
    this.#collection = collection;
    this.#options = options;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  in(group: string): T[] {
    return [...(this.#groups.get(group) ?? [])];
  }

  all(): Iterable<T> {
    return this.#objects.values();
  }

  /**
   * Follows the collection, or its part in one namespace, until abort. Resolves after the first list, or on abort.
   * `forbidden` is told each time that the server refuses it.
   */
  start(signal: AbortSignal, namespace?: string, forbidden?: () => void): Promise<void> {
    const collection = namespace === undefined ? this.#collection : this.#collection.in(namespace);
    return new Promise(
      (listed) => void this.#follow({ collection, namespace, signal }, listed, forbidden).then(listed),
    );
  }

  async #follow(feed: Feed<T>, listed: () => void, forbidden?: () => void): Promise<void> {
    const { signal } = feed;
    for (let failures = 0; !signal.aborted;) {
      let mostMs = 3000;
      try {
        feed.version ??= await this.#list(feed);
        listed();
        await this.#watch(feed);
        failures = 0;
      } catch (error) {
        // 410 says that the version is too old, and 504 that it is too new, as after a restore of etcd.
        if (hasStatus(error, 410, 504)) feed.version = undefined;
        else if (!signal.aborted) this.#options.onFault(error);
        if (hasStatus(error, 403)) {
          forbidden?.();
          // One that was never allowed may stay so. An API server that has just started refuses for a moment too.
          if (feed.version === undefined) mostMs = 30_000;
        }
        failures++;
      }
      await sleep(systemClock, backoff(failures, 100, mostMs), signal);
    }
  }

  async #list({ collection, namespace, signal }: Feed<T>): Promise<string> {
    const { items, version } = await collection.list(this.#options, signal, (object) => this.#slim(object));
    const present = new Set(items.map(({ metadata }) => keyOf(metadata)));
    for (const [key, object] of this.#objects) {
      const own = namespace === undefined || object.metadata.namespace === namespace;
      if (own && !present.has(key)) this.#take(object, false);
    }
    for (const object of items) {
      const known = this.get(keyOf(object.metadata));
      if (known && known.metadata.uid !== object.metadata.uid) this.#take(known, false);
      if (!known || known.metadata.resourceVersion !== object.metadata.resourceVersion) this.#take(object, true);
    }
    return version;
  }

  async #watch(feed: Feed<T>): Promise<void> {
    const { labelSelector, fieldSelector, metadataOnly, watchSeconds = 60 } = this.#options;
    const response = await feed.collection.api.open({
      path: feed.collection.path,
      query: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        resourceVersion: feed.version,
        timeoutSeconds: String(watchSeconds),
        labelSelector,
        fieldSelector,
      },
      headers: metadataOnly ? acceptOnlyMetadata('PartialObjectMetadata') : {},
      timeoutMs: watchSeconds * 1250,
      signal: feed.signal,
    });
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line) as WatchEvent<T>;
        if (event.type === 'ERROR') throw new ApiError(event.object.code, JSON.stringify(event.object));
        if (isReplay(event.object.metadata.resourceVersion, feed.version)) continue;
        feed.version = event.object.metadata.resourceVersion;
        if (event.type !== 'BOOKMARK') this.#take(this.#slim(event.object), event.type !== 'DELETED');
      }
    } finally {
      response.on('error', () => {}).destroy();
    }
  }

  #slim(object: T): T {
    object.metadata.managedFields = undefined;
    const kept = this.#options.keep?.(object) ?? object;
    // It is a second copy of the whole object.
    delete kept.metadata.annotations?.[LAST_APPLIED];
    return kept;
  }

  #take(object: T, present: boolean): void {
    const { groupOf, changed } = this.#options;
    const key = keyOf(object.metadata);
    const old = this.#objects.get(key);
    if (old) {
      const group = this.#groups.get(groupOf(old));
      if (group?.delete(old) && group.size === 0) this.#groups.delete(groupOf(old));
      this.#objects.delete(key);
    }
    if (present) {
      this.#objects.set(key, object);
      this.#groups.set(groupOf(object), (this.#groups.get(groupOf(object)) ?? new Set<T>()).add(object));
    }
    changed(object);
  }
}

/** A watch tells of changes in order, and an API server on etcd numbers them. Other versions are not compared. */
function isReplay(version: string, last = ''): boolean {
  return /^\d+$/.test(version) && /^\d+$/.test(last) && BigInt(version) <= BigInt(last);
}
