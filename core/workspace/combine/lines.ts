import { diffArrays } from 'diff';

/** A line of a file, which stays the same object in every version. Its text is known once a hunk has shown it. */
export interface Line {
  /** With its line feed, if it has one. */
  text?: string;
}

/** `lines` take the place of those from `start` up to `end`. */
interface Edit {
  start: number;
  end: number;
  lines: Line[];
}

const CONTEXT_LINES = 3;
/** A diff takes time by the square of this. A larger change is taken as a rewrite. */
const MOST_EDITS = 500;
const NO_NEWLINE = '\n\\ No newline at end of file\n';

const hunksIn = (body: string): { start: number; length: number; rows: string }[] =>
  body.split(/(?<=\n)(?=@@ )/).flatMap((hunk) => {
    const [header = '', first, count = '1'] = /^@@ -(\d+)(?:,(\d+))? [^\n]*\n/.exec(hunk) ?? [];
    const length = Number(count);
    return header ? { start: Number(first) - Math.min(length, 1), length, rows: hunk.slice(header.length) } : [];
  });

/** How many lines a file has at least, for these hunks to fit. */
export function linesNeeded(body: string): number {
  const { start = 0, length = 0 } = hunksIn(body).at(-1) ?? {};
  return start + length;
}

/** Undefined where the hunks show other text than the lines have. */
export function applyHunks(lines: readonly Line[], body: string): Line[] | undefined {
  const edits: Edit[] = [];
  for (const { start, length, rows } of hunksIn(body)) {
    const edit: Edit = { start, end: start + length, lines: [] };
    let at = start;
    for (const [, sign, row, hasNoEnd] of rows.matchAll(/([-+ ])([^\n]*)\n(\\[^\n]*\n)?/g)) {
      const text = hasNoEnd ? row : `${row}\n`;
      const line = sign === '+' ? { text } : lines[at++];
      if (!line || (line.text ??= text) !== text) return undefined;
      if (sign !== '-') edit.lines.push(line);
    }
    edits.push(edit);
  }
  return withEdits(lines, edits);
}

function withEdits(lines: readonly Line[], edits: readonly Edit[]): Line[] {
  const parts = edits.flatMap((edit, at) => [lines.slice(edits[at - 1]?.end ?? 0, edit.start), edit.lines]);
  return [...parts, lines.slice(edits.at(-1)?.end ?? 0)].flat();
}

function editsBetween(before: readonly Line[], after: readonly Line[]): Edit[] {
  const places = new Map(before.map((line, at) => [line, at]));
  const edits: Edit[][] = [];
  let [start, added]: [number, Line[]] = [0, []];
  for (const line of [...after, undefined]) {
    const end = line ? (places.get(line) ?? -1) : before.length;
    if (line && end < start) added.push(line);
    else {
      if (end > start || added.length > 0) edits.push(narrowed(before, { start, end, lines: added }));
      [start, added] = [end + 1, []];
    }
  }
  return edits.flat();
}

/** A line that one step removed and another put back is no change. */
function narrowed(before: readonly Line[], whole: Edit): Edit[] {
  const comparator = (a: Line, b: Line): boolean => a.text === b.text;
  const changes = diffArrays(before.slice(whole.start, whole.end), whole.lines, {
    comparator,
    maxEditLength: MOST_EDITS,
  });
  if (!changes) return [whole];
  const edits: Edit[] = [];
  let at = whole.start;
  for (const { added, removed, count, value } of changes) {
    const last = edits.at(-1);
    const end = added ? at : at + count;
    if (last?.end === at && (added || removed)) Object.assign(last, { end }, added && { lines: value });
    else if (added || removed) edits.push({ start: at, end, lines: added ? value : [] });
    at = end;
  }
  return edits;
}

/** Undefined where the sides change the same lines differently. Git also takes neighbouring changes as a conflict: `isStrict`. */
export function mergeLines(base: Line[], ours: Line[], theirs: Line[], isStrict: boolean): Line[] | undefined {
  const all = [...editsBetween(base, ours), ...editsBetween(base, theirs)];
  const textOf = ({ lines }: Edit): string => lines.map(({ text }) => text).join('');
  const edits: Edit[] = [];
  for (const edit of all.sort((a, b) => a.start - b.start || a.end - b.end)) {
    const last = edits.at(-1);
    const isSamePlace = last?.start === edit.start && last.end === edit.end;
    if (isSamePlace && textOf(last) === textOf(edit)) continue;
    if (last && (isSamePlace || edit.start < last.end + Number(isStrict))) return undefined;
    edits.push(edit);
  }
  return withEdits(base, edits);
}

/** The lines around a change are known, since the hunk that made it had as many. */
export function formatHunks(before: readonly Line[], after: readonly Line[]): string {
  const groups: Edit[][] = [];
  for (const edit of editsBetween(before, after)) {
    const group = groups.at(-1);
    if (group && edit.start - (group.at(-1)?.end ?? 0) <= 2 * CONTEXT_LINES) group.push(edit);
    else groups.push([edit]);
  }
  const rowsOf = (sign: string, lines: readonly Line[]): string =>
    lines.map(({ text = '' }) => sign + text + (text.endsWith('\n') ? '' : NO_NEWLINE)).join('');
  const rangeOf = (start: number, length: number): string =>
    length === 1 ? `${start + 1}` : `${start + Math.min(length, 1)},${length}`;
  let shift = 0;
  const hunks = groups.map((edits) => {
    const start = Math.max(0, (edits[0]?.start ?? 0) - CONTEXT_LINES);
    const last = edits.at(-1)?.end ?? 0;
    const end = Math.min(before.length, last + CONTEXT_LINES);
    const rows = edits.map(
      (edit, at) =>
        rowsOf(' ', before.slice(edits[at - 1]?.end ?? start, edit.start)) +
        rowsOf('-', before.slice(edit.start, edit.end)) +
        rowsOf('+', edit.lines),
    );
    const growth = edits.reduce((sum, edit) => sum + edit.lines.length - (edit.end - edit.start), 0);
    const header = `@@ -${rangeOf(start, end - start)} +${rangeOf(start + shift, end - start + growth)} @@\n`;
    shift += growth;
    return header + rows.join('') + rowsOf(' ', before.slice(last, end));
  });
  return hunks.join('');
}
