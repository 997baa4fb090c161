// Lays out a diff's lines for display, in the terminal and the web UI.
import { diffWordsWithSpace } from 'diff';
import type { BeforeAfter, DiffHunk } from './comparison.ts';
import { splitBlocks } from './text-diff.ts';

const MAX_WORD_EDITS = 60;

export interface DiffLine {
  number: number;
  sign: ' ' | '-' | '+';
  /** The line's text. A marked piece does not occur in the paired line. */
  pieces: { text: string; marked: boolean }[];
}

export function toSideBySideRows(hunk: DiffHunk): Partial<BeforeAfter<DiffLine>>[] {
  return toNumberedLines(hunk).flatMap(({ before, after }) =>
    (before.length > after.length ? before : after).map((_, at) => ({ before: before[at], after: after[at] })),
  );
}

export function toUnifiedLines(hunk: DiffHunk): DiffLine[] {
  return toNumberedLines(hunk).flatMap(({ before, after }) => [...before.filter(({ sign }) => sign === '-'), ...after]);
}

function toNumberedLines(hunk: DiffHunk): BeforeAfter<DiffLine[]>[] {
  const next = { before: hunk.before, after: hunk.after };
  return splitBlocks(hunk.lines.map(showControlCharacters)).map(({ same, before, after }) => {
    const words = before.map((text, at) => (same ? undefined : markChangedWords(text, after[at])));
    const lines = (texts: string[], side: 'before' | 'after', sign: DiffLine['sign']): DiffLine[] =>
      texts.map((text, at) => ({
        number: next[side]++,
        sign: same ? ' ' : sign,
        pieces: words[at]?.[side] ?? [{ text, marked: false }],
      }));
    return { before: lines(before, 'before', '-'), after: lines(after, 'after', '+') };
  });
}

/** Returns undefined for lines with too little in common for marks to help. */
function markChangedWords(before: string, after: string | undefined): BeforeAfter<DiffLine['pieces']> | undefined {
  if (after === undefined) return undefined;
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS }) ?? [];
  const common = changes.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.length), 0);
  if (changes.length === 0 || 2 * common < Math.min(before.length, after.length)) return undefined;
  return {
    before: changes.flatMap(({ added, removed, value }) => (added ? [] : { text: value, marked: removed })),
    after: changes.flatMap(({ added, removed, value }) => (removed ? [] : { text: value, marked: added })),
  };
}

/** Makes control characters visible. One may be the only difference, and a terminal must not interpret it. */
function showControlCharacters(line: string): string {
  return line.replaceAll(/[^\P{Cc}\t]|[\u202A-\u202E\u2066-\u2069]/gu, (character) => {
    const point = character.codePointAt(0) ?? 0;
    return String.fromCodePoint(point < 0x20 ? 0x2400 + point : 0xfffd);
  });
}
