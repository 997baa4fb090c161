// A diff's lines as they are drawn, in the terminal and in the page.
import { diffWordsWithSpace } from 'diff';
import { blocksOf } from './blocks.ts';
import type { Both, Hunk } from './comparison.ts';

const MOST_WORD_EDITS = 60;

export interface Line {
  number: number;
  sign: ' ' | '-' | '+';
  /** Its text. What is marked is not in the line that it is paired with. */
  pieces: { text: string; marked: boolean }[];
}

/** The two texts side by side. */
export function rowsOf(hunk: Hunk): Partial<Both<Line>>[] {
  return linesOf(hunk).flatMap(({ before, after }) =>
    Array.from({ length: Math.max(before.length, after.length) }, (_, at) => ({
      before: before[at],
      after: after[at],
    })),
  );
}

/** The two texts in one column. */
export function unifiedOf(hunk: Hunk): Line[] {
  return linesOf(hunk).flatMap(({ before, after }) => [...before.filter(({ sign }) => sign === '-'), ...after]);
}

function linesOf(hunk: Hunk): Both<Line[]>[] {
  const next = { before: hunk.before, after: hunk.after };
  return blocksOf(hunk.lines.map(visible)).map(({ same, before, after }) => {
    const words = before.map((text, at) => (same ? undefined : wordsOf(text, after[at])));
    const lines = (texts: string[], side: 'before' | 'after', sign: Line['sign']): Line[] =>
      texts.map((text, at) => ({
        number: next[side]++,
        sign: same ? ' ' : sign,
        pieces: words[at]?.[side] ?? [{ text, marked: false }],
      }));
    return { before: lines(before, 'before', '-'), after: lines(after, 'after', '+') };
  });
}

/** Nothing for lines that have too little in common for marks to help. */
function wordsOf(before: string, after: string | undefined): Both<Line['pieces']> | undefined {
  if (after === undefined) return undefined;
  const changes = diffWordsWithSpace(before, after, { maxEditLength: MOST_WORD_EDITS }) ?? [];
  const common = changes.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.length), 0);
  if (changes.length === 0 || 2 * common < Math.min(before.length, after.length)) return undefined;
  return {
    before: changes.flatMap(({ added, removed, value }) => (added ? [] : { text: value, marked: removed })),
    after: changes.flatMap(({ added, removed, value }) => (removed ? [] : { text: value, marked: added })),
  };
}

/** A control character may be all that differs, so it is shown as its sign, and never obeyed. */
function visible(line: string): string {
  return line.replaceAll(/[^\P{Cc}\t]|[\u202A-\u202E\u2066-\u2069]/gu, (character) => {
    const point = character.codePointAt(0) ?? 0;
    return String.fromCodePoint(point < 0x20 ? 0x2400 + point : 0xfffd);
  });
}
