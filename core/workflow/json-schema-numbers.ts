// JSON Schema's keywords for numbers, in decimal arithmetic on the digits as written. Ajv's own work on doubles, where
// 19.99 is no multiple of 0.01 and two long ids can be equal.
import type { FuncKeywordDefinition, SchemaValidateFunction } from 'ajv';
import type { DataValidateFunction } from 'ajv/dist/types/index.js';
import { canonicalNumber } from '../input/exact-json.ts';
import { isFields } from '../input/fields.ts';
import { visitValues } from '../input/json-source.ts';

/** `digits` × 10 ^ `exponent`. `digits` has no zero at either end, unless it is 0. */
interface Decimal {
  sign: number;
  digits: string;
  exponent: number;
}

function parseDecimal(text: string): Decimal {
  const [signed = '0', exponent = '0'] = canonicalNumber(text).split('e');
  const sign = signed === '0' ? 0 : signed.startsWith('-') ? -1 : 1;
  return { sign, digits: signed.replace('-', ''), exponent: Number(exponent) };
}

function compare(a: Decimal, b: Decimal): number {
  if (a.sign !== b.sign) return a.sign - b.sign;
  const magnitude = a.digits.length + a.exponent - (b.digits.length + b.exponent);
  return a.sign * (magnitude || Number(a.digits > b.digits) - Number(a.digits < b.digits));
}

function isMultiple(value: Decimal, divisor: Decimal): boolean {
  if (value.sign === 0) return true;
  if (divisor.sign === 0 || value.exponent < divisor.exponent) return false;
  // A divisor of 17 digits has fewer than 64 factors of 2 or 5, so more zeros change nothing.
  const zeros = '0'.repeat(Math.min(64, value.exponent - divisor.exponent));
  const modulus = BigInt(divisor.digits);
  let remainder = 0n;
  for (const group of (value.digits + zeros).match(/\d{1,100}/g) ?? [])
    remainder = BigInt(`${remainder}${group}`) % modulus;
  return remainder === 0n;
}

const pointerStep = (key: string | number): string => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`;

/** The numbers of a JSON text that a double would change, by JSON Pointer. */
export class WrittenNumbers extends Map<string, Decimal> {
  constructor(json: string) {
    super();
    if (!/\d[eE]|[\d.]{16}/.test(json)) return;
    visitValues(json, (path, start, end) => {
      if (!/[\d-]/.test(json.charAt(start))) return;
      const text = json.slice(start, end);
      const [written, double] = [parseDecimal(text), Number(text)];
      if (Number.isFinite(double) && compare(written, parseDecimal(String(double))) === 0) return;
      this.set(path.map(pointerStep).join(''), written);
    });
  }
}

type DecimalAt = (value: number, pointer: string) => Decimal;

function decimalsIn(document: unknown): DecimalAt {
  const written = document instanceof WrittenNumbers && document.size > 0 ? document : undefined;
  return (number, pointer) => written?.get(pointer) ?? parseDecimal(String(number));
}

/** Equal for equal JSON values. */
function canonical(value: unknown, pointer: string, decimalAt: DecimalAt): string {
  const inner = (item: unknown, key: string | number): string => canonical(item, pointer + pointerStep(key), decimalAt);
  if (typeof value === 'number') return `#${Object.values(decimalAt(value, pointer)).join(':')}`;
  if (Array.isArray(value)) return `[${value.map(inner).join()}]`;
  if (!isFields(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${inner(item, key)}`);
  return `{${members.sort().join()}}`;
}

/** `check` returns what is wrong. Validation gets the document's `WrittenNumbers` as `this`. */
function keyword<Schema, Value>(
  name: string,
  type: 'number' | 'array',
  check: (schema: Schema, value: Value, pointer: string, decimalAt: DecimalAt) => string | undefined,
): FuncKeywordDefinition {
  const validate: SchemaValidateFunction = function (this: unknown, schema: Schema, value: Value, _parent, context) {
    const message = check(schema, value, context?.instancePath ?? '', decimalsIn(this));
    validate.errors = message === undefined ? [] : [{ keyword: name, message, params: {} }];
    return message === undefined;
  };
  return { keyword: name, type, validate };
}

function bound(name: string, operator: string, holds: (order: number) => boolean): FuncKeywordDefinition {
  return keyword(name, 'number', (limit: number, value: number, pointer, decimalAt) => {
    // A manifest's own numbers are doubles, so past 2^53 the limit's last digits are unknown.
    const isExact = value === limit && Math.abs(limit) <= 2 ** 53;
    const order = isExact ? compare(decimalAt(value, pointer), parseDecimal(String(limit))) : value - limit;
    return holds(order) ? undefined : `must be ${operator} ${limit}`;
  });
}

/** `const` and `enum`, with Ajv's own messages. */
function oneOfValues(name: 'const' | 'enum', message: string, param: string): FuncKeywordDefinition {
  return {
    keyword: name,
    compile(schema: unknown) {
      const values: unknown[] = name === 'enum' && Array.isArray(schema) ? schema : [schema];
      const allowed = new Set(values.map((value) => canonical(value, '', schemaDecimal)));
      const hasCollection = values.some(isCollection);
      const validate: DataValidateFunction = function (this: unknown, value: unknown, context) {
        const isAllowed =
          (hasCollection || !isCollection(value)) &&
          allowed.has(canonical(value, context?.instancePath ?? '', decimalsIn(this)));
        validate.errors = isAllowed ? [] : [{ keyword: name, message, params: { [param]: schema } }];
        return isAllowed;
      };
      return validate;
    },
  };
}

function isCollection(value: unknown): boolean {
  return typeof value === 'object' && value !== null;
}

/** A manifest's numbers are doubles, so a long id in it has lost digits, and the model would be asked for another id. */
function schemaDecimal(value: number): Decimal {
  const decimal = parseDecimal(String(value));
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || decimal.digits.length <= 15) return decimal;
  throw new Error(
    `a number in const or enum, about ${value.toPrecision(6)}, has more digits than a manifest keeps. Write it in quotes, and ask for a string`,
  );
}

export const exactKeywords: readonly FuncKeywordDefinition[] = [
  oneOfValues('const', 'must be equal to constant', 'allowedValue'),
  oneOfValues('enum', 'must be equal to one of the allowed values', 'allowedValues'),
  bound('maximum', '<=', (order) => order <= 0),
  bound('minimum', '>=', (order) => order >= 0),
  bound('exclusiveMaximum', '<', (order) => order < 0),
  bound('exclusiveMinimum', '>', (order) => order > 0),
  keyword('multipleOf', 'number', (divisor: number, value: number, pointer, decimalAt) =>
    isMultiple(decimalAt(value, pointer), parseDecimal(String(divisor))) ? undefined : `must be multiple of ${divisor}`,
  ),
  // Ajv checks `type` itself as well. This adds the fraction that a double has rounded away.
  keyword('type', 'number', (types: string | string[], value: number, pointer, decimalAt) => {
    const needsInteger = [types].flat().includes('integer') && ![types].flat().includes('number');
    const looksWhole = Number.isInteger(value) || !Number.isFinite(value);
    return needsInteger && looksWhole && decimalAt(value, pointer).exponent < 0 ? 'must be integer' : undefined;
  }),
  keyword('uniqueItems', 'array', (isUnique: boolean, items: unknown[], pointer, decimalAt) => {
    const seen = new Map<string, number>();
    for (const [at, item] of isUnique ? items.entries() : []) {
      const key = canonical(item, pointer + pointerStep(at), decimalAt);
      if (seen.has(key)) return `must NOT have duplicate items (items ${seen.get(key)} and ${at} are identical)`;
      seen.set(key, at);
    }
    return undefined;
  }),
];
