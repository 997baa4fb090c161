import { createInterface } from 'node:readline';
import { backoff, sleep, systemClock } from '../../core/clock.ts';
import { ApiError, hasStatus } from './api.ts';
import { acceptOnlyMetadata } from './collection.ts';
import type { Collection, Selection } from './collection.ts';
import { keyOf } from './objects.ts';
import type { KubeObject } from './objects.ts';

export interface MirrorOptions<T> extends Selection {
  /** Names the group in which `in` finds the object. */
  groupOf: (object: T) => string;
  /** Told of each object that is added, changed or removed. It must only note a key. */
  changed: (object: T) => void;
  onFault: (error: unknown) => void;
  /** The server ends a watch after this long. One that is silent for longer is dead, and is opened anew. */
  watchSeconds?: number;
}

type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: { code: number } };

/** A copy of some objects, kept fresh by a watch that outlasts restarts of the API server. It may lag. */
export class Mirror<T extends KubeObject> {
  readonly #collection: Collection<T>;
  readonly #options: MirrorOptions<T>;
  readonly #objects = new Map<string, T>();
  readonly #groups = new Map<string, Set<T>>();
  #version: string | undefined;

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

  /** Resolves after the first list, or on abort. The watch goes on until abort. */
  start(signal: AbortSignal): Promise<void> {
    return new Promise((listed) => void this.#follow(signal, listed).then(listed));
  }

  async #follow(signal: AbortSignal, listed: () => void): Promise<void> {
    for (let failures = 0; !signal.aborted;) {
      try {
        this.#version ??= await this.#list(signal);
        listed();
        await this.#watch(signal);
        failures = 0;
      } catch (error) {
        // 410 says that the version is too old, and 504 that it is too new, as after a restore of etcd.
        if (hasStatus(error, 410, 504)) this.#version = undefined;
        else if (!signal.aborted) this.#options.onFault(error);
        failures++;
      }
      await sleep(systemClock, backoff(failures, 100, 3000), signal);
    }
  }

  async #list(signal: AbortSignal): Promise<string> {
    const { items, version } = await this.#collection.list(this.#options, signal);
    const present = new Set(items.map(({ metadata }) => keyOf(metadata)));
    for (const [key, object] of this.#objects) if (!present.has(key)) this.#take(object, false);
    for (const object of items) this.#take(object, true);
    return version;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { labelSelector, metadataOnly, watchSeconds = 60 } = this.#options;
    const response = await this.#collection.api.open({
      path: this.#collection.path,
      query: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        resourceVersion: this.#version,
        timeoutSeconds: String(watchSeconds),
        labelSelector,
      },
      headers: metadataOnly ? acceptOnlyMetadata('PartialObjectMetadata') : {},
      timeoutMs: watchSeconds * 1250,
      signal,
    });
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line) as WatchEvent<T>;
        if (event.type === 'ERROR') throw new ApiError(event.object.code, JSON.stringify(event.object));
        this.#version = event.object.metadata.resourceVersion;
        if (event.type !== 'BOOKMARK') this.#take(event.object, event.type !== 'DELETED');
      }
    } finally {
      response.on('error', () => {}).destroy();
    }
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
      object.metadata.managedFields = undefined;
      this.#objects.set(key, object);
      this.#groups.set(groupOf(object), (this.#groups.get(groupOf(object)) ?? new Set<T>()).add(object));
    }
    changed(object);
  }
}
