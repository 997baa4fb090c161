import { diffArrays } from 'diff';

/** The diff takes quadratic time in the number of changed lines. */
const MAX_EDITS = 2000;

/** Normalises line endings as a textarea does. */
export const toLineFeeds = (text: string): string => text.replaceAll(/\r\n?/g, '\n');

/** An unchanged line of the textarea gets its stored ending back, and a new line the file's most common one. */
export function restoreLineEndings(stored: string, edited: string): string {
  if (!stored.includes('\r')) return edited;
  const ends = stored.match(/\r\n?|\n/g) ?? [];
  const countEnding = (end: string): number => ends.filter((each) => each === end).length;
  const [usual = '\n'] = ['\r\n', '\n', '\r'].sort((a, b) => countEnding(b) - countEnding(a));
  const before = stored.split(/(?<=\n|\r(?!\n))/);
  const changes = diffArrays(before.map(toLineFeeds), edited.split(/(?<=\n)/), { maxEditLength: MAX_EDITS });
  if (!changes) return edited.replaceAll('\n', usual);
  let at = 0;
  const parts = changes.map(({ added, removed, value }) => {
    if (added) return value.join('').replaceAll('\n', usual);
    at += value.length;
    return removed ? '' : before.slice(at - value.length, at).join('');
  });
  return parts.join('');
}
