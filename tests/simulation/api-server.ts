import { formatKubeTime } from '../../core/api/labels.ts';
import type { Clock } from '../../core/clock.ts';
import { ApiError, type KubeRequest } from '../../kube/client.ts';
import { objectKey, type KubeObject, type ObjectMeta, type ResourceKind } from '../../kube/objects.ts';

export interface WatchEvent<T = KubeObject> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: T;
}

type Kind<T extends KubeObject = KubeObject> = Pick<ResourceKind<T>, 'plural' | 'object'>;
type Draft = { metadata: Partial<ObjectMeta> & { generateName?: string }; [field: string]: unknown };

interface Collection {
  objects: Map<string, KubeObject>;
  /** Every change so far, so that a watch can resume from any version. */
  history: WatchEvent[];
  listeners: Set<(event: WatchEvent) => void>;
}

/**
 * An API server that keeps its objects in memory. It has no latency and no faults, and supports only the requests that
 * the controller makes in a simulation. A stored object is never modified: an update replaces it.
 */
export class MemoryApiServer {
  readonly #clock: Clock;
  readonly #collections = new Map<string, Collection>();
  #version = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Serves any request but a watch, and returns the response body. Throws `ApiError`. */
  handle(request: KubeRequest): object {
    const { method = 'GET', path, headers } = request;
    const { kind, namespace, name, subresource } = parsePath(path);
    const toBody = (object: KubeObject) => (wantsOnlyMetadata(headers) ? { metadata: object.metadata } : object);
    if (method === 'GET' && name === undefined) {
      const items = this.list(kind).filter(buildFilter(request)).map(toBody);
      return { metadata: { resourceVersion: String(this.#version) }, items };
    }
    if (method === 'POST') return toBody(this.create(kind, namespace, cloneJson(request.body as Draft)));
    if (name === undefined) throw new Error(`the simulated API server does not support ${method} ${path}`);

    const object = this.get(kind, { namespace, name });
    if (!object) throw buildApiError(404, 'NotFound', `${kind.plural} "${name}" not found`);
    if (method === 'GET') return toBody(object);
    if (method === 'DELETE') return (this.delete(kind, object), {});
    if (method === 'PATCH' && subresource === 'status') {
      const [test, add] = cloneJson(request.body as { op: string; value: unknown }[]);
      if (test?.op === 'test' && add?.op === 'add') {
        if (test.value !== object.metadata.uid) throw buildApiError(422, 'Invalid', 'the UID does not match');
        return toBody(this.update(kind, object, { status: add.value })!);
      }
    }
    throw new Error(`the simulated API server does not support ${method} ${path}`);
  }

  /** Calls `listener` for each matching change after the request's version. Returns a function that ends the watch. */
  watch(request: KubeRequest, listener: (event: WatchEvent) => void) {
    const { kind } = parsePath(request.path);
    const matches = buildFilter(request);
    const since = Number(request.query?.resourceVersion);
    const forward = ({ type, object }: WatchEvent) => {
      if (Number(object.metadata.resourceVersion) <= since || !matches(object)) return;
      listener({ type, object: wantsOnlyMetadata(request.headers) ? { metadata: object.metadata } : object });
    };
    this.#getCollection(kind).history.forEach(forward);
    return this.subscribe(kind, forward);
  }

  /** Calls `listener` synchronously for each later change. Returns a function that unsubscribes. */
  subscribe<T extends KubeObject>(kind: Kind<T>, listener: (event: WatchEvent<T>) => void) {
    const { listeners } = this.#getCollection(kind);
    listeners.add(listener as never);
    return () => void listeners.delete(listener as never);
  }

  get<T extends KubeObject>(kind: Kind<T>, id: { namespace: string; name: string }) {
    return this.#getCollection(kind).objects.get(objectKey(id)) as T | undefined;
  }

  list<T extends KubeObject>(kind: Kind<T>) {
    return [...this.#getCollection(kind).objects.values()] as T[];
  }

  /** Returns the current version of an object, unless it is gone or another object has taken its name. */
  refresh<T extends KubeObject>(kind: Kind<T>, { metadata }: KubeObject) {
    const current = this.get(kind, metadata);
    return current?.metadata.uid === metadata.uid ? current : undefined;
  }

  create<T extends KubeObject>(kind: Kind<T>, namespace: string, draft: Draft) {
    const serial = this.#version + 1;
    const { name = `${draft.metadata.generateName}${serial}` } = draft.metadata;
    if (this.get(kind, { namespace, name }))
      throw buildApiError(409, 'AlreadyExists', `${kind.plural} "${name}" already exists`);
    const assigned = { name, namespace, uid: `uid${serial}`, creationTimestamp: formatKubeTime(this.#clock.now()) };
    return this.#commit(kind, 'ADDED', { ...draft, metadata: { ...draft.metadata, ...assigned } } as unknown as T);
  }

  /** Replaces top-level fields, and merges `metadata`. As in Kubernetes, a write that changes nothing has no event. */
  update<T extends KubeObject>(kind: Kind<T>, object: KubeObject, fields: Partial<Draft>) {
    const current = this.refresh(kind, object);
    if (!current) return undefined;
    const isUnchanged = Object.entries(fields).every(
      ([field, value]) => JSON.stringify(value) === JSON.stringify(current[field as keyof T]),
    );
    if (isUnchanged) return current;
    const metadata = { ...current.metadata, ...fields.metadata };
    return this.#commit(kind, 'MODIFIED', { ...current, ...fields, metadata });
  }

  delete(kind: Kind, object: KubeObject) {
    const current = this.refresh(kind, object);
    if (current) this.#commit(kind, 'DELETED', current);
  }

  #commit<T extends KubeObject>(kind: Kind<T>, type: WatchEvent['type'], draft: T): T {
    const { objects, history, listeners } = this.#getCollection(kind);
    const object = { ...draft, metadata: { ...draft.metadata, resourceVersion: String(++this.#version) } };
    if (type === 'DELETED') objects.delete(objectKey(object.metadata));
    else objects.set(objectKey(object.metadata), object);
    history.push({ type, object });
    for (const listener of listeners) listener({ type, object });
    return object;
  }

  #getCollection({ plural }: Kind): Collection {
    const collection = this.#collections.get(plural) ?? { objects: new Map(), history: [], listeners: new Set() };
    this.#collections.set(plural, collection);
    return collection;
  }
}

export const cloneJson = <T>(value: T): T => JSON.parse(JSON.stringify(value));

const buildApiError = (status: number, reason: string, message: string) =>
  new ApiError(status, JSON.stringify({ reason, message }));

const wantsOnlyMetadata = (headers: KubeRequest['headers']) => headers?.accept?.includes('PartialObjectMetadata');

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;

/** An empty namespace means all namespaces. */
function parsePath(path: string) {
  const groups: (string | undefined)[] = PATH.exec(path) ?? [];
  const [, namespace = '', plural, name, subresource] = groups;
  return { kind: { plural } as Kind, namespace, name, subresource };
}

/** Supports the label selectors `key`, `key=value` and `key notin (a,b)`, and field selectors that test equality. */
function buildFilter({ path, query = {} }: KubeRequest) {
  const { namespace } = parsePath(path);
  const labelTests = (query.labelSelector?.split(/,(?![^(]*\))/) ?? []).map((requirement) => {
    const [, key = '', value, excluded] = /^([^= ]+)(?:=(.*)| notin \((.*)\))?$/.exec(requirement)!;
    return ({ metadata: { labels = {} } }: KubeObject) => {
      if (excluded !== undefined) return !excluded.split(',').includes(labels[key]!);
      return value === undefined ? key in labels : labels[key] === value;
    };
  });
  const fieldTests = (query.fieldSelector?.split(',') ?? []).map((requirement) => {
    const [field = '', value] = requirement.split('=');
    return (object: KubeObject) =>
      field.split('.').reduce((parent, key) => Object(parent)[key], object as unknown) === value;
  });
  const tests = [...labelTests, ...fieldTests];
  return (object: KubeObject) =>
    (namespace === '' || object.metadata.namespace === namespace) && tests.every((test) => test(object));
}
