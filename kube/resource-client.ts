import pLimit from 'p-limit';
import { customKinds } from '../core/api/crds/kinds.ts';
import { ApiError, hasHttpStatus, type KubeClient, type KubeRequest } from './client.ts';
import type { ConfigMapObject, KubeObject, ResourceKind } from './objects.ts';

export interface KubeListOptions {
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

  /** The same kind in one namespace. */
  inNamespace(namespace: string): ResourceClient<T> {
    return new ResourceClient(this.api, this.#kind, namespace);
  }

  get(name: string, signal: AbortSignal): Promise<T | undefined> {
    return ignoreStatus(404, this.api.call({ path: this.#objectPath(name), signal }));
  }

  /** `keep` is applied to each page as it comes, so that a long list is never held whole. */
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

  /** Gives nothing where the name is taken. A clash over a quota's count has the same status, and throws. */
  create(object: object, signal: AbortSignal): Promise<T | undefined> {
    return ignoreAlreadyExists(this.api.call(this.#createRequest(object, signal)));
  }

  /** Like `create`, but says only whether it did, as soon as the server's status line comes. */
  async createIfAbsent(object: object, signal: AbortSignal): Promise<boolean> {
    const headers = acceptOnlyMetadata('PartialObjectMetadata');
    const response = await ignoreAlreadyExists(this.api.open({ ...this.#createRequest(object, signal), headers }));
    return response?.resume() !== undefined;
  }

  /** Gives nothing where the object has changed since the `resourceVersion` that this one names. */
  replace(name: string, object: object, signal: AbortSignal): Promise<T | undefined> {
    return ignoreStatus(
      409,
      this.api.call({ method: 'PUT', path: this.#objectPath(name), body: this.#withTypeMeta(object), signal }),
    );
  }

  /** Replaces the status of this very object, and never that of a later one with its name. */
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

  /** What the object owns goes with it. */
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

/** The fields of an annotation that the controller keeps on a Workflow. One that came with a copy of another is none. */
export function readStateAnnotation({ metadata }: KubeObject, name: string): string[] | undefined {
  const [uid, ...fields] = metadata.annotations?.[name]?.split('/') ?? [];
  return uid === metadata.uid ? fields : undefined;
}

/** Does nothing where this very Workflow is gone. */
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

/** Fetches ConfigMaps by name, leaving out those that are absent. */
export async function getAllByName(
  configMaps: ResourceClient<ConfigMapObject>,
  names: Iterable<string>,
  signal: AbortSignal,
): Promise<Map<string, ConfigMapObject>> {
  const found = await pLimit(8).map([...names], (name) => configMaps.get(name, signal));
  return new Map(found.flatMap((configMap) => (configMap ? [[configMap.metadata.name, configMap]] : [])));
}
