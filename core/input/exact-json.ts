// JSON whose numbers keep their digits. Node 20 has neither `JSON.rawJSON` nor a reviver's source text, so a number
// passes through `JSON.parse` and `JSON.stringify` as a string with a prefix that never leaves this process.
import { randomUUID } from 'node:crypto';

const PREFIX = `number-${randomUUID()}:`;
const PREFIXED = new RegExp(`"${PREFIX}([^"]*)"`, 'g');

/** An escape, a quote or a number: enough to tell a number from digits in a string. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** A number that a double would round or print differently, such as 9007199254740993 or 1.10. */
export class ExactNumber {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }

  /** `restoreNumbers` turns this back into the number. */
  toJSON(): string {
    return PREFIX + this.#text;
  }
}

/** Whether the number is written as an integer, and is past 2^53. */
export function isLongInteger(text: string): boolean {
  return /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));
}

/** As `JSON.parse`, with an `ExactNumber` for each number that it would change. */
export function parseExact(json: string): unknown {
  let inString = false;
  const prefixed = json.replaceAll(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    if (inString || !NUMBER.test(token)) return token;
    return String(Number(token)) === token && !isLongInteger(token) ? token : `"${PREFIX}${token}"`;
  });
  // Also where there are such numbers, so that a syntax error is found and quotes the real text.
  const plain: unknown = JSON.parse(json);
  if (prefixed.length === json.length) return plain;
  return JSON.parse(prefixed, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(PREFIX) ? new ExactNumber(value.slice(PREFIX.length)) : value,
  );
}

/** As `JSON.stringify`, with each `ExactNumber` as it was written. */
export function stringifyExact(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  return restoreNumbers(JSON.stringify(value, replacer));
}

/** For JSON that a library's own `JSON.stringify` has made of a value with `ExactNumber`s. */
export function restoreNumbers(json: string): string {
  return json.replaceAll(PREFIXED, '$1');
}

/** The same for every spelling of one number: 1.10, 1.1 and 11e-1. */
export function canonicalNumber(text: string): string {
  const [, sign = '', whole = '', fraction = '', exponent = '0'] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end -= 1;
  if (end === 0) return '0';
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

/** For readers that use doubles: a number that those would round is text, and any other is a plain number. */
export function parseWithoutRounding(json: string): unknown {
  const keepDigits = (value: unknown): unknown => {
    if (value instanceof ExactNumber) {
      const double = Number(value.text);
      const isSame = Number.isFinite(double) && canonicalNumber(String(double)) === canonicalNumber(value.text);
      return isSame && !isLongInteger(value.text) ? double : value.text;
    }
    if (Array.isArray(value)) return value.map(keepDigits);
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, keepDigits(field)]));
  };
  return keepDigits(parseExact(json));
}
