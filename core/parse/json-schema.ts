import { Ajv, type ErrorObject, type FuncKeywordDefinition, type SchemaValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { DataValidateFunction } from 'ajv/dist/types/index.js';
import { getErrorMessage } from './diagnostics.ts';
import { canonicalNumber } from './exact-json.ts';
import { isRecord, visitJsonValues } from './json.ts';

export type JsonSchema = Record<string, unknown>;

/** Returns a value's validation errors. `json` is the text that it was parsed from, which has the exact numbers. */
export type JsonValidator = (value: unknown, json: string) => ErrorObject[];

/**
 * Compiles an `outputSchema`, as draft 2020-12 unless it names another draft. Throws if it is invalid. As JSON Schema
 * specifies, `format` and unknown keywords are only annotations. `onWarning` is called for unknown keywords.
 */
export function compileJsonSchema(
  { $schema, $async: _never, ...schema }: JsonSchema,
  onWarning: (message: string) => void = () => undefined,
): JsonValidator {
  const dialect = typeof $schema === 'string' ? $schema : '';
  const Validator = dialect.includes('draft-0') ? Ajv : dialect.includes('2019-09') ? Ajv2019 : Ajv2020;
  const warn = (message: unknown): void => onWarning(String(message).replace(/^strict mode: /, ''));
  const ajv = new Validator({
    allErrors: true,
    strict: false,
    strictSchema: 'log',
    validateFormats: false,
    ownProperties: true,
    passContext: true,
    code: { regExp: Object.assign((pattern: string) => compilePattern(pattern), { code: 'compilePattern' }) },
    logger: { log: () => undefined, warn, error: () => undefined },
  });
  for (const definition of exactKeywords) ajv.removeKeyword(String(definition.keyword)).addKeyword(definition);
  const validate = ajv.compile(upgradeSchema(schema, Validator === Ajv2020));
  return (value, json) => (validate.call(new ExactDecimals(json), value) ? [] : (validate.errors ?? []));
}

/** Syntax from Python, Go and PCRE. Without Unicode mode, JavaScript would read these anchors as letters. */
const PATTERN_ALIASES: Readonly<Record<string, string>> = { '\\A': '^', '\\Z': '$', '\\z': '$', '(?P<': '(?<' };

const POSIX_CLASSES: Readonly<Record<string, string>> = {
  alnum: 'A-Za-z0-9',
  alpha: 'A-Za-z',
  blank: ' \\t',
  digit: '0-9',
  lower: 'a-z',
  punct: '!-/:-@\\[-`{-~',
  space: '\\s',
  upper: 'A-Z',
  word: '\\w',
  xdigit: '0-9A-Fa-f',
};

const PATTERN_TOKEN = /\\[pPux]\{[^}]*\}|\\.|\[:\w+:\]|\(\?P<|\{\d+(?:,\d*)?\}|./gsu;

/**
 * Compiles a pattern in Unicode mode, as JSON Schema requires. That mode rejects some literals that other engines
 * accept, such as `\-`, a lone `}` and the hyphen in `[\w-.]`, so those are rewritten first.
 */
function compilePattern(pattern: string): RegExp {
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const literal = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  const isSet = (token = ''): boolean => /^\\[dswp]/i.test(token);
  const tokens = pattern.slice(prefix.length).match(PATTERN_TOKEN) ?? [];
  let inClass = false;
  const source = tokens.map((token, at) => {
    if (/^\\[^a-z\d]$/isu.test(token)) return literal(token.slice(1));
    if (token.startsWith('\\x{')) return token.replace('x', 'u');
    const asScript = token.replace('{', '{Script=');
    if (/^\\p\{\w+\}$/i.test(token) && isValidPattern(asScript)) return asScript;
    if (inClass) {
      inClass = token !== ']';
      if (token === '-' && (isSet(tokens[at - 1]) || isSet(tokens[at + 1]))) return literal(token);
      return (token.startsWith('[:') && POSIX_CLASSES[token.slice(2, -2)]) || token;
    }
    inClass = token === '[';
    return ['{', '}', ']'].includes(token) ? literal(token) : (PATTERN_ALIASES[token] ?? token);
  });
  try {
    return new RegExp(source.join(''), `u${flags}`);
  } catch (cause) {
    const why = getErrorMessage(cause).split(': ').at(-1);
    throw new Error(`the pattern ${JSON.stringify(pattern)} is not a valid regular expression (${why})`, { cause });
  }
}

function isValidPattern(pattern: string): boolean {
  try {
    return new RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}

const SUBSCHEMA_KEYWORD =
  /^(?:items|prefixItems|additionalItems|contains|additionalProperties|propertyNames|unevaluated(?:Items|Properties)|not|if|then|else|(?:all|any|one)Of)$/;
const SUBSCHEMA_MAP_KEYWORD = /^(?:properties|patternProperties|\$defs|definitions|dependentSchemas|dependencies)$/;

/** Rewrites draft 4, draft 7 and OpenAPI forms that Ajv rejects but whose meaning is unambiguous. */
function upgradeSchema(written: JsonSchema, is2020: boolean): JsonSchema {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isRecord(value) ? upgradeSchema(value, is2020) : value;
  };
  const mapValues = (fields: JsonSchema, change: (value: unknown, key: string) => unknown): JsonSchema =>
    Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
  const schema = mapValues(written, (value, key) => {
    if (SUBSCHEMA_MAP_KEYWORD.test(key) && isRecord(value)) return mapValues(value, inner);
    return SUBSCHEMA_KEYWORD.test(key) ? inner(value) : value;
  });
  const rename = (from: string, to: string): void => {
    if (schema[from] !== undefined) schema[to] = schema[from];
    Reflect.deleteProperty(schema, from);
  };
  for (const [exclusive, limit] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
    if (schema[exclusive] === false) Reflect.deleteProperty(schema, exclusive);
    else if (schema[exclusive] === true) rename(limit, exclusive);
  }
  if (typeof schema.id === 'string' && schema.$id === undefined && !schema.id.startsWith('#/')) rename('id', '$id');
  if (typeof schema.id === 'string') delete schema.id;
  if (is2020 && Array.isArray(schema.items) && schema.prefixItems === undefined) {
    rename('items', 'prefixItems');
    rename('additionalItems', 'items');
  }
  // OpenAPI gives `nullable` no effect without a `type`.
  if (schema.type === undefined || schema.nullable === false) delete schema.nullable;
  return schema;
}

// JSON Schema's numeric keywords, implemented in decimal arithmetic on the original digits. Ajv's versions use doubles,
// in which 19.99 is not a multiple of 0.01 and two long ids can be equal.

/** `digits` × 10 ^ `exponent`. `digits` has no leading or trailing zeros, unless it is 0. */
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

function compareDecimals(a: Decimal, b: Decimal): number {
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
  const groups = (value.digits + zeros).match(/\d{1,100}/g) ?? [];
  return [...groups].reduce((remainder, group) => BigInt(`${remainder}${group}`) % modulus, 0n) === 0n;
}

const toPointerSegment = (key: string | number): string =>
  `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`;

/** The numbers of a JSON text that a double would change, by JSON Pointer. */
class ExactDecimals extends Map<string, Decimal> {
  constructor(json: string) {
    super();
    if (!/\d[eE]|[\d.]{16}/.test(json)) return;
    visitJsonValues(json, (path, start, end) => {
      if (!/[\d-]/.test(json.charAt(start))) return;
      const text = json.slice(start, end);
      const [written, double] = [parseDecimal(text), Number(text)];
      if (Number.isFinite(double) && compareDecimals(written, parseDecimal(String(double))) === 0) return;
      this.set(path.map(toPointerSegment).join(''), written);
    });
  }
}

type DecimalLookup = (value: number, pointer: string) => Decimal;

function createDecimalLookup(document: unknown): DecimalLookup {
  const written = document instanceof ExactDecimals && document.size > 0 ? document : undefined;
  return (number, pointer) => written?.get(pointer) ?? parseDecimal(String(number));
}

/** Returns the same string for equal JSON values. */
function canonicalize(value: unknown, pointer: string, decimalAt: DecimalLookup): string {
  const inner = (item: unknown, key: string | number): string =>
    canonicalize(item, pointer + toPointerSegment(key), decimalAt);
  if (typeof value === 'number') return `#${Object.values(decimalAt(value, pointer)).join(':')}`;
  if (Array.isArray(value)) return `[${value.map(inner).join()}]`;
  if (!isRecord(value)) return JSON.stringify(value);
  const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${inner(item, key)}`);
  return `{${members.sort().join()}}`;
}

/** Defines an Ajv keyword. `check` returns an error message. Ajv passes the document's `ExactDecimals` as `this`. */
function defineKeyword<Schema, Value>(
  name: string,
  type: 'number' | 'array',
  check: (schema: Schema, value: Value, pointer: string, decimalAt: DecimalLookup) => string | undefined,
): FuncKeywordDefinition {
  const validate: SchemaValidateFunction = function (this: unknown, schema: Schema, value: Value, _parent, context) {
    const message = check(schema, value, context?.instancePath ?? '', createDecimalLookup(this));
    validate.errors = message === undefined ? [] : [{ keyword: name, message, params: {} }];
    return message === undefined;
  };
  return { keyword: name, type, validate };
}

function defineLimitKeyword(name: string, operator: string, holds: (order: number) => boolean): FuncKeywordDefinition {
  return defineKeyword(name, 'number', (limit: number, value: number, pointer, decimalAt) => {
    // Numbers in a manifest are doubles, so beyond 2^53 the limit's last digits are unknown.
    const isExact = value === limit && Math.abs(limit) <= 2 ** 53;
    const order = isExact ? compareDecimals(decimalAt(value, pointer), parseDecimal(String(limit))) : value - limit;
    return holds(order) ? undefined : `must be ${operator} ${limit}`;
  });
}

/** `const` and `enum`, with Ajv's own messages. */
function defineEnumKeyword(name: 'const' | 'enum', message: string, param: string): FuncKeywordDefinition {
  return {
    keyword: name,
    compile(schema: unknown) {
      const values: unknown[] = name === 'enum' && Array.isArray(schema) ? schema : [schema];
      const allowed = new Set(values.map((value) => canonicalize(value, '', toSchemaDecimal)));
      const hasCollection = values.some(isCollection);
      const validate: DataValidateFunction = function (this: unknown, value: unknown, context) {
        const isAllowed =
          (hasCollection || !isCollection(value)) &&
          allowed.has(canonicalize(value, context?.instancePath ?? '', createDecimalLookup(this)));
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

/** A manifest's numbers are doubles, so a long id has lost digits, and the model would be asked for a wrong id. */
function toSchemaDecimal(value: number): Decimal {
  const decimal = parseDecimal(String(value));
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER || decimal.digits.length <= 15) return decimal;
  const number = `a number in const or enum, about ${value.toPrecision(6)},`;
  throw new Error(`${number} has more digits than a manifest keeps. Write it in quotes, and ask for a string`);
}

const exactKeywords: readonly FuncKeywordDefinition[] = [
  defineEnumKeyword('const', 'must be equal to constant', 'allowedValue'),
  defineEnumKeyword('enum', 'must be equal to one of the allowed values', 'allowedValues'),
  defineLimitKeyword('maximum', '<=', (order) => order <= 0),
  defineLimitKeyword('minimum', '>=', (order) => order >= 0),
  defineLimitKeyword('exclusiveMaximum', '<', (order) => order < 0),
  defineLimitKeyword('exclusiveMinimum', '>', (order) => order > 0),
  defineKeyword('multipleOf', 'number', (divisor: number, value: number, pointer, decimalAt) =>
    isMultiple(decimalAt(value, pointer), parseDecimal(String(divisor))) ? undefined : `must be multiple of ${divisor}`,
  ),
  // Ajv also checks `type` itself. This catches a fraction that was rounded away in the double.
  defineKeyword('type', 'number', (types: string | string[], value: number, pointer, decimalAt) => {
    const needsInteger = [types].flat().includes('integer') && ![types].flat().includes('number');
    const looksWhole = Number.isInteger(value) || !Number.isFinite(value);
    return needsInteger && looksWhole && decimalAt(value, pointer).exponent < 0 ? 'must be integer' : undefined;
  }),
  defineKeyword('uniqueItems', 'array', (isUnique: boolean, items: unknown[], pointer, decimalAt) => {
    const seen = new Map<string, number>();
    for (const [at, item] of isUnique ? items.entries() : []) {
      const key = canonicalize(item, pointer + toPointerSegment(at), decimalAt);
      if (seen.has(key)) return `must NOT have duplicate items (items ${seen.get(key)} and ${at} are identical)`;
      seen.set(key, at);
    }
    return undefined;
  }),
];
