import { ApiError, hasStatus } from './api.ts';
import type { Api, Call } from './api.ts';
import type { Kind, KubeObject } from './objects.ts';

export interface Selection {
  labelSelector?: string;
  fieldSelector?: string;
  /** Leaves out everything but `metadata`. */
  metadataOnly?: boolean;
  pageSize?: number;
}

interface Page<T> {
  /** An empty list of metadata alone has null here. */
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

export function acceptOnlyMetadata(as: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): Record<string, string> {
  return { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` };
}

/** The objects of one kind, in one namespace or in all. An expected miss or clash is a value, and the rest throws. */
export class Collection<T extends KubeObject> {
  readonly api: Api;
  readonly path: string;
  readonly #kind: Kind<T>;

  constructor(api: Api, kind: Kind<T>, namespace?: string) {
    const group = kind.apiVersion.includes('/') ? '/apis' : '/api';
    const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
    this.api = api;
    this.path = `${group}/${kind.apiVersion}${scope}/${kind.plural}`;
    this.#kind = kind;
  }

  /** The same kind in one namespace. */
  in(namespace: string): Collection<T> {
    return new Collection(this.api, this.#kind, namespace);
  }

  get(name: string, signal: AbortSignal): Promise<T | undefined> {
    return unless(404, this.api.call({ path: this.#pathOf(name), signal }));
  }

  /** `keep` is applied to each page as it comes, so that a long list is never held whole. */
  async list(
    { labelSelector, fieldSelector, metadataOnly, pageSize = 250 }: Selection,
    signal: AbortSignal,
    keep: (object: T) => T = (object) => object,
  ): Promise<{ items: T[]; version: string }> {
    const headers = metadataOnly ? acceptOnlyMetadata('PartialObjectMetadataList') : {};
    const items: T[] = [];
    let page: Page<T> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(pageSize), continue: page?.metadata.continue };
      page = await this.api.call<Page<T>>({ path: this.path, query, headers, signal });
      items.push(...(page.items ?? []).map(keep));
    } while (page.metadata.continue);
    return { items, version: page.metadata.resourceVersion };
  }

  /** Gives nothing where the name is taken. A clash over a quota's count has the same status, and throws. */
  create(object: object, signal: AbortSignal): Promise<T | undefined> {
    return unlessTaken(this.api.call(this.#creation(object, signal)));
  }

  /** Like `create`, but says only whether it did, as soon as the server's status line comes. */
  async insert(object: object, signal: AbortSignal): Promise<boolean> {
    const headers = acceptOnlyMetadata('PartialObjectMetadata');
    const response = await unlessTaken(this.api.open({ ...this.#creation(object, signal), headers }));
    return response?.resume() !== undefined;
  }

  /** Gives nothing where the object has changed since the `resourceVersion` that this one names. */
  replace(name: string, object: object, signal: AbortSignal): Promise<T | undefined> {
    return unless(409, this.api.call({ method: 'PUT', path: this.#pathOf(name), body: this.#typed(object), signal }));
  }

  /** Replaces the status of this very object, and never that of a later one with its name. */
  async setStatus({ metadata }: KubeObject, status: object, signal: AbortSignal): Promise<void> {
    const body = [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'add', path: '/status', value: status },
    ];
    const headers = { 'content-type': 'application/json-patch+json', ...acceptOnlyMetadata('PartialObjectMetadata') };
    await unless(
      404,
      this.api.call({ method: 'PATCH', path: `${this.#pathOf(metadata.name)}/status`, body, headers, signal }),
    );
  }

  /** What the object owns goes with it. */
  async delete(name: string, signal: AbortSignal): Promise<void> {
    const query = { propagationPolicy: 'Background' };
    await unless(404, this.api.call({ method: 'DELETE', path: this.#pathOf(name), query, signal }));
  }

  async deleteAll(labelSelector: string, signal: AbortSignal): Promise<void> {
    const headers = acceptOnlyMetadata('PartialObjectMetadataList');
    await this.api.call({
      method: 'DELETE',
      path: this.path,
      query: { labelSelector },
      headers,
      signal,
      timeoutMs: 90_000,
    });
  }

  #creation(object: object, signal: AbortSignal): Call {
    return { method: 'POST', path: this.path, query: { fieldValidation: 'Strict' }, body: this.#typed(object), signal };
  }

  #pathOf(name: string): string {
    return `${this.path}/${encodeURIComponent(name)}`;
  }

  #typed(object: object): object {
    return { apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, ...object };
  }
}

async function unless<T>(status: number, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, status)) return undefined;
    throw error;
  }
}

async function unlessTaken<T>(creation: Promise<T>): Promise<T | undefined> {
  try {
    return await creation;
  } catch (error) {
    if (error instanceof ApiError && error.status === 409 && error.reason !== 'Conflict') return undefined;
    throw error;
  }
}
