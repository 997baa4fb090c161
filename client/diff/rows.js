// A diff's lines as they are drawn, in the terminal and in the page.
import { diffWordsWithSpace } from 'diff';
import { splitBlocks } from './text-diff.ts';
const MAX_WORD_EDITS = 60;
/** The two texts side by side. */
export function toSideBySideRows(hunk) {
    return toNumberedLines(hunk).flatMap(({ before, after }) => Array.from({ length: Math.max(before.length, after.length) }, (_, at) => ({
        before: before[at],
        after: after[at],
    })));
}
/** The two texts in one column. */
export function toUnifiedLines(hunk) {
    return toNumberedLines(hunk).flatMap(({ before, after }) => [...before.filter(({ sign }) => sign === '-'), ...after]);
}
function toNumberedLines(hunk) {
    const next = { before: hunk.before, after: hunk.after };
    return splitBlocks(hunk.lines.map(showControlCharacters)).map(({ same, before, after }) => {
        const words = before.map((text, at) => (same ? undefined : markChangedWords(text, after[at])));
        const lines = (texts, side, sign) => texts.map((text, at) => ({
            number: next[side]++,
            sign: same ? ' ' : sign,
            pieces: words[at]?.[side] ?? [{ text, marked: false }],
        }));
        return { before: lines(before, 'before', '-'), after: lines(after, 'after', '+') };
    });
}
/** Nothing for lines that have too little in common for marks to help. */
function markChangedWords(before, after) {
    if (after === undefined)
        return undefined;
    const changes = diffWordsWithSpace(before, after, { maxEditLength: MAX_WORD_EDITS }) ?? [];
    const common = changes.reduce((sum, { added, removed, value }) => sum + (added || removed ? 0 : value.length), 0);
    if (changes.length === 0 || 2 * common < Math.min(before.length, after.length))
        return undefined;
    return {
        before: changes.flatMap(({ added, removed, value }) => (added ? [] : { text: value, marked: removed })),
        after: changes.flatMap(({ added, removed, value }) => (removed ? [] : { text: value, marked: added })),
    };
}
/** A control character may be all that differs, so it is shown as its sign, and never obeyed. */
function showControlCharacters(line) {
    return line.replaceAll(/[^\P{Cc}\t]|[\u202A-\u202E\u2066-\u2069]/gu, (character) => {
        const point = character.codePointAt(0) ?? 0;
        return String.fromCodePoint(point < 0x20 ? 0x2400 + point : 0xfffd);
    });
}
