// Models write line feeds alone, whatever a file has.
import { diffArrays } from 'diff';

/** A diff takes time by the square of this. */
const MOST_EDITS = 2000;

type LineEnd = '\n' | '\r\n' | '\r';

/** The one that most of the text's lines have. A CR alone ends a line only in a text without line feeds. */
export function usualLineEnd(text: string): LineEnd {
  const [feeds, pairs] = [text.split('\n').length - 1, text.split('\r\n').length - 1];
  if (feeds === 0) return text.includes('\r') ? '\r' : '\n';
  return pairs * 2 > feeds ? '\r\n' : '\n';
}

/** `usual` is that of the whole file. */
export function withLineFeeds(text: string, usual: LineEnd): string {
  return text.replaceAll(usual === '\r' ? /\r\n?/g : /\r\n/g, '\n');
}

function linesOf(text: string, usual: LineEnd): { text: string; end: string }[] {
  const parts = text.split(usual === '\r' ? /(\r\n?|\n)/ : /(\r?\n)/);
  return parts.flatMap((part, at) => (at % 2 ? [] : { text: part, end: parts[at + 1] ?? '' }));
}

/**
 * `text`, which takes the place of `old`, with the line ends of that. A line that stays keeps its own, and any other
 * gets that of the line whose place it takes, or else `usual`. A CRLF that the text spells out is kept.
 */
export function withLineEndsOf(old: string, text: string, usual: LineEnd): string {
  if (usual === '\n' && !old.includes('\r\n')) return text;
  const [before, after] = [linesOf(old, usual), linesOf(text, usual)];
  const isMixed = before.some(({ end }) => end !== '' && end !== usual);
  const places = isMixed
    ? placesIn(
        before.map((line) => line.text),
        after.map((line) => line.text),
      )
    : [];
  return after
    .map((line, at) => line.text + (line.end === '\n' ? before[places[at] ?? -1]?.end || usual : line.end))
    .join('');
}

/** For each line of `after`, the line of `before` that it is, or whose place it takes. */
function placesIn(before: string[], after: string[]): number[] {
  const changes = diffArrays(before, after, { maxEditLength: MOST_EDITS });
  if (!changes) {
    const places = new Map(before.map((line, at) => [line, at]));
    return after.map((line, at) => (before[at] === line ? at : (places.get(line) ?? at)));
  }
  let [next, removedCount] = [0, 0];
  return changes.flatMap(({ added, removed, count }) => {
    const [first, replaced] = [added ? next - removedCount : next, removedCount];
    removedCount = removed ? count : 0;
    if (!added) next += count;
    if (removed) return [];
    // A line that is only added is like the one before it.
    return Array.from({ length: count }, (_, at) => Math.max(0, first + (added ? Math.min(at, replaced - 1) : at)));
  });
}

/** A last line that stays as it was also keeps its line end, or its lack of one, unless nothing else changes. */
export function withFinalLineEndOf(old: string, text: string, usual: LineEnd): string {
  const [[oldBody, oldEnd], [body]] = [splitFinal(old, usual), splitFinal(text, usual)];
  const lastLineOf = (lines: string): string => lines.slice(lines.lastIndexOf(usual === '\r' ? '\r' : '\n') + 1);
  const stays = lastLineOf(body) !== '' && lastLineOf(body) === lastLineOf(oldBody);
  return stays && body !== oldBody ? body + oldEnd : text;
}

function splitFinal(text: string, usual: LineEnd): [body: string, end: string] {
  const end = ['\r\n', '\n', usual].find((each) => text.endsWith(each)) ?? '';
  return [text.slice(0, text.length - end.length), end];
}
