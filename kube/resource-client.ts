import pLimit from 'p-limit';
import { ApiError, hasHttpStatus, ignoreHttpStatus, type KubeClient, type KubeRequest } from './client.ts';
import type { KubeObject, ObjectMeta, ResourceKind } from './objects.ts';

export interface KubeListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** Fetch only `metadata`. */
  metadataOnly?: boolean;
  pageSize?: number;
}

type MetadataPatch = Pick<ObjectMeta, 'labels' | 'annotations'>;

type ObjectList<T> = { items: T[]; version: string };

interface Page<T> {
  /** Null in an empty metadata-only list. */
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

/** A typed client for one kind, in one namespace or all. An expected NotFound or conflict is returned, not thrown. */
export class ResourceClient<T extends KubeObject> {
  readonly api: KubeClient;
  readonly path: string;
  readonly #kind: ResourceKind<T>;

  constructor(api: KubeClient, kind: ResourceKind<T>, namespace?: string) {
    const group = kind.apiVersion.includes('/') ? '/apis' : '/api';
    const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
    this.api = api;
    this.path = `${group}/${kind.apiVersion}${scope}/${kind.plural}`;
    this.#kind = kind;
  }

  inNamespace(namespace: string): ResourceClient<T> {
    return new ResourceClient(this.api, this.#kind, namespace);
  }

  get(name: string, signal: AbortSignal): Promise<T | undefined> {
    return ignoreHttpStatus(404, this.api.call({ path: this.#objectPath(name), signal }));
  }

  /** `transform` is applied to each page as it arrives, so a long list is never in memory untrimmed. */
  async list(options: KubeListOptions, signal: AbortSignal, transform?: (object: T) => T): Promise<ObjectList<T>> {
    const items: T[] = [];
    let version = '';
    for await (const page of this.#listPages(options, signal)) {
      items.push(...(page.items ?? []).map((object) => transform?.(object) ?? object));
      version = page.metadata.resourceVersion;
    }
    return { items, version };
  }

  /** Lists metadata only, with one page in memory at a time. For kinds that have hundreds of thousands of objects. */
  async *streamMetadata(labelSelector: string | undefined, signal: AbortSignal): AsyncGenerator<KubeObject> {
    const pages = this.#listPages({ labelSelector, metadataOnly: true, pageSize: 500 }, signal);
    for await (const { items } of pages) yield* items ?? [];
  }

  /** Returns `undefined` if the name is taken. A conflict on a ResourceQuota's count is also a 409, and throws. */
  create(object: object, signal: AbortSignal): Promise<T | undefined> {
    return ignoreAlreadyExists(this.api.call(this.#createRequest(object, signal)));
  }

  /** Like `create`, but returns only whether the object was created, as soon as the status line arrives. */
  async createIfAbsent(object: object, signal: AbortSignal): Promise<boolean> {
    const headers = acceptOnlyMetadata('PartialObjectMetadata');
    const response = await ignoreAlreadyExists(this.api.open({ ...this.#createRequest(object, signal), headers }));
    return response?.resume() !== undefined;
  }

  /** Returns `undefined` if the object has changed since the given object's `resourceVersion`. */
  replace(name: string, object: object, signal: AbortSignal): Promise<T | undefined> {
    const body = this.#withTypeMeta(object);
    return ignoreHttpStatus(409, this.api.call({ method: 'PUT', path: this.#objectPath(name), body, signal }));
  }

  /** Replaces the status. The patch tests the UID, so it never applies to a later object of the same name. */
  async setStatus({ metadata }: KubeObject, status: object, signal: AbortSignal): Promise<void> {
    const precondition = { op: 'test', path: '/metadata/uid', value: metadata.uid };
    await ignoreHttpStatus(404, this.#patchStatus(metadata.name, precondition, status, signal));
  }

  /** Replaces the status. Returns false if the object is gone, or has changed since the given copy was read. */
  async setStatusIfUnchanged({ metadata }: KubeObject, status: object, signal: AbortSignal): Promise<boolean> {
    const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion };
    return succeedsUnlessChanged(this.#patchStatus(metadata.name, precondition, status, signal));
  }

  /** Adds labels or annotations. The UID is immutable, so the patch fails on a later object of the same name. */
  async patchMetadata({ metadata }: KubeObject, patch: MetadataPatch, signal: AbortSignal): Promise<void> {
    const body = { metadata: { uid: metadata.uid, ...patch } };
    const headers = { 'content-type': 'application/merge-patch+json' };
    await this.api.call({ method: 'PATCH', path: this.#objectPath(metadata.name), body, headers, signal });
  }

  /** Dependents are deleted in the background. */
  async delete(name: string, signal: AbortSignal): Promise<void> {
    const query = { propagationPolicy: 'Background' };
    await ignoreHttpStatus(404, this.api.call({ method: 'DELETE', path: this.#objectPath(name), query, signal }));
  }

  /** Returns false if the object is gone, or has changed since the given copy was read. */
  deleteIfUnchanged({ metadata: { name, uid, resourceVersion } }: KubeObject, signal: AbortSignal): Promise<boolean> {
    const body = { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } };
    return succeedsUnlessChanged(this.api.call({ method: 'DELETE', path: this.#objectPath(name), body, signal }));
  }

  async deleteAll(labelSelector: string, signal: AbortSignal): Promise<void> {
    const headers = acceptOnlyMetadata('PartialObjectMetadataList');
    const query = { labelSelector };
    await this.api.call({ method: 'DELETE', path: this.path, query, headers, signal, timeoutMs: 90_000 });
  }

  async *#listPages(
    { labelSelector, fieldSelector, metadataOnly, pageSize = 250 }: KubeListOptions,
    signal: AbortSignal,
  ): AsyncGenerator<Page<T>> {
    const headers = metadataOnly ? acceptOnlyMetadata('PartialObjectMetadataList') : {};
    let page: Page<T> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(pageSize), continue: page?.metadata.continue };
      page = await this.api.call<Page<T>>({ path: this.path, query, headers, signal });
      yield page;
    } while (page.metadata.continue);
  }

  #patchStatus(name: string, precondition: object, status: object, signal: AbortSignal): Promise<unknown> {
    const body = [precondition, { op: 'add', path: '/status', value: status }];
    const headers = { 'content-type': 'application/json-patch+json', ...acceptOnlyMetadata('PartialObjectMetadata') };
    return this.api.call({ method: 'PATCH', path: `${this.#objectPath(name)}/status`, body, headers, signal });
  }

  #createRequest(object: object, signal: AbortSignal): KubeRequest {
    const query = { fieldValidation: 'Strict' };
    return { method: 'POST', path: this.path, query, body: this.#withTypeMeta(object), signal };
  }

  #objectPath(name: string): string {
    return `${this.path}/${encodeURIComponent(name)}`;
  }

  #withTypeMeta(object: object): object {
    return { apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, ...object };
  }
}

/**
 * Reads a controller's state from an annotation. A copy from another object starts with another UID, and is ignored.
 */
export function readStateAnnotation({ metadata }: KubeObject, name: string): string[] | undefined {
  const [uid, ...fields] = metadata.annotations?.[name]?.split('/') ?? [];
  return uid === metadata.uid ? fields : undefined;
}

/** Writes an annotation for `readStateAnnotation`. Does nothing if the object with this UID no longer exists. */
export async function writeStateAnnotation<T extends KubeObject>(
  client: ResourceClient<T>,
  object: T,
  [name, ...fields]: [name: string, ...fields: (string | number)[]],
  signal: AbortSignal,
): Promise<void> {
  const { namespace, uid } = object.metadata;
  const annotations = { [name]: [uid, ...fields].join('/') };
  await succeedsUnlessChanged(client.inNamespace(namespace).patchMetadata(object, { annotations }, signal));
}

/** Gets objects by name, omitting those that don't exist. */
export async function getAllByName<T extends KubeObject>(
  client: ResourceClient<T>,
  names: Iterable<string>,
  signal: AbortSignal,
): Promise<Map<string, T>> {
  const found = await pLimit(8).map([...names], (name) => client.get(name, signal));
  return new Map(found.flatMap((object) => (object ? [[object.metadata.name, object]] : [])));
}

export function acceptOnlyMetadata(as: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): Record<string, string> {
  return { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` };
}

function ignoreAlreadyExists<T>(creation: Promise<T>): Promise<T | undefined> {
  return creation.catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 409 && error.reason !== 'Conflict') return undefined;
    throw error;
  });
}

function succeedsUnlessChanged(call: Promise<unknown>): Promise<boolean> {
  return call.then(
    () => true,
    (error: unknown) => (hasHttpStatus(error, 404, 409) ? false : Promise.reject(error)),
  );
}
