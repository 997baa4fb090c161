import { stripVTControlCharacters } from 'node:util';
import { restoreNumbers } from '../core/parse/exact-json.ts';

/** Control characters, and bidirectional overrides, which could make a question read as a different one. */
const UNSAFE = /[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu;

/** Makes text from a model, a server or another user safe to print on a terminal. Newlines and tabs are kept. */
export function sanitizeText(text: string): string {
  return stripVTControlCharacters(text).replaceAll(/\r\n?/g, '\n').replaceAll(UNSAFE, '\uFFFD');
}

/** Like `sanitizeText`, but collapses all whitespace to single spaces. */
export function sanitizeLine(text: string): string {
  return sanitizeText(text).replaceAll(/\s+/g, ' ').trim();
}

/** Keeps the digits of exact numbers, and escapes the control characters that JSON.stringify leaves as they are. */
export function toSafeJson(value: unknown, indent?: number): string {
  const escape = (character: string): string => `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`;
  return restoreNumbers(JSON.stringify(value, undefined, indent)).replaceAll(UNSAFE, escape);
}

/** Adds a full stop unless the text ends with one. */
export const endSentence = (text: string): string => text.replace(/\.?$/, '.');

export function withNewline(text: string): string {
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}

/** Quotes one word for a POSIX shell. */
export function shellQuote(word: string): string {
  return /^[\w@%+:,./-][\w@%+:,./=-]*$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** Formats a skillwave command that the user can paste into a shell. */
export function formatCommandLine(verb: string, operands: readonly string[], flags: readonly string[]): string {
  const words = operands.some((word) => word.startsWith('-')) ? [...flags, '--', ...operands] : [...operands, ...flags];
  return ['skillwave', verb, ...words.map(shellQuote)].join(' ');
}
