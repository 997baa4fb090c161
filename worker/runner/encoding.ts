// A model reads and writes Unicode, whatever a file's encoding. Decoding and then encoding restores the same bytes.
import { isUtf8 } from 'node:buffer';

export interface FileEncoding {
  /** `Latin-1` includes Windows-1252. In `damaged UTF-8`, a stray byte N decodes to the surrogate U+DC00 + N. */
  name: 'UTF-8' | 'UTF-16LE' | 'UTF-16BE' | 'Latin-1' | 'damaged UTF-8';
  hasBom: boolean;
}

export const PLAIN_UTF8: FileEncoding = { name: 'UTF-8', hasBom: false };

const BOM = '\ufeff';
/** A file is binary if it has a NUL within this many leading bytes. */
const BINARY_SAMPLE_BYTES = 64 * 1024;
/** The characters for bytes 0x80 to 0x9F. Some Node 20 releases decode Windows-1252 without them. */
const WINDOWS_LETTERS = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ';
/** Matches a well-formed RFC 3629 sequence or a stray byte, in a string with one character per byte. */
const SEQUENCE_OR_STRAY =
  /([\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})|[\x80-\xff]/g;

/** Returns undefined for a binary file. */
export function detectEncoding(bytes: Buffer): FileEncoding | undefined {
  const mark = bytes.toString('hex', 0, 2);
  if ((mark === 'fffe' || mark === 'feff') && bytes.length % 2 === 0) {
    const encoding: FileEncoding = { name: mark === 'fffe' ? 'UTF-16LE' : 'UTF-16BE', hasBom: true };
    return decodeFile(bytes.subarray(0, BINARY_SAMPLE_BYTES), encoding).includes('\0') ? undefined : encoding;
  }
  if (hasNul(bytes)) return undefined;
  const hasBom = bytes.toString('hex', 0, 3) === 'efbbbf';
  if (isUtf8(bytes)) return { name: 'UTF-8', hasBom };
  let lead = 0;
  for (const [, sequence] of bytes.toString('latin1').matchAll(SEQUENCE_OR_STRAY)) lead += sequence ? 1 : -1;
  return { name: hasBom || lead >= 0 ? 'damaged UTF-8' : 'Latin-1', hasBom };
}

export function hasNul(bytes: Buffer): boolean {
  return bytes.subarray(0, BINARY_SAMPLE_BYTES).includes(0);
}

/** Decodes the bytes, without the byte-order mark. */
export function decodeFile(bytes: Buffer, { name, hasBom }: FileEncoding): string {
  return decodeAll(bytes, name).slice(hasBom ? BOM.length : 0);
}

function decodeAll(bytes: Buffer, name: FileEncoding['name']): string {
  switch (name) {
    case 'UTF-8':
      return bytes.toString();
    case 'UTF-16LE':
      return bytes.toString('utf16le');
    case 'UTF-16BE':
      return Buffer.from(bytes).swap16().toString('utf16le');
    case 'Latin-1':
      return bytes.toString('latin1').replaceAll(/[\x80-\x9f]/g, toWindowsLetter);
    case 'damaged UTF-8':
      return bytes.toString('latin1').replaceAll(SEQUENCE_OR_STRAY, decodeSequence);
  }
}

const toWindowsLetter = (byte: string): string => WINDOWS_LETTERS.charAt(byte.charCodeAt(0) - 0x80);
const toWindowsByte = (letter: string): string => String.fromCharCode(0x80 + WINDOWS_LETTERS.indexOf(letter));
const decodeSequence = (found: string, sequence?: string): string =>
  sequence ? Buffer.from(found, 'latin1').toString() : String.fromCharCode(0xdc00 + found.charCodeAt(0));

/** Returns the first character that the encoding can't represent. */
export function findUnencodable(text: string, { name }: FileEncoding): string | undefined {
  if (name !== 'Latin-1') return undefined;
  return text.match(/[^\p{ASCII}\xa0-\xff]/gu)?.find((letter) => !WINDOWS_LETTERS.includes(letter));
}

/** Check the text with `findUnencodable` first. */
export function encodeFile(content: string, { name, hasBom }: FileEncoding): Buffer {
  const text = hasBom ? BOM + content : content;
  switch (name) {
    case 'UTF-8':
      return Buffer.from(text);
    case 'UTF-16LE':
      return Buffer.from(text, 'utf16le');
    case 'UTF-16BE':
      return Buffer.from(text, 'utf16le').swap16();
    case 'Latin-1':
      return Buffer.from(text.replaceAll(/[\u0100-\uffff]/g, toWindowsByte), 'latin1');
    case 'damaged UTF-8': {
      const toBytes = (part: string, at: number): Buffer =>
        at % 2 ? Buffer.of(part.charCodeAt(0) - 0xdc00) : Buffer.from(part);
      return Buffer.concat(text.split(/(\p{Surrogate})/u).map(toBytes));
    }
  }
}
