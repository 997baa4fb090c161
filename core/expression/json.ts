import { randomUUID } from 'node:crypto';

/** An escape, a quote or a number: enough to tell a number from digits in a string. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/** Parses JSON. A whole number that a double would round, such as a long id, is a bigint, or text past 64 bits. */
export function parseExactly(json: string): unknown {
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  const mark = randomUUID();
  let inString = false;
  const marked = json.replaceAll(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? exact(value.slice(mark.length)) : value,
  );
}

function exact(digits: string): bigint | string {
  const whole = digits.length <= 20 ? BigInt(digits) : undefined;
  return whole !== undefined && BigInt.asIntN(64, whole) === whole ? whole : digits;
}
