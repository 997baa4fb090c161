/** Holds an object's size, so that a metadata-only list is enough to total usage. */
const SIZE_ANNOTATION = 'skillwave.dev/bytes';

/** What the API server adds to an object (type, UID, timestamp, managed fields), plus its etcd key. */
const OVERHEAD_BYTES = 900;

/** The API server stores custom resources as JSON, in which `<`, `>` and `&` take six characters each. */
export function estimateEtcdBytes(object: object): number {
  const json = JSON.stringify(object);
  const escaped = json.length - json.replace(/[<>&\u2028\u2029]/g, '').length;
  return Buffer.byteLength(json) + 5 * escaped + OVERHEAD_BYTES;
}

export function annotateSize<T extends { metadata: object }>(object: T, bytes: number): T {
  return { ...object, metadata: { ...object.metadata, annotations: { [SIZE_ANNOTATION]: String(bytes) } } };
}

/** An object without the annotation counts as empty. */
export function readSizeAnnotation({ metadata }: { metadata: { annotations?: Record<string, string> } }): number {
  const bytes = Number(metadata.annotations?.[SIZE_ANNOTATION]);
  return bytes > 0 ? bytes : OVERHEAD_BYTES;
}

/** Receives the size of one run's objects. */
export interface StorageMeter {
  /** Called with the total whenever it may have changed. */
  setBytes(bytes: number): void;
  /** Throws if a payload of this size may not be added. */
  admit(bytes: number): void;
}

/** The sizes of one run's objects, by name. Each counts from before its write, which may land despite an error. */
export class ObjectSizes {
  readonly #meter: StorageMeter | undefined;
  readonly #sizes = new Map<string, number>();
  #bytes = 0;

  constructor(meter?: StorageMeter) {
    this.#meter = meter;
  }

  /** Like `add`, but throws if the meter refuses the new objects. */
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
