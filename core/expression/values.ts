import { celList, celMap, celType, isCelList, isCelMap, isCelUint, type CelValue } from '@bufbuild/cel';
import { canonicalNumber, ExactNumber, isLongInteger } from '../parse/exact-json.ts';
import { isRecord, type UnknownRecord } from '../parse/json.ts';
import { truncate } from '../text.ts';
import type { ByteMeter } from './functions.ts';

type Scalar = number | bigint | string;

/** The key under which a CEL list or map keeps the JSON value that it wraps. */
const ORIGINAL = Symbol('original');

/**
 * Converts between JSON and CEL for one evaluation. A number that passes through keeps its original digits. Lists and
 * maps are views, so a large output is not copied.
 */
export class CelJsonConverter {
  /** For each CEL value that came from an `ExactNumber`, those numbers, keyed by their text. */
  readonly #spellings = new Map<Scalar, Map<string, ExactNumber>>();
  /** The other values that were read and could be confused with an `ExactNumber`. */
  readonly #plain = new Set<Scalar>();

  /** Converts objects to maps itself: the library would treat one with a `$typeName` field as a protobuf message. */
  readonly fromJson = (value: unknown): CelValue => {
    if (value instanceof ExactNumber) {
      const scalar = toScalar(value);
      this.#spellings.set(scalar, (this.#spellings.get(scalar) ?? new Map()).set(value.text, value));
      return scalar;
    }
    const wrap = (view: CelValue & object): CelValue => Object.assign(view, { [ORIGINAL]: value });
    if (Array.isArray(value)) return wrap(celList(createListView(value, this.fromJson)));
    if (isRecord(value)) return wrap(celMap(new MapView(value, this.fromJson)));
    if (typeof value === 'number' || (typeof value === 'string' && isLongInteger(value))) this.#plain.add(value);
    return (value ?? null) as CelValue;
  };

  /** Throws for a value that JSON lacks. Meters while converting, as one value may be referenced many times. */
  toJson(value: CelValue, charge: ByteMeter): unknown {
    if (typeof value === 'object' && value !== null && ORIGINAL in value) {
      for (const each of walkValues(value[ORIGINAL])) charge(estimateJsonSize(each));
      return value[ORIGINAL];
    }
    if (isCelList(value)) {
      charge(2);
      return Array.from(value, (element) => this.toJson(element, charge));
    }
    if (isCelMap(value)) {
      charge(2);
      const fields = Array.from(value, ([key, field]) => {
        const name = String(isCelUint(key) ? key.value : key);
        charge(estimateJsonSize(name));
        return [name, this.toJson(field, charge)];
      });
      return Object.fromEntries(fields);
    }
    const scalar = this.#scalarToJson(isCelUint(value) ? value.value : value);
    charge(estimateJsonSize(scalar));
    return scalar;
  }

  #scalarToJson(value: CelValue): unknown {
    if (value === null || typeof value === 'boolean') return value;
    if (typeof value === 'bigint') return isLongInteger(String(value)) ? new ExactNumber(String(value)) : Number(value);
    if (typeof value === 'string' || typeof value === 'number') {
      const spellings = this.#spellings.get(value);
      if (spellings) return this.#asWritten(value, spellings);
      if (typeof value === 'string' || Number.isFinite(value)) return value;
    }
    const what = typeof value === 'number' ? String(value) : describeCelType(celType(value).name);
    throw new Error(`an item holds ${what}, which JSON can't. Make it text with string(…)`);
  }

  /** If a number was read in several spellings, such as 1.1 and 1.10, returns the plain one, or else the first. */
  #asWritten(value: number | string, spellings: ReadonlyMap<string, ExactNumber>): unknown {
    const isPlain = this.#plain.has(value);
    const texts = [...spellings.keys(), ...(isPlain ? [String(value)] : [])];
    const distinct = [...new Map(texts.map((text) => [canonicalNumber(text), text])).values()];
    if (distinct.length > 1) {
      const both = distinct.slice(0, 2).map((text) => truncate(text, 60));
      throw new Error(`it can't tell ${both.join(' from ')}, as they are the same double. Write such numbers as text`);
    }
    return isPlain ? value : spellings.get(texts[0] ?? '');
  }
}

function createListView(list: readonly unknown[], convert: CelJsonConverter['fromJson']): CelValue[] {
  return new Proxy(list as CelValue[], {
    get: (_, key) => (typeof key === 'string' && /^\d/.test(key) ? convert(list[Number(key)]) : Reflect.get(list, key)),
  });
}

class MapView implements ReadonlyMap<string, CelValue> {
  readonly #fields: UnknownRecord;
  readonly #convert: CelJsonConverter['fromJson'];

  constructor(fields: UnknownRecord, convert: CelJsonConverter['fromJson']) {
    this.#fields = fields;
    this.#convert = convert;
  }

  get size(): number {
    return Object.keys(this.#fields).length;
  }

  has(key: unknown): key is string {
    return typeof key === 'string' && Object.hasOwn(this.#fields, key);
  }

  get(key: unknown): CelValue | undefined {
    return this.has(key) ? this.#convert(this.#fields[key]) : undefined;
  }

  keys(): MapIterator<string> {
    return Object.keys(this.#fields).values();
  }

  values(): MapIterator<CelValue> {
    return this.#toMap().values();
  }

  entries(): MapIterator<[string, CelValue]> {
    return this.#toMap().entries();
  }

  forEach(visit: (value: CelValue, key: string, map: ReadonlyMap<string, CelValue>) => void): void {
    this.#toMap().forEach(visit);
  }

  [Symbol.iterator](): MapIterator<[string, CelValue]> {
    return this.entries();
  }

  #toMap(): Map<string, CelValue> {
    return new Map(Object.entries(this.#fields).map(([key, field]) => [key, this.#convert(field)]));
  }
}

/** An integer past 2^53 becomes an int, or a string if it exceeds 64 bits. Any other number becomes a double. */
function toScalar({ text }: ExactNumber): Scalar {
  if (!isLongInteger(text)) return Number(text);
  const whole = text.length <= 20 ? BigInt(text) : undefined;
  return whole !== undefined && BigInt.asIntN(64, whole) === whole ? whole : text;
}

/** Yields a JSON value and all its descendants. */
function* walkValues(root: unknown): Generator<unknown> {
  for (const pending = [root]; pending.length > 0;) {
    const value = pending.pop();
    yield value;
    if (typeof value === 'object' && value !== null) for (const each of Object.values(value)) pending.push(each);
  }
}

/** The approximate JSON size of a scalar, or of an object's keys. */
function estimateJsonSize(value: unknown): number {
  if (value instanceof ExactNumber) return value.text.length;
  if (isRecord(value)) return Object.keys(value).reduce((sum, key) => sum + key.length, 2);
  return typeof value === 'string' ? value.length + 2 : 2;
}

const TYPE_LABELS: Record<string, string> = {
  string: 'text',
  bool: 'true or false',
  number: 'a number',
  dyn: 'a value',
  int: 'a number',
  uint: 'a number',
  double: 'a number',
  null_type: 'null',
  bytes: 'bytes',
};

/** A CEL type name as error messages show it. */
export function describeCelType(type: string): string {
  return TYPE_LABELS[type] ?? `a ${type.replace('google.protobuf.', '').toLowerCase()}`;
}
