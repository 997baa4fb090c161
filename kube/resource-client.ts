import pLimit from 'p-limit';
import { customKinds } from '../core/api/crds/kinds.ts';
import { ApiError, hasHttpStatus, type KubeClient, type KubeRequest } from './client.ts';
import type { ConfigMapObject, KubeObject, ResourceKind } from './objects.ts';

export interface KubeListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** Fetch only `metadata`. */
  metadataOnly?: boolean;
  pageSize?: number;
}

interface Page<T> {
  /** Null in an empty metadata-only list. */
  items: T[] | null;
  metadata: { resourceVersion: string; continue?: string };
}

export function acceptOnlyMetadata(as: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): Record<string, string> {
  return { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` };
}

/**
 * A typed client for one kind, in one namespace or in all. An expected NotFound or conflict is returned as a value, and
 * any other error is thrown.
 */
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
    return ignoreStatus(404, this.api.call({ path: this.#objectPath(name), signal }));
  }

  /** `transform` is applied to each page as it arrives, so a long list is never in memory untrimmed. */
  async list(
    { labelSelector, fieldSelector, metadataOnly, pageSize = 250 }: KubeListOptions,
    signal: AbortSignal,
    transform: (object: T) => T = (object) => object,
  ): Promise<{ items: T[]; version: string }> {
    const headers = metadataOnly ? acceptOnlyMetadata('PartialObjectMetadataList') : {};
    const items: T[] = [];
    let page: Page<T> | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(pageSize), continue: page?.metadata.continue };
      page = await this.api.call<Page<T>>({ path: this.path, query, headers, signal });
      items.push(...(page.items ?? []).map(transform));
    } while (page.metadata.continue);
    return { items, version: page.metadata.resourceVersion };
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
    return ignoreStatus(
      409,
      this.api.call({ method: 'PUT', path: this.#objectPath(name), body: this.#withTypeMeta(object), signal }),
    );
  }

  /** Replaces the status. The patch tests the UID, so it never applies to a later object of the same name. */
  async setStatus({ metadata }: KubeObject, status: object, signal: AbortSignal): Promise<void> {
    const body = [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'add', path: '/status', value: status },
    ];
    const headers = { 'content-type': 'application/json-patch+json', ...acceptOnlyMetadata('PartialObjectMetadata') };
    await ignoreStatus(
      404,
      this.api.call({ method: 'PATCH', path: `${this.#objectPath(metadata.name)}/status`, body, headers, signal }),
    );
  }

  /** Dependents are deleted in the background. */
  async delete(name: string, signal: AbortSignal): Promise<void> {
    const query = { propagationPolicy: 'Background' };
    await ignoreStatus(404, this.api.call({ method: 'DELETE', path: this.#objectPath(name), query, signal }));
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

  #createRequest(object: object, signal: AbortSignal): KubeRequest {
    return {
      method: 'POST',
      path: this.path,
      query: { fieldValidation: 'Strict' },
      body: this.#withTypeMeta(object),
      signal,
    };
  }

  #objectPath(name: string): string {
    return `${this.path}/${encodeURIComponent(name)}`;
  }

  #withTypeMeta(object: object): object {
    return { apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, ...object };
  }
}

async function ignoreStatus<T>(status: number, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasHttpStatus(error, status)) return undefined;
    throw error;
  }
}

async function ignoreAlreadyExists<T>(creation: Promise<T>): Promise<T | undefined> {
  try {
    return await creation;
  } catch (error) {
    if (error instanceof ApiError && error.status === 409 && error.reason !== 'Conflict') return undefined;
    throw error;
  }
}

/**
 * Reads the fields of an annotation in which a controller keeps state. The value starts with the object's UID, so an
 * annotation copied from another object is ignored.
 */
export function readStateAnnotation({ metadata }: KubeObject, name: string): string[] | undefined {
  const [uid, ...fields] = metadata.annotations?.[name]?.split('/') ?? [];
  return uid === metadata.uid ? fields : undefined;
}

/** Writes an annotation for `readStateAnnotation`. Does nothing if the object with this UID no longer exists. */
export async function writeStateAnnotation(
  api: KubeClient,
  { metadata: { namespace, name: workflow, uid } }: KubeObject,
  [name, ...fields]: [name: string, ...fields: (string | number)[]],
  signal: AbortSignal,
): Promise<void> {
  const path = `${new ResourceClient(api, customKinds.workflows, namespace).path}/${workflow}`;
  const body = { metadata: { uid, annotations: { [name]: [uid, ...fields].join('/') } } };
  const headers = { 'content-type': 'application/merge-patch+json' };
  await api.call({ method: 'PATCH', path, body, headers, signal }).catch((error: unknown) => {
    if (!hasHttpStatus(error, 404, 409)) throw error;
  });
}

/** Gets objects by name, omitting those that don't exist. */
export async function getAllByName(
  configMaps: ResourceClient<ConfigMapObject>,
  names: Iterable<string>,
  signal: AbortSignal,
): Promise<Map<string, ConfigMapObject>> {
  const found = await pLimit(8).map([...names], (name) => configMaps.get(name, signal));
  return new Map(found.flatMap((configMap) => (configMap ? [[configMap.metadata.name, configMap]] : [])));
}
