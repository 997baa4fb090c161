import { distance } from 'fastest-levenshtein';

/** Truncates to `max` code points, the last of which is `…` if anything was cut. */
export function truncate(text: string, max: number): string {
  if (text.length <= max) return text;
  const points = Array.from(text.slice(0, 2 * max + 2));
  return points.length <= max ? text : `${points.slice(0, max - 1).join('')}…`;
}

/** The longest prefix of the text that fits in `max` bytes of UTF-8. */
export function truncateBytes(text: string, max: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(max)).read);
}

/** `1 step`, `2 steps`. */
export function formatCount(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** Lists the first five names: `a, b, c, d, e and 7 more`. */
export function formatNames(names: readonly string[]): string {
  const more = names.length > 5 ? ` and ${(names.length - 5).toLocaleString('en-US')} more` : '';
  return `${names.slice(0, 5).join(', ')}${more}`;
}

/** An order that is the same in every locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

const normalizeName = (name: string): string => name.toLowerCase().replaceAll(/[-_ ]/g, '');

/** The candidate that `name` is most likely a typo of, if any is close enough. */
export function findNearestName(name: string, candidates: Iterable<string>): string | undefined {
  const typed = normalizeName(name);
  let best: string | undefined;
  let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
  for (const candidate of candidates) {
    const other = normalizeName(candidate);
    if (Math.abs(other.length - typed.length) >= bestDistance) continue;
    const edits = distance(typed, other);
    if (edits < bestDistance && edits < typed.length) [best, bestDistance] = [candidate, edits];
  }
  return best;
}

/** Returns ` Did you mean "x"?` for the nearest candidate, or an empty string if none is close. */
export function didYouMean(name: string, candidates: Iterable<string>): string {
  const best = findNearestName(name, candidates);
  return best === undefined ? '' : ` Did you mean "${best}"?`;
}

/** Decodes a file, drops its byte-order mark and normalises line endings to LF. Undefined if the bytes are invalid. */
export function tryDecodeText(bytes: Uint8Array, encoding = 'utf-8'): string | undefined {
  try {
    return normalizeNewlines(new TextDecoder(encoding, { fatal: true }).decode(bytes));
  } catch {
    return undefined;
  }
}

/** Decodes a file as UTF-8 and drops what is invalid. ASCII keys and ids stay readable even in UTF-16 or a code page. */
export function decodeTextLossily(bytes: Uint8Array | undefined): string {
  return normalizeNewlines(new TextDecoder().decode(bytes).replaceAll('\0', '').replaceAll('\uFFFD', ''));
}

function normalizeNewlines(text: string): string {
  return text.replaceAll(/\r\n?/g, '\n');
}

/** Removes the user name and password from each URL in a text. Node.js quotes a proxy's whole URL in its errors. */
export function redactUrlUserInfo(text: string): string {
  return text.replaceAll(/:\/\/[^/\n]*@/g, '://');
}
