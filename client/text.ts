import { stripVTControlCharacters } from 'node:util';
import { restoreNumbers } from '../core/parse/exact-json.ts';

/** Control characters, and those that turn the direction of text, by which a question could be made to read as another. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu;

/** Text from a model, a server or another person, made safe for a terminal. Its lines and tabs stay. */
export function sanitizeText(text: string): string {
  return stripVTControlCharacters(text).replaceAll(/\r\n?/g, '\n').replaceAll(UNSAFE, '\uFFFD');
}

/** The same, on one line. */
export function sanitizeLine(text: string): string {
  return sanitizeText(text).replaceAll(/\s+/g, ' ').trim();
}

/** Exact numbers keep their digits. JSON leaves some control characters as they are, which a terminal would obey. */
export function toSafeJson(value: unknown, indent?: number): string {
  const escape = (character: string): string => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`;
  return restoreNumbers(JSON.stringify(value, undefined, indent)).replaceAll(UNSAFE, escape);
}

export function withNewline(text: string): string {
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

/** One word of a POSIX shell's command line. */
export function shellQuote(word: string): string {
  return /^[\w@%+:,./-][\w@%+:,./=-]*$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** A command to type. */
export function formatCommandLine(verb: string, operands: readonly string[], flags: readonly string[]): string {
  const words = operands.some((word) => word.startsWith('-')) ? [...flags, '--', ...operands] : [...operands, ...flags];
  return ['skillwave', verb, ...words.map(shellQuote)].join(' ');
}
