import { lstatSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { count } from '../../core/input/text.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { locate, type Located } from './paths.ts';
import type { Change, EditOperation } from './protocol.ts';
import { missing } from './read.ts';

const EDITED_BYTES = 32 * MiB;

/** Makes the change and says what it did. A file that exists keeps its mode. */
export function edit({ roots, path, change }: EditOperation): string {
  const place = locate(roots, path, change.action === 'delete' ? 'unlink' : 'write');
  const found = lstatSync(place.real, { throwIfNoEntry: false });
  if (!found && change.action !== 'create') throw missing(place);
  if (change.action === 'delete') return remove(place, found?.isDirectory() === true);
  if ((found && !found.isFile()) || path.endsWith('/')) throw new Error(`${path} is not a file.`);
  if (change.action === 'replace') {
    if (found && found.size > EDITED_BYTES) {
      throw new Error(
        `${place.shown} has ${formatBytes(found.size)}; the most to edit is ${formatBytes(EDITED_BYTES)}.`,
      );
    }
    return replace(place, change);
  }
  mkdirSync(dirname(place.real), { recursive: true });
  writeFileSync(place.real, change.content);
  return `${found ? 'Overwrote' : 'Created'} ${place.shown} (${formatBytes(Buffer.byteLength(change.content))}).`;
}

function remove({ real, shown }: Located, isFolder: boolean): string {
  if (shown === '.') throw new Error("The workspace itself can't be deleted.");
  if (isFolder && readdirSync(real).length > 0) throw new Error(`${shown} is a folder with files. Delete those first.`);
  (isFolder ? rmdirSync : rmSync)(real);
  return `Deleted ${shown}.`;
}

/** One character a byte, so that the rest of a file stays as it is in whatever encoding. */
const asBytes = (text: string): string => Buffer.from(text).toString('latin1');
const withCrlf = (text: string): string => text.replaceAll(/\r?\n/g, '\r\n');

function replace({ real, shown }: Located, change: Extract<Change, { action: 'replace' }>): string {
  const text = readFileSync(real, 'latin1');
  const given = asBytes(change.old);
  // Models write line feeds alone, whatever the file has.
  const isCrlf = text.includes('\r\n') && (!/(?<!\r)\n/.test(text) || !text.includes(given));
  const spell = (part: string): string => asBytes(isCrlf ? withCrlf(part) : part);
  const old = spell(change.old);
  const pieces = text.split(old);
  const times = pieces.length - 1;
  if (times === 0) {
    const bare = (part: string): string => part.replaceAll(/[ \t\r\n]+/g, '');
    const hint = bare(text).includes(bare(old)) ? 'It is there with other white space.' : 'Read the file again.';
    throw new Error(`The old text is not in ${shown}, so nothing was changed. ${hint} It must match exactly.`);
  }
  if (!change.all && text.indexOf(old) !== text.lastIndexOf(old)) {
    const mend = 'Add the lines around the one that you mean, or set "all" to true.';
    throw new Error(`The old text is in ${shown} ${Math.max(2, times)} times, so nothing was changed. ${mend}`);
  }
  writeFileSync(real, pieces.join(spell(change.new)), 'latin1');
  return `Replaced ${count(times, 'occurrence')} in ${shown}, from line ${pieces[0]?.split('\n').length}.`;
}
