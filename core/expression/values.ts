import { celList, celMap, celType, isCelList, isCelMap, isCelUint } from '@bufbuild/cel';
import type { CelValue } from '@bufbuild/cel';
import { isFields } from '../input/fields.ts';
import type { Charge } from './functions.ts';

/** Objects become maps here, since the library would take one with a field `$typeName` for a protobuf message. */
export function fromJson(value: unknown): CelValue {
  if (Array.isArray(value)) return celList(value.map(fromJson));
  if (isFields(value)) return celMap(new Map(Object.entries(value).map(([key, field]) => [key, fromJson(field)])));
  return (value ?? null) as CelValue;
}

/** Throws for a value that JSON can't hold. It charges as it goes, as one value may be shared many times over. */
export function toJson(value: CelValue, charge: Charge): unknown {
  charge(typeof value === 'string' ? value.length + 2 : 2);
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  if (typeof value === 'bigint' || isCelUint(value)) {
    const whole = typeof value === 'bigint' ? value : value.value;
    // As a number it would be rounded by whoever reads the item.
    return Number.isSafeInteger(Number(whole)) ? Number(whole) : String(whole);
  }
  if (isCelList(value)) return Array.from(value, (element) => toJson(element, charge));
  if (isCelMap(value)) {
    return Object.fromEntries(
      Array.from(value, ([key, field]) => [String(toJson(key, charge)), toJson(field, charge)]),
    );
  }
  const what = typeof value === 'number' ? String(value) : kindOf(celType(value).name);
  throw new Error(`an item holds ${what}, which JSON can't. Make it text with string(…)`);
}

const KINDS: Record<string, string> = {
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

/** A CEL type's name as messages give it. */
export function kindOf(type: string): string {
  return KINDS[type] ?? `a ${type.replace('google.protobuf.', '').toLowerCase()}`;
}
