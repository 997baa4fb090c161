import { lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { count } from '../../core/input/text.ts';
import { formatBytes } from '../../core/limits.ts';
import { decode, detectEncoding, encode, unencodable, UTF8, type Encoding } from './encoding.ts';
import { usualLineEnd, withFinalLineEndOf, withLineEndsOf, withLineFeeds } from './line-ends.ts';
import { locate, type Located } from './paths.ts';
import type { Change, EditOperation } from './protocol.ts';
import { missing, WHOLE_FILE_BYTES } from './read.ts';

export interface Edited {
  said: string;
  /** The file that was written, with every link followed. */
  written?: string;
}

/** Makes the change and says what it did. A file that exists keeps its mode, encoding and line ends, and a link stays one. */
export function edit({ roots, path, change }: EditOperation): Edited {
  const place = locate(roots, path, change.action === 'delete' ? 'unlink' : 'write');
  const found = lstatSync(place.real, { throwIfNoEntry: false });
  if (!found && change.action !== 'create') throw missing(place);
  if (change.action === 'delete') return { said: remove(place, found?.isDirectory() === true) };
  if ((found && !found.isFile()) || path.endsWith('/')) throw new Error(`${path} is not a file.`);
  if (found && found.size > WHOLE_FILE_BYTES) {
    const most = `the most to edit is ${formatBytes(WHOLE_FILE_BYTES)}`;
    throw new Error(`${place.shown} has ${formatBytes(found.size)}; ${most}. To write it anew, delete it first.`);
  }
  if (
    ![path, ...(change.action === 'create' ? [change.content] : [change.old, change.new])].every((text) =>
      text.isWellFormed(),
    )
  ) {
    throw new Error('The text holds half of a surrogate pair, which is no character. Nothing was changed.');
  }
  const said =
    change.action === 'replace'
      ? replace(place, change)
      : found
        ? overwrite(place, change.content)
        : create(place, change.content);
  return { said, written: place.shown };
}

function remove({ real, shown }: Located, isFolder: boolean): string {
  if (shown === '.') throw new Error("The workspace itself can't be deleted.");
  if (isFolder && readdirSync(real).length > 0) throw new Error(`${shown} is a folder with files. Delete those first.`);
  (isFolder ? rmdirSync : rmSync)(real);
  return `Deleted ${shown}.`;
}

const TO_CONVERT = 'To change that, delete the file and create it again.';

function create({ real, shown }: Located, content: string): string {
  mkdirSync(dirname(real), { recursive: true });
  writeFileSync(real, content);
  return `Created ${shown} (${formatBytes(Buffer.byteLength(content))}).`;
}

function overwrite(place: Located, given: string): string {
  const bytes = readFileSync(place.real);
  const found = detectEncoding(bytes);
  const [encoding, old] = found ? [found, decode(bytes, found)] : [UTF8, ''];
  const content = encoding.hasBom ? given.replace(/^\ufeff/, '') : given;
  if (!old.isWellFormed() && content.includes('\ufffd')) {
    throw new Error(
      `${place.shown} has bytes that read shows as \ufffd, and writing that would lose them. Nothing was changed. Use replace on the text around them.`,
    );
  }
  const usual = usualLineEnd(old);
  const ended = withLineEndsOf(old, content, usual);
  const text = withFinalLineEndOf(old, ended, usual);
  const size = formatBytes(write(place, text, encoding));
  const kept = [
    encoding.name.endsWith('UTF-8') ? [] : `its encoding (${encoding.name})`,
    encoding.hasBom ? 'its byte-order mark' : [],
    ended === content ? [] : 'its line ends',
    text === ended ? [] : `its last line ${text.length > ended.length ? 'with' : 'without'} a line break`,
  ].flat();
  const form = kept.length > 0 ? ` It keeps ${kept.join(', ')}. ${TO_CONVERT}` : '';
  return `Overwrote ${place.shown} (${size}).${found ? form : ' It was binary, and is now UTF-8 text.'}`;
}

function write({ real, shown }: Located, text: string, encoding: Encoding): number {
  const letter = unencodable(text, encoding);
  if (letter) {
    throw new Error(
      `${shown} is in ${encoding.name}, which has no "${letter}", so nothing was changed. Use an escape or another character, or delete the file and create it again as UTF-8.`,
    );
  }
  const bytes = encode(text, encoding);
  writeFileSync(real, bytes);
  return bytes.length;
}

function replace(place: Located, change: Extract<Change, { action: 'replace' }>): string {
  const { real, shown } = place;
  const bytes = readFileSync(real);
  const encoding = detectEncoding(bytes);
  if (!encoding) throw new Error(`${shown} is binary, or UTF-16 without a byte-order mark, so nothing was changed.`);
  const text = decode(bytes, encoding);
  const usual = usualLineEnd(text);
  const flat = (part: string): string => withLineFeeds(part, usual);
  // A change that is about the line ends themselves is made as it is written.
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
    const mend = 'Add the lines around the one that you mean, or set "all" to true.';
    throw new Error(`The old text is in ${shown} ${Math.max(2, times)} times, so nothing was changed. ${mend}`);
  }
  const take = cursorIn(text);
  const changed = isAboutEnds
    ? pieces.join(change.new)
    : pieces.map((piece, at) => (at === 0 ? '' : withLineEndsOf(take(old), change.new, usual)) + take(piece)).join('');
  write(place, changed, encoding);
  return `Replaced ${count(times, 'occurrence')} in ${shown}, from line ${pieces[0]?.split('\n').length}.`;
}

/** Given the parts of a text in order, with line feeds alone, it gives each with the text's own line ends. */
function cursorIn(text: string): (part: string) => string {
  let at = 0;
  return ({ length }) => {
    const start = at;
    for (let left = length; left > 0; left--) at += text.startsWith('\r\n', at) ? 2 : 1;
    return text.slice(start, at);
  };
}
