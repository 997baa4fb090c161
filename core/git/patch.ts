import { diffArrays } from 'diff';
import { sumBy } from '../collections.ts';
import type { RawPath } from './paths.ts';

/** The part of a git patch that changes one file. */
export interface PatchSection {
  /** Absent for a new file. */
  from?: RawPath;
  /** Absent for a deleted file. */
  to?: RawPath;
  oldMode?: string;
  newMode?: string;
  /** The git blob ids. Absent if the content is unchanged. */
  oldId?: string;
  newId?: string;
  /** The text or binary hunks. */
  body: string;
}

export const BINARY_PATCH_MARKER = 'GIT binary patch\n';

/** Git's escapes for the bytes 7 to 13. */
const ESCAPES = 'abtnvfr';

export function parsePatch(patch: string): (PatchSection & { text: string })[] {
  const sections = patch.split(/(?<=\n)(?=diff --git )/).filter(Boolean);
  return sections.map((text) => ({ ...parseSection(text), text }));
}

function parseSection(text: string): PatchSection {
  const end = text.search(/(?<=\n)(@@ |GIT binary patch\n)/);
  const header = end < 0 ? text : text.slice(0, end);
  const field = (name: string): string | undefined => new RegExp(`(?:^|\n)${name} ([^\n]+)`).exec(header)?.[1];
  const names = field('diff --git') ?? '';
  // Without a rename, the header has the same name twice.
  const path = unquote(names.slice(Math.ceil(names.length / 2))).slice('b/'.length);
  const [from = path, to = path] = [field('rename from'), field('rename to')].map((name) => name && unquote(name));
  const [created, deleted] = [field('new file mode'), field('deleted file mode')];
  const [oldId, newId, mode] = field('index')?.split(/\.\.| /) ?? [];
  return {
    from: created ? undefined : from,
    to: deleted ? undefined : to,
    oldMode: field('old mode') ?? deleted ?? mode,
    newMode: field('new mode') ?? created ?? mode,
    oldId,
    newId,
    body: text.slice(header.length),
  };
}

export function formatPatchSection({ from, to, oldMode, newMode, oldId, newId, body }: PatchSection): string {
  const [a, b] = [quote(`a/${from ?? to}`), quote(`b/${to ?? from}`)];
  const header = [`diff --git ${a} ${b}`];
  if (from === undefined) header.push(`new file mode ${newMode}`);
  else if (to === undefined) header.push(`deleted file mode ${oldMode}`);
  else {
    if (oldMode !== newMode) header.push(`old mode ${oldMode}`, `new mode ${newMode}`);
    if (from !== to) header.push(`rename from ${quote(from)}`, `rename to ${quote(to)}`);
  }
  const keepsMode = from !== undefined && to !== undefined && oldMode === newMode;
  if (oldId && newId) header.push(`index ${oldId}..${newId}${keepsMode ? ` ${oldMode}` : ''}`);
  if (body.startsWith('@@')) {
    const named = (path: RawPath | undefined, name: string): string =>
      path === undefined ? '/dev/null' : name + (name.includes(' ') ? '\t' : '');
    header.push(`--- ${named(from, a)}`, `+++ ${named(to, b)}`);
  }
  return `${header.join('\n')}\n${body}`;
}

/** Moves every path in the patch under the folder `prefix`. */
export function prefixPatchPaths(patch: string, prefix: RawPath): string {
  const below = (path: RawPath | undefined): RawPath | undefined => path && `${prefix}/${path}`;
  return parsePatch(patch)
    .map((section) => formatPatchSection({ ...section, from: below(section.from), to: below(section.to) }))
    .join('');
}

function unquote(name: string): RawPath {
  if (!name.startsWith('"')) return name;
  return name.slice(1, -1).replaceAll(/\\([0-7]{3}|.)/g, (_, escape: string) => {
    if (escape.length === 3) return String.fromCharCode(Number.parseInt(escape, 8));
    return ESCAPES.includes(escape) ? String.fromCharCode(7 + ESCAPES.indexOf(escape)) : escape;
  });
}

function quote(path: RawPath): string {
  const escaped = path.replaceAll(/[^ -~]|["\\]/g, (byte) => {
    const code = byte.charCodeAt(0);
    return `\\${'"\\'.includes(byte) ? byte : (ESCAPES[code - 7] ?? code.toString(8).padStart(3, '0'))}`;
  });
  return escaped === path ? path : `"${escaped}"`;
}

/** A line of a file. It is the same object in every version, and its text is known only after a hunk has shown it. */
export interface TrackedLine {
  /** Includes the line feed, if there is one. */
  text?: string;
}

type Lines = TrackedLine[];

/** Replaces the lines from `start` up to `end` with `lines`. */
type LineEdit = { start: number; end: number; lines: Lines };

const CONTEXT_LINES = 3;
/** Diff time is quadratic in the number of edits. A larger change is treated as a rewrite. */
const MAX_DIFF_EDITS = 500;
const NO_NEWLINE = '\n\\ No newline at end of file\n';

const parseHunks = (body: string): { start: number; length: number; rows: string }[] =>
  body.split(/(?<=\n)(?=@@ )/).flatMap((hunk) => {
    const [header = '', first, count = '1'] = /^@@ -(\d+)(?:,(\d+))? [^\n]*\n/.exec(hunk) ?? [];
    const length = Number(count);
    return header ? { start: Number(first) - Math.min(length, 1), length, rows: hunk.slice(header.length) } : [];
  });

/** Returns the minimum number of lines that a file must have for these hunks to apply. */
export function countRequiredLines(body: string): number {
  const { start = 0, length = 0 } = parseHunks(body).at(-1) ?? {};
  return start + length;
}

/** Returns undefined if the hunks don't match the lines. */
export function applyHunks(lines: readonly TrackedLine[], body: string): TrackedLine[] | undefined {
  const edits: LineEdit[] = [];
  for (const { start, length, rows } of parseHunks(body)) {
    const edit: LineEdit = { start, end: start + length, lines: [] };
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

function withEdits(lines: readonly TrackedLine[], edits: readonly LineEdit[]): TrackedLine[] {
  const parts = edits.flatMap((edit, at) => [lines.slice(edits[at - 1]?.end ?? 0, edit.start), edit.lines]);
  return [...parts, lines.slice(edits.at(-1)?.end ?? 0)].flat();
}

function findEdits(before: readonly TrackedLine[], after: readonly TrackedLine[]): LineEdit[] {
  const places = new Map(before.map((line, at) => [line, at]));
  const edits: LineEdit[][] = [];
  let [start, added]: [number, TrackedLine[]] = [0, []];
  for (const line of [...after, undefined]) {
    const end = line ? (places.get(line) ?? -1) : before.length;
    if (line && end < start) added.push(line);
    else {
      if (end > start || added.length > 0) edits.push(minimizeEdit(before, { start, end, lines: added }));
      [start, added] = [end + 1, []];
    }
  }
  return edits.flat();
}

/** Drops lines that one step removed and another restored from the edit. */
function minimizeEdit(before: readonly TrackedLine[], whole: LineEdit): LineEdit[] {
  const comparator = (a: TrackedLine, b: TrackedLine): boolean => a.text === b.text;
  const replaced = before.slice(whole.start, whole.end);
  const changes = diffArrays(replaced, whole.lines, { comparator, maxEditLength: MAX_DIFF_EDITS });
  if (!changes) return [whole];
  const edits: LineEdit[] = [];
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

/** A three-way merge. Returns undefined for a conflict. With `isStrict`, adjacent changes conflict too, as in git. */
export function mergeLines(base: Lines, ours: Lines, theirs: Lines, isStrict: boolean): Lines | undefined {
  const all = [...findEdits(base, ours), ...findEdits(base, theirs)];
  const joinText = ({ lines }: LineEdit): string => lines.map(({ text }) => text).join('');
  const edits: LineEdit[] = [];
  for (const edit of all.sort((a, b) => a.start - b.start || a.end - b.end)) {
    const last = edits.at(-1);
    const isSamePlace = last?.start === edit.start && last.end === edit.end;
    if (isSamePlace && joinText(last) === joinText(edit)) continue;
    if (last && (isSamePlace || edit.start < last.end + Number(isStrict))) return undefined;
    edits.push(edit);
  }
  return withEdits(base, edits);
}

/** The context lines are always known, because the hunk that made the change had as many. */
export function formatHunks(before: readonly TrackedLine[], after: readonly TrackedLine[]): string {
  const groups: LineEdit[][] = [];
  for (const edit of findEdits(before, after)) {
    const group = groups.at(-1);
    if (group && edit.start - (group.at(-1)?.end ?? 0) <= 2 * CONTEXT_LINES) group.push(edit);
    else groups.push([edit]);
  }
  const formatRows = (sign: string, lines: readonly TrackedLine[]): string =>
    lines.map(({ text = '' }) => sign + text + (text.endsWith('\n') ? '' : NO_NEWLINE)).join('');
  const formatRange = (start: number, length: number): string =>
    length === 1 ? `${start + 1}` : `${start + Math.min(length, 1)},${length}`;
  let shift = 0;
  const hunks = groups.map((edits) => {
    const start = Math.max(0, (edits[0]?.start ?? 0) - CONTEXT_LINES);
    const last = edits.at(-1)?.end ?? 0;
    const end = Math.min(before.length, last + CONTEXT_LINES);
    const rows = edits.map(
      (edit, at) =>
        formatRows(' ', before.slice(edits[at - 1]?.end ?? start, edit.start)) +
        formatRows('-', before.slice(edit.start, edit.end)) +
        formatRows('+', edit.lines),
    );
    const growth = sumBy(edits, (edit) => edit.lines.length - (edit.end - edit.start));
    const header = `@@ -${formatRange(start, end - start)} +${formatRange(start + shift, end - start + growth)} @@\n`;
    shift += growth;
    return header + rows.join('') + formatRows(' ', before.slice(last, end));
  });
  return hunks.join('');
}
