// JSON whose numbers keep their exact digits. Node 20 has neither `JSON.rawJSON` nor source text in revivers, so such a
// number passes through `JSON.parse` and `JSON.stringify` as a string with a random prefix that never leaves this
// process.
import { randomBytes } from 'node:crypto';

const PREFIX = `#${randomBytes(9).toString('base64url')}`;
const PREFIXED = new RegExp(`"${PREFIX}([^"]*)"`, 'g');

/** Matches an escape, a quote or a number, which is enough to tell a number from digits inside a string. */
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

  /** The number as a double, or undefined if that would change its value. */
  toDouble(): number | undefined {
    const double = Number(this.#text);
    const isSame = Number.isFinite(double) && canonicalNumber(String(double)) === canonicalNumber(this.#text);
    return isSame && !isLongInteger(this.#text) ? double : undefined;
  }

  /** `restoreNumbers` turns this back into the number. */
  toJSON(): string {
    return PREFIX + this.#text;
  }
}

/** Whether the text is an integer beyond 2^53. */
export function isLongInteger(text: string): boolean {
  return /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));
}

/** Like `JSON.parse`, but returns an `ExactNumber` for each number that a double would change. */
export function parseExactJson(json: string): unknown {
  const prefixed = prefixNumbers(json);
  if (prefixed === undefined) return JSON.parse(json);
  const root: Record<string, unknown> = {};
  try {
    root.value = JSON.parse(prefixed);
  } catch {
    // Parse the original text, so that the error quotes it.
    return JSON.parse(json);
  }
  // A reviver would be several times slower, and recursive.
  for (let pending = [root], holder; (holder = pending.pop());) {
    for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
      const value = holder[key];
      if (typeof key === 'string' && key.startsWith(PREFIX)) return JSON.parse(json);
      if (typeof value === 'object' && value !== null) pending.push(value as Record<string, unknown>);
      const isNumber = typeof value === 'string' && value.startsWith(PREFIX);
      if (isNumber) holder[key] = new ExactNumber(value.slice(PREFIX.length));
    }
  }
  return root.value;
}

/** Returns undefined for invalid JSON. */
export function tryParseExactJson(json: string): unknown {
  try {
    return parseExactJson(json);
  } catch {
    return undefined;
  }
}

/** Returns undefined if no number needs a prefix. */
function prefixNumbers(json: string): string | undefined {
  const pieces: string[] = [];
  let copied = 0;
  let inString = false;
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    if (token === '"') inString = !inString;
    if (inString || !NUMBER.test(token) || (String(Number(token)) === token && !isLongInteger(token))) continue;
    pieces.push(json.slice(copied, index), `"${PREFIX}`, token, '"');
    copied = index + token.length;
  }
  return copied === 0 ? undefined : pieces.join('') + json.slice(copied);
}

/** Like `JSON.stringify`, but writes each `ExactNumber` with its original digits. */
export function stringifyExactJson(value: unknown, replacer?: (key: string, value: unknown) => unknown): string {
  return restoreNumbers(JSON.stringify(value, replacer));
}

/** Restores the `ExactNumber`s in JSON that a library produced with plain `JSON.stringify`. */
export function restoreNumbers(json: string): string {
  return json.replaceAll(PREFIXED, '$1');
}

/** Returns the same text for every spelling of a number, such as 1.10, 1.1 and 11e-1. */
export function canonicalNumber(text: string): string {
  const [, sign = '', whole = '', fraction = '', exponent = '0'] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end -= 1;
  if (end === 0) return '0';
  return `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}
