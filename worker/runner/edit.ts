import { lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { diffArrays } from 'diff';
import { formatBytes } from '../../core/limits.ts';
import { formatCount } from '../../core/text.ts';
import { decodeFile, detectEncoding, encodeFile, findUnencodable, PLAIN_UTF8, type FileEncoding } from './encoding.ts';
import { notFoundError, resolveSandboxPath, type ResolvedPath } from './paths.ts';
import type { EditOperation, FileEdit } from './protocol.ts';
import { MAX_WHOLE_FILE_BYTES } from './read.ts';

/** Keeps a file's mode, encoding and line ends, and writes through a symlink. `written` has symlinks resolved. */
export function editFile({ roots, path, change }: EditOperation): { summary: string; written?: string } {
  const target = resolveSandboxPath(roots, path, change.action === 'delete' ? 'unlink' : 'write');
  const found = lstatSync(target.real, { throwIfNoEntry: false });
  if (!found && change.action !== 'create') throw notFoundError(target);
  if (change.action === 'delete') return { summary: remove(target, found?.isDirectory() === true) };
  if ((found && !found.isFile()) || path.endsWith('/')) throw new Error(`${path} is not a file.`);
  if (found && found.size > MAX_WHOLE_FILE_BYTES) {
    const most = `the most to edit is ${formatBytes(MAX_WHOLE_FILE_BYTES)}`;
    throw new Error(`${target.shown} has ${formatBytes(found.size)}; ${most}. To write it anew, delete it first.`);
  }
  const texts = change.action === 'create' ? [change.content] : [change.old, change.new];
  if (![path, ...texts].every((text) => text.isWellFormed())) {
    throw new Error('The text holds half of a surrogate pair, which is no character. Nothing was changed.');
  }
  if (change.action === 'replace') return { summary: replace(target, change), written: target.shown };
  return { summary: found ? overwrite(target, change.content) : create(target, change.content), written: target.shown };
}

function remove({ real, shown }: ResolvedPath, isFolder: boolean): string {
  if (shown === '.') throw new Error("The workspace itself can't be deleted.");
  if (isFolder && readdirSync(real).length > 0) throw new Error(`${shown} is a folder with files. Delete those first.`);
  (isFolder ? rmdirSync : rmSync)(real);
  return `Deleted ${shown}.`;
}

const TO_CONVERT = 'To change that, delete the file and create it again.';

function create({ real, shown }: ResolvedPath, content: string): string {
  mkdirSync(dirname(real), { recursive: true });
  writeFileSync(real, content);
  return `Created ${shown} (${formatBytes(Buffer.byteLength(content))}).`;
}

function overwrite(target: ResolvedPath, given: string): string {
  const bytes = readFileSync(target.real);
  const found = detectEncoding(bytes);
  const [encoding, old] = found ? [found, decodeFile(bytes, found)] : [PLAIN_UTF8, ''];
  const content = encoding.hasBom ? given.replace(/^\ufeff/, '') : given;
  if (!old.isWellFormed() && content.includes('\ufffd')) {
    throw new Error(
      `${target.shown} has bytes that read shows as \ufffd, and writing that would lose them. Nothing was changed. Use replace on the text around them.`,
    );
  }
  const usual = detectLineEnd(old);
  const ended = restoreLineEnds(old, content, usual);
  const text = restoreFinalLineEnd(old, ended, usual);
  const size = formatBytes(write(target, text, encoding));
  const kept = [
    encoding.name.endsWith('UTF-8') ? [] : `its encoding (${encoding.name})`,
    encoding.hasBom ? 'its byte-order mark' : [],
    ended === content ? [] : 'its line ends',
    text === ended ? [] : `its last line ${text.length > ended.length ? 'with' : 'without'} a line break`,
  ].flat();
  const form = kept.length > 0 ? ` It keeps ${kept.join(', ')}. ${TO_CONVERT}` : '';
  return `Overwrote ${target.shown} (${size}).${found ? form : ' It was binary, and is now UTF-8 text.'}`;
}

function write({ real, shown }: ResolvedPath, text: string, encoding: FileEncoding): number {
  const letter = findUnencodable(text, encoding);
  if (letter) {
    throw new Error(
      `${shown} is in ${encoding.name}, which has no "${letter}", so nothing was changed. Use an escape or another character, or delete the file and create it again as UTF-8.`,
    );
  }
  const bytes = encodeFile(text, encoding);
  writeFileSync(real, bytes);
  return bytes.length;
}

function replace(target: ResolvedPath, change: Extract<FileEdit, { action: 'replace' }>): string {
  const { real, shown } = target;
  const bytes = readFileSync(real);
  const encoding = detectEncoding(bytes);
  if (!encoding) throw new Error(`${shown} is binary, or UTF-16 without a byte-order mark, so nothing was changed.`);
  const text = decodeFile(bytes, encoding);
  const usual = detectLineEnd(text);
  const flat = (part: string): string => withLineFeeds(part, usual);
  // An edit of the line ends themselves is applied literally.
  const isAboutEnds =
    change.old.includes('\r') && (flat(change.old) === flat(change.new) || !flat(text).includes(flat(change.old)));
  const [searched, old] = isAboutEnds ? [text, change.old] : [flat(text), flat(change.old)];
  const pieces = searched.split(old);
  const times = pieces.length - 1;
  if (times === 0) {
    const bare = (part: string): string => part.replaceAll(/[ \t\r\n]+/g, '');
    const hint = bare(text).includes(bare(old)) ? 'It is there with other white space.' : 'Read the file again.';
    throw new Error(`The old text is not in ${shown}, so nothing was changed. ${hint} It must match exactly.`);
  }
  if (!change.all && searched.indexOf(old) !== searched.lastIndexOf(old)) {
    const advice = 'Add the lines around the one that you mean, or set "all" to true.';
    throw new Error(`The old text is in ${shown} ${Math.max(2, times)} times, so nothing was changed. ${advice}`);
  }
  const take = createLineEndCursor(text);
  const changed = isAboutEnds
    ? pieces.join(change.new)
    : pieces.map((piece, at) => (at === 0 ? '' : restoreLineEnds(take(old), change.new, usual)) + take(piece)).join('');
  write(target, changed, encoding);
  return `Replaced ${formatCount(times, 'occurrence')} in ${shown}, from line ${pieces[0]?.split('\n').length}.`;
}

/** The returned function maps consecutive parts of the text, given with LF line ends, back to the original. */
function createLineEndCursor(text: string): (part: string) => string {
  let at = 0;
  return ({ length }) => {
    const start = at;
    for (let left = length; left > 0; left--) at += text.startsWith('\r\n', at) ? 2 : 1;
    return text.slice(start, at);
  };
}

// Models write LF line ends, whatever the file uses. The functions below restore the file's own.

/** A diff's time is quadratic in this limit. */
const MAX_EDITS = 2000;

type LineEnd = '\n' | '\r\n' | '\r';

/** Returns the text's most common line end. A lone CR counts only in a text without line feeds. */
function detectLineEnd(text: string): LineEnd {
  const [feeds, pairs] = [text.split('\n').length - 1, text.split('\r\n').length - 1];
  if (feeds === 0) return text.includes('\r') ? '\r' : '\n';
  return pairs * 2 > feeds ? '\r\n' : '\n';
}

/** `dominant` is the line end of the whole file. */
function withLineFeeds(text: string, dominant: LineEnd): string {
  return text.replaceAll(dominant === '\r' ? /\r\n?/g : /\r\n/g, '\n');
}

function splitLines(text: string, dominant: LineEnd): { text: string; end: string }[] {
  const parts = text.split(dominant === '\r' ? /(\r\n?|\n)/ : /(\r?\n)/);
  return parts.flatMap((part, at) => (at % 2 ? [] : { text: part, end: parts[at + 1] ?? '' }));
}

/**
 * Gives `text` the line ends of `old`, which it replaces. An unchanged line keeps its own. Any other gets that of the
 * line that it replaces, or else `dominant`. An explicit CRLF in `text` is kept.
 */
function restoreLineEnds(old: string, text: string, dominant: LineEnd): string {
  if (dominant === '\n' && !old.includes('\r\n')) return text;
  const [before, after] = [splitLines(old, dominant), splitLines(text, dominant)];
  const isMixed = before.some(({ end }) => end !== '' && end !== dominant);
  const getTexts = (lines: typeof before): string[] => lines.map((line) => line.text);
  const places = isMixed ? alignLines(getTexts(before), getTexts(after)) : [];
  const getEnd = (at: number): string => before[places[at] ?? -1]?.end || dominant;
  return after.map((line, at) => line.text + (line.end === '\n' ? getEnd(at) : line.end)).join('');
}

/** For each line of `after`, returns the index of the line of `before` that it equals or replaces. */
function alignLines(before: string[], after: string[]): number[] {
  const changes = diffArrays(before, after, { maxEditLength: MAX_EDITS });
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
    // An inserted line maps to the line before it.
    return Array.from({ length: count }, (_, at) => Math.max(0, first + (added ? Math.min(at, replaced - 1) : at)));
  });
}

/** An unchanged last line keeps its line end, or its lack of one, unless that is the only change. */
function restoreFinalLineEnd(old: string, text: string, dominant: LineEnd): string {
  const [[oldBody, oldEnd], [body]] = [splitFinal(old, dominant), splitFinal(text, dominant)];
  const lastLine = (lines: string): string => lines.slice(lines.lastIndexOf(dominant === '\r' ? '\r' : '\n') + 1);
  const stays = lastLine(body) !== '' && lastLine(body) === lastLine(oldBody);
  return stays && body !== oldBody ? body + oldEnd : text;
}

function splitFinal(text: string, dominant: LineEnd): [body: string, end: string] {
  const end = ['\r\n', '\n', dominant].find((each) => text.endsWith(each)) ?? '';
  return [text.slice(0, text.length - end.length), end];
}
