import { createReadStream, lstatSync, readdirSync, readlinkSync, statSync, type Dirent } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { createContext, Script } from 'node:vm';
import picomatch from 'picomatch';
import { byText } from '../../core/catalog/catalog.ts';
import { codeOf, didYouMean } from '../../core/input/problem.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { decode, detectEncoding, hasNul, UTF8, type Encoding } from './encoding.ts';
import { locate, type Located } from './paths.ts';
import { DATA_BYTES, type ReadOperation } from './protocol.ts';

/** A larger file is neither edited nor decoded. */
export const WHOLE_FILE_BYTES = 32 * MiB;

/** An aside goes to standard error. */
export type Piece = Buffer | string | { aside: string };

/** A file, or else a line about what a walk could not enter. */
type Found = Located & { isLink?: boolean; fault?: string };

const NOT_ENTERED = new Set(['.git', 'node_modules']);
const SEARCHED_BYTES = 16 * MiB;
const PATTERN_MS = 2000;
/** Past this column a match is given with its column, as the worker shows only a line's start. */
const NEAR_COLUMNS = 200;

/** Gives all that there is. The worker takes the page that it wants, and then stops this. */
export async function* read({ roots, path, glob, search }: ReadOperation): AsyncGenerator<Piece> {
  const place = locate(roots, path, 'read');
  const found = statSync(place.real, { throwIfNoEntry: false });
  if (!found) throw missing(place);
  if (!found.isFile() && !found.isDirectory()) throw new Error(`${place.shown} is neither a file nor a folder.`);
  if (search !== undefined) yield* matchingLines(found.isFile() ? [place] : filesIn(place, glob), search);
  else if (found.isFile()) yield* content(place, found.size);
  else if (glob === undefined) yield (await entriesOf(place.real)).map((entry) => describe(place, entry)).join('');
  else for await (const file of filesIn(place, glob)) yield file.fault ?? lineFor(file);
}

export function missing({ real, shown }: Located): Error {
  const beside = statSync(dirname(real), { throwIfNoEntry: false }) ? readdirSync(dirname(real)) : [];
  return new Error(`There is no ${shown}.${didYouMean(basename(real), beside)}`);
}

async function* content({ real, shown }: Located, size: number): AsyncGenerator<Piece> {
  const binary = new Error(
    `${shown} is binary, or UTF-16 without a byte-order mark, and can't be shown. It has ${formatBytes(size)}.`,
  );
  if (size > WHOLE_FILE_BYTES) {
    let isFirst = true;
    yield { aside: `It has ${formatBytes(size)}, and is read as UTF-8. Any other byte is shown as \ufffd.` };
    for await (const chunk of createReadStream(real) as AsyncIterable<Buffer>) {
      if (isFirst && hasNul(chunk)) throw binary;
      isFirst = false;
      yield chunk;
    }
    return;
  }
  const bytes = await readFile(real);
  const encoding = detectEncoding(bytes);
  if (!encoding) throw binary;
  const text = decode(bytes, encoding);
  yield { aside: remarkOn(encoding, text) };
  const utf8 = Buffer.from(text);
  for (let at = 0; at < utf8.length; at += DATA_BYTES) yield utf8.subarray(at, at + DATA_BYTES);
}

function remarkOn({ name }: Encoding, text: string): string {
  if (!text.isWellFormed())
    return 'Some of its bytes are no text, and are shown as \ufffd. To keep them, edit it with replace.';
  if (name === 'Latin-1')
    return 'It is not UTF-8, and is shown as Latin-1. If it is in another encoding, the letters outside ASCII are wrong: leave those as they are.';
  return name === 'UTF-8' ? '' : `It is in ${name}, which edit keeps.`;
}

async function entriesOf(folder: string): Promise<Dirent[]> {
  return (await readdir(folder, { withFileTypes: true })).sort((a, b) => byText(a.name, b.name));
}

function describe(folder: Located, entry: Dirent): string {
  const shown = `${entry.name}${entry.isDirectory() ? '/' : ''}`;
  return lineFor({ real: join(folder.real, entry.name), shown, isLink: entry.isSymbolicLink() });
}

function lineFor({ real, shown, isLink }: Found): string {
  if (hasForeignName(real)) return `${nameOf(shown)} [Its name is not UTF-8, so read and edit can't open it.]\n`;
  return `${nameOf(shown)}${isLink ? ` -> ${nameOf(readlinkSync(real))}` : ''}\n`;
}

const hasForeignName = (real: string): boolean =>
  real.includes('\ufffd') && !lstatSync(real, { throwIfNoEntry: false });

/** A name with a line break would read as two. */
const nameOf = (path: string): string => (/\p{Cc}/u.test(path) ? JSON.stringify(path) : path);

function unreadable({ real, shown }: Located, error: unknown): string {
  return `[${nameOf(shown)} can't be read: ${hasForeignName(real) ? 'its name is not UTF-8' : String(codeOf(error))}.]\n`;
}

/** No link is followed. A glob without a slash matches names at any depth. */
async function* filesIn(top: Located, glob = '**'): AsyncGenerator<Found> {
  const matches = picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
  async function* walk(folder: Located): AsyncGenerator<Found> {
    let entries: Dirent[] = [];
    try {
      entries = await entriesOf(folder.real);
    } catch (error) {
      yield { ...folder, fault: unreadable(folder, error) };
    }
    for (const entry of entries) {
      const real = join(folder.real, entry.name);
      const inTop = relative(top.real, real);
      const shown = join(top.shown, inTop);
      if (entry.isDirectory() && !NOT_ENTERED.has(entry.name)) yield* walk({ real, shown });
      else if ((entry.isFile() || entry.isSymbolicLink()) && (matches(inTop) || matches(shown)))
        yield { real, shown, isLink: entry.isSymbolicLink() };
    }
  }
  yield* walk(top);
}

async function* matchingLines(files: AsyncIterable<Found> | Found[], search: string): AsyncGenerator<string> {
  const columnsIn = matcher(search);
  for await (const file of files) {
    if (file.isLink) continue;
    const bytes = file.fault ?? (await searchable(file));
    if (typeof bytes === 'string') {
      yield bytes;
      continue;
    }
    const shown = nameOf(file.shown);
    const encoding = detectEncoding(bytes);
    const lines = decode(bytes, encoding ?? UTF8).split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    const hits = columnsIn(lines).flatMap((column, at) =>
      column < 0 ? [] : `${shown}:${at + 1}:${column > NEAR_COLUMNS ? `${column + 1}:` : ''} ${lines[at]}\n`,
    );
    yield encoding || hits.length === 0 ? hits.join('') : `[${shown} matches, and is binary.]\n`;
  }
}

/** Its bytes, or else a line that says why it is not searched. */
async function searchable(file: Located): Promise<Buffer | string> {
  try {
    const { size } = await stat(file.real);
    if (size <= SEARCHED_BYTES) return await readFile(file.real);
    return `[${nameOf(file.shown)} has ${formatBytes(size)}, and is too large to search.]\n`;
  } catch (error) {
    return unreadable(file, error);
  }
}

/** A pattern can take for ever, and only a script's time-out interrupts one. */
function matcher(search: string): (lines: string[]) => number[] {
  const caseless = search.startsWith('(?i)');
  const context = createContext({ pattern: new RegExp(search.slice(caseless ? 4 : 0), caseless ? 'i' : '') });
  const script = new Script('((pattern) => lines.map((line) => line.search(pattern)))(pattern)');
  return (lines) => {
    try {
      return script.runInContext(Object.assign(context, { lines }), { timeout: PATTERN_MS }) as number[];
    } catch (error) {
      // It belongs to the script's realm, so it is no `Error` here.
      if ((error as { code?: unknown }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new Error('The pattern takes too long to match. Write it without a repetition inside a repetition.');
    }
  };
}
