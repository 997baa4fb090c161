import { diffArrays } from 'diff';

/** Matching takes time by the square of the lines that differ. */
const MOST_EDITS = 2000;

/** A file's text as a text area holds it. */
export const withLineFeeds = (text: string): string => text.replaceAll(/\r\n?/g, '\n');

/** A text area's text as it is to be stored. An unchanged line keeps its end, and a new one gets the file's usual end. */
export function withLineEndsOf(stored: string, edited: string): string {
  if (!stored.includes('\r')) return edited;
  const ends = stored.match(/\r\n?|\n/g) ?? [];
  const countOf = (end: string): number => ends.filter((each) => each === end).length;
  const [usual = '\n'] = ['\r\n', '\n', '\r'].sort((a, b) => countOf(b) - countOf(a));
  const before = stored.split(/(?<=\n|\r(?!\n))/);
  const changes = diffArrays(before.map(withLineFeeds), edited.split(/(?<=\n)/), { maxEditLength: MOST_EDITS });
  if (!changes) return edited.replaceAll('\n', usual);
  let at = 0;
  const parts = changes.map(({ added, removed, value }) => {
    if (added) return value.join('').replaceAll('\n', usual);
    at += value.length;
    return removed ? '' : before.slice(at - value.length, at).join('');
  });
  return parts.join('');
}
