import { InputError } from './problem.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** A file's text, without a byte-order mark and with line feeds alone. */
export function decodeText(bytes: Uint8Array, path: string): string {
  try {
    return utf8.decode(bytes).replaceAll(/\r\n?/g, '\n');
  } catch {
    throw InputError.at(path, 'is not UTF-8 text; it may be UTF-16 or a Windows code page. Save it as UTF-8.');
  }
}

/** At most `max` code points. Where the text was longer, the last one is `…`. */
export function truncate(text: string, max: number): string {
  if (text.length <= max) return text;
  const points = Array.from(text.slice(0, 2 * max + 2));
  return points.length <= max ? text : `${points.slice(0, max - 1).join('')}…`;
}

/** The longest start of the text that fits in `max` bytes of UTF-8. */
export function firstBytes(text: string, max: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(max)).read);
}

/** `1 step`, `2 steps`. */
export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}
