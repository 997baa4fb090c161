import { Ajv } from 'ajv';
import type { ErrorObject, Options } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { isFields } from '../input/fields.ts';
import { exactKeywords, WrittenNumbers } from './json-schema-numbers.ts';

export type JsonSchema = Record<string, unknown>;

/** Gives the errors of a value. `json` is the text that it was parsed from, whose numbers are the exact ones. */
export type Validate = (value: unknown, json: string) => ErrorObject[];

/**
 * Compiles an `outputSchema`, of draft 2020-12 unless it names another. Throws where it is not valid.
 * As JSON Schema has it, `format` and unknown keywords only annotate; `onDoubt` is told of the latter.
 */
export function compileSchema(
  { $schema, $async: _never, ...schema }: JsonSchema,
  onDoubt: (message: string) => void = () => undefined,
): Validate {
  const dialect = typeof $schema === 'string' ? $schema : '';
  const Validator = dialect.includes('draft-0') ? Ajv : dialect.includes('2019-09') ? Ajv2019 : Ajv2020;
  const tell = (message: unknown): void => onDoubt(String(message).replace(/^strict mode: /, ''));
  const options: Options = {
    allErrors: true,
    strict: false,
    strictSchema: 'log',
    validateFormats: false,
    ownProperties: true,
    passContext: true,
    code: { regExp: Object.assign((pattern: string) => compilePattern(pattern), { code: 'compilePattern' }) },
    logger: { log: () => undefined, warn: tell, error: () => undefined },
  };
  const ajv = new Validator(options);
  for (const definition of exactKeywords) ajv.removeKeyword(String(definition.keyword)).addKeyword(definition);
  const validate = ajv.compile(upgrade(schema, Validator === Ajv2020));
  return (value, json) => (validate.call(new WrittenNumbers(json), value) ? [] : (validate.errors ?? []));
}

/** Python's, Go's and PCRE's spellings. Without Unicode mode, JavaScript would read the anchors as letters. */
const SPELLINGS: Readonly<Record<string, string>> = { '\\A': '^', '\\Z': '$', '\\z': '$', '(?P<': '(?<' };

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

/**
 * A pattern in Unicode mode, as JSON Schema asks. That mode refuses what every other engine takes as a plain character,
 * such as `\-`, a lone `}` and the hyphen of `[\w-.]`, so those are rewritten first.
 */
function compilePattern(pattern: string): RegExp {
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const literal = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  const isSet = (token = ''): boolean => /^\\[dswp]/i.test(token);
  const tokens =
    pattern.slice(prefix.length).match(/\\[pPux]\{[^}]*\}|\\.|\[:\w+:\]|\(\?P<|\{\d+(?:,\d*)?\}|./gsu) ?? [];
  let inClass = false;
  const source = tokens.map((token, at) => {
    if (/^\\[^a-z\d]$/isu.test(token)) return literal(token.slice(1));
    if (token.startsWith('\\x{')) return token.replace('x', 'u');
    if (/^\\p\{\w+\}$/i.test(token) && isValid(token.replace('{', '{Script='))) return token.replace('{', '{Script=');
    if (inClass) {
      inClass = token !== ']';
      if (token === '-' && (isSet(tokens[at - 1]) || isSet(tokens[at + 1]))) return literal(token);
      return (token.startsWith('[:') && POSIX_CLASSES[token.slice(2, -2)]) || token;
    }
    inClass = token === '[';
    return ['{', '}', ']'].includes(token) ? literal(token) : (SPELLINGS[token] ?? token);
  });
  try {
    return new RegExp(source.join(''), `u${flags}`);
  } catch (error) {
    const why = error instanceof Error ? error.message.slice(error.message.lastIndexOf(': ') + 2) : '';
    throw new Error(`the pattern ${JSON.stringify(pattern)} is no regular expression (${why})`, { cause: error });
  }
}

function isValid(pattern: string): boolean {
  try {
    return new RegExp(pattern, 'u').unicode;
  } catch {
    return false;
  }
}

const HOLDS_SCHEMAS =
  /^(?:items|prefixItems|additionalItems|contains|additionalProperties|propertyNames|unevaluated(?:Items|Properties)|not|if|then|else|(?:all|any|one)Of)$/;
const NAMES_SCHEMAS = /^(?:properties|patternProperties|\$defs|definitions|dependentSchemas|dependencies)$/;

/** Rewrites the forms of draft 4, draft 7 and OpenAPI that Ajv refuses, and whose meaning is beyond doubt. */
function upgrade(written: JsonSchema, is2020: boolean): JsonSchema {
  const inner = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(inner);
    return isFields(value) ? upgrade(value, is2020) : value;
  };
  const mapValues = (fields: JsonSchema, change: (value: unknown, key: string) => unknown): JsonSchema =>
    Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value, key)]));
  const schema = mapValues(written, (value, key) => {
    if (NAMES_SCHEMAS.test(key) && isFields(value)) return mapValues(value, inner);
    return HOLDS_SCHEMAS.test(key) ? inner(value) : value;
  });
  const rename = (from: string, to: string): void => {
    if (schema[from] !== undefined) schema[to] = schema[from];
    Reflect.deleteProperty(schema, from);
  };
  for (const [exclusive, limit] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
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
