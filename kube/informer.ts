import { createInterface } from 'node:readline';
import { ApiError, hasHttpStatus, toErrorText, type ControllerContext } from './client.ts';
import { getBackoffMs, sleepUnlessAborted } from './clock.ts';
import { objectKey, type KubeObject, type ResourceKind } from './objects.ts';
import { acceptOnlyMetadata, ResourceClient, type KubeListOptions } from './resource-client.ts';

interface InformerOptions<T> extends KubeListOptions {
  /** Returns the index key under which `byIndex` finds the object. */
  indexBy: (object: T) => string;
  /** Called for each object that is added, updated or deleted. It should only enqueue a key. */
  onChange: (object: T) => void;
  /** Strips the fields that need not be cached. */
  transform?: (object: T) => T;

  /** The server ends a watch after this long. A watch that is silent for longer is considered dead and is reopened. */
  watchSeconds?: number;
}

/** One list and the watches that continue from it. */
interface ListWatch<T extends KubeObject> {
  client: ResourceClient<T>;
  namespace?: string;
  signal: AbortSignal;
  version?: string;
}

type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: { code: number } };

/** A cache of objects, kept up to date by list and watch across API server restarts. It may lag behind the server. */
export class Informer<T extends KubeObject> {
  readonly #context: Omit<ControllerContext, 'signal'>;
  readonly #kind: ResourceKind<T>;
  readonly #options: InformerOptions<T>;
  readonly #objects = new Map<string, T>();
  readonly #index = new Map<string, Set<T>>();

  constructor(context: Omit<ControllerContext, 'signal'>, kind: ResourceKind<T>, options: InformerOptions<T>) {
    this.#context = context;
    this.#kind = kind;
    this.#options = options;
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  byIndex(indexKey: string): T[] {
    return [...(this.#index.get(indexKey) ?? [])];
  }

  list(): Iterable<T> {
    return this.#objects.values();
  }

  /**
   * Lists and watches until `signal` aborts. Resolves after the first list or on abort. Each 403 calls `onForbidden`.
   */
  start(signal: AbortSignal, namespace?: string, onForbidden?: () => void): Promise<void> {
    const listWatch = { client: new ResourceClient(this.#context.api, this.#kind, namespace), namespace, signal };
    return new Promise((onSynced) => void this.#listAndWatch(listWatch, onSynced, onForbidden).then(onSynced));
  }

  async #listAndWatch(listWatch: ListWatch<T>, onSynced: () => void, onForbidden?: () => void): Promise<void> {
    const { clock, logger } = this.#context;
    const { signal } = listWatch;
    for (let failures = 0; !signal.aborted;) {
      let maxDelayMs = 3000;
      try {
        listWatch.version ??= await this.#list(listWatch);
        onSynced();
        await this.#watch(listWatch);
        failures = 0;
      } catch (error) {
        // 410 means that the version is too old. 504 means that it is too new, as after a restore of etcd.
        if (hasHttpStatus(error, 410, 504)) listWatch.version = undefined;
        else if (!signal.aborted) logger.warn({ error: toErrorText(error) }, `can't watch ${this.#kind.plural}`);
        if (hasHttpStatus(error, 403)) {
          onForbidden?.();
          // Retry slowly only if access was never granted: a server that has just started also returns 403 briefly.
          if (listWatch.version === undefined) maxDelayMs = 30_000;
        }
        failures++;
      }
      await sleepUnlessAborted(clock, getBackoffMs(failures, 100, maxDelayMs), signal);
    }
  }

  async #list({ client, namespace, signal }: ListWatch<T>): Promise<string> {
    const { items, version } = await client.list(this.#options, signal, (object) => this.#transform(object));
    const present = new Set(items.map(({ metadata }) => objectKey(metadata)));
    for (const [key, object] of this.#objects) {
      const isInScope = namespace === undefined || object.metadata.namespace === namespace;
      if (isInScope && !present.has(key)) this.#update(object, false);
    }
    for (const object of items) {
      const known = this.get(objectKey(object.metadata));
      if (known && known.metadata.uid !== object.metadata.uid) this.#update(known, false);
      if (!known || known.metadata.resourceVersion !== object.metadata.resourceVersion) this.#update(object, true);
    }
    return version;
  }

  async #watch(listWatch: ListWatch<T>): Promise<void> {
    const { labelSelector, fieldSelector, metadataOnly, watchSeconds = 60 } = this.#options;
    const response = await listWatch.client.api.open({
      path: listWatch.client.path,
      query: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        resourceVersion: listWatch.version,
        timeoutSeconds: String(watchSeconds),
        labelSelector,
        fieldSelector,
      },
      headers: metadataOnly ? acceptOnlyMetadata('PartialObjectMetadata') : {},
      timeoutMs: watchSeconds * 1250,
      signal: listWatch.signal,
    });
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line) as WatchEvent<T>;
        if (event.type === 'ERROR') throw new ApiError(event.object.code, JSON.stringify(event.object));
        if (isReplay(event.object.metadata.resourceVersion, listWatch.version)) continue;
        listWatch.version = event.object.metadata.resourceVersion;
        if (event.type !== 'BOOKMARK') this.#update(this.#transform(event.object), event.type !== 'DELETED');
      }
    } finally {
      response.on('error', () => {}).destroy();
    }
  }

  #transform(object: T): T {
    object.metadata.managedFields = undefined;
    const kept = this.#options.transform?.(object) ?? object;
    // This annotation is a second copy of the whole object.
    delete kept.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
    return kept;
  }

  #update(object: T, present: boolean): void {
    const { indexBy, onChange } = this.#options;
    const key = objectKey(object.metadata);
    const old = this.#objects.get(key);
    if (old) {
      const group = this.#index.get(indexBy(old));
      if (group?.delete(old) && group.size === 0) this.#index.delete(indexBy(old));
      this.#objects.delete(key);
    }
    if (present) {
      this.#objects.set(key, object);
      this.#index.set(indexBy(object), (this.#index.get(indexBy(object)) ?? new Set<T>()).add(object));
    }
    onChange(object);
  }
}

/** A watch delivers changes in order, and an etcd-backed server numbers them. Other versions are not compared. */
function isReplay(version: string, last = ''): boolean {
  return /^\d+$/.test(version) && /^\d+$/.test(last) && BigInt(version) <= BigInt(last);
}

/** Informers, or groups of them, that start together. */
type Stage = Pick<Informer<KubeObject>, 'start'>[];

/** An empty list means all namespaces. */
export const isWatchedNamespace = (namespaces: readonly string[], namespace: string): boolean =>
  namespaces.length === 0 || namespaces.includes(namespace);

/**
 * Starts the watchers in each namespace, stage by stage: a stage starts once the previous one has synced there. It
 * doesn't wait for a forbidden namespace, such as a deleted one. That namespace joins once access is granted, and
 * blocks no other.
 */
export async function startInNamespaces(names: readonly string[], stages: Stage[], signal: AbortSignal): Promise<void> {
  const start = async (namespace?: string, onForbidden?: () => void): Promise<void> => {
    for (const stage of stages) await Promise.all(stage.map((each) => each.start(signal, namespace, onForbidden)));
  };
  if (names.length === 0) return start();
  await Promise.all([...new Set(names)].map((name) => new Promise<void>((done) => void start(name, done).then(done))));
}
