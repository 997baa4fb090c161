/** The annotation that says what an object weighs, so that a list of metadata can add objects up. */
const SIZE_ANNOTATION = 'skillwave.dev/bytes';

/** What the API server adds to an object (type, UID, time, managed fields), and etcd's key for it. */
const OVERHEAD_BYTES = 900;

/** The bytes that etcd holds for the object. The API server writes JSON, with `<`, `>` and `&` as six characters each. */
export function estimateEtcdBytes(object: object): number {
  const json = JSON.stringify(object);
  const escaped = json.length - json.replace(/[<>&\u2028\u2029]/g, '').length;
  return Buffer.byteLength(json) + 5 * escaped + OVERHEAD_BYTES;
}

export function withSizeAnnotation<T extends { metadata: object }>(object: T, bytes: number): T {
  return { ...object, metadata: { ...object.metadata, annotations: { [SIZE_ANNOTATION]: String(bytes) } } };
}

/** An object that does not say counts as an empty one. */
export function readSizeAnnotation({ metadata }: { metadata: { annotations?: Record<string, string> } }): number {
  const bytes = Number(metadata.annotations?.[SIZE_ANNOTATION]);
  return bytes > 0 ? bytes : OVERHEAD_BYTES;
}

/** Told of what one run's objects weigh. */
export interface StorageMeter {
  /** All of them, each time that may have changed. */
  setBytes(bytes: number): void;
  /** Throws where a body of this weight may not be added. */
  admit(bytes: number): void;
}

/** One run's objects, by name. One counts from before its write, which may land though it seems to fail. */
export class ObjectSizes {
  readonly #meter: StorageMeter | undefined;
  readonly #sizes = new Map<string, number>();
  #bytes = 0;

  constructor(meter?: StorageMeter) {
    this.#meter = meter;
  }

  /** Like `add`, unless the meter refuses what is new among them. */
  admitAndAdd(objects: Iterable<readonly [string, number]>): void {
    const fresh = [...objects].filter(([name]) => !this.#sizes.has(name));
    if (fresh.length === 0) return;
    this.#meter?.admit(fresh.reduce((sum, [, bytes]) => sum + bytes, 0));
    this.add(fresh);
  }

  add(objects: Iterable<readonly [string, number]>): void {
    if (!this.#meter) return;
    for (const [name, bytes] of objects) {
      this.#bytes += bytes - (this.#sizes.get(name) ?? 0);
      this.#sizes.set(name, bytes);
    }
    this.#meter.setBytes(this.#bytes);
  }
}
