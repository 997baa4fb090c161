import { createReadStream, lstatSync, readlinkSync, statSync, type Dirent } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { createContext, Script } from 'node:vm';
import picomatch from 'picomatch';
import { formatBytes, MiB } from '../../core/limits.ts';
import { getErrorCode } from '../../core/parse/diagnostics.ts';
import { compareText } from '../../core/text.ts';
import { decodeFile, detectEncoding, hasNul, PLAIN_UTF8, type FileEncoding } from './encoding.ts';
import { notFoundError, resolveSandboxPath, type ResolvedPath } from './paths.ts';
import { RUNNER_CHUNK_BYTES, type ReadOperation } from './protocol.ts';

/** A larger file can't be edited, and is read as UTF-8 without detecting its encoding. */
export const MAX_WHOLE_FILE_BYTES = 32 * MiB;

/** A `note` goes to standard error. */
export type FileOutput = Buffer | string | { note: string };

/** A file found by a walk. `problem` is set for a folder that could not be read. */
type WalkEntry = ResolvedPath & { isLink?: boolean; problem?: string };

const SKIPPED_FOLDERS = new Set(['.git', 'node_modules']);
const MAX_SEARCH_BYTES = 16 * MiB;
const PATTERN_TIMEOUT_MS = 2000;
/** A match past this column is shown with its column number, because the worker shows only the start of a line. */
const NEAR_COLUMNS = 200;

/** Yields the whole result. The worker keeps the page that it needs, and then stops the operation. */
export async function* readPath({ roots, path, glob, search }: ReadOperation): AsyncGenerator<FileOutput> {
  const target = resolveSandboxPath(roots, path, 'read');
  const found = statSync(target.real, { throwIfNoEntry: false });
  if (!found) throw notFoundError(target);
  if (!found.isFile() && !found.isDirectory()) throw new Error(`${target.shown} is neither a file nor a folder.`);
  if (search !== undefined) yield* searchFiles(found.isFile() ? [target] : walkFiles(target, glob), search);
  else if (found.isFile()) yield* readContent(target, found.size);
  else if (glob === undefined)
    yield (await listEntries(target.real)).map((entry) => formatEntry(target, entry)).join('');
  else for await (const file of walkFiles(target, glob)) yield file.problem ?? formatLine(file);
}

async function* readContent({ real, shown }: ResolvedPath, size: number): AsyncGenerator<FileOutput> {
  const binaryMessage = `${shown} is binary, or UTF-16 without a byte-order mark, and can't be shown. It has ${formatBytes(size)}.`;
  if (size > MAX_WHOLE_FILE_BYTES) {
    let isFirst = true;
    yield { note: `It has ${formatBytes(size)}, and is read as UTF-8. Any other byte is shown as \ufffd.` };
    for await (const chunk of createReadStream(real) as AsyncIterable<Buffer>) {
      if (isFirst && hasNul(chunk)) throw new Error(binaryMessage);
      isFirst = false;
      yield chunk;
    }
    return;
  }
  const bytes = await readFile(real);
  const encoding = detectEncoding(bytes);
  if (!encoding) throw new Error(binaryMessage);
  const text = decodeFile(bytes, encoding);
  yield { note: describeEncoding(encoding, text) };
  const utf8 = Buffer.from(text);
  for (let at = 0; at < utf8.length; at += RUNNER_CHUNK_BYTES) yield utf8.subarray(at, at + RUNNER_CHUNK_BYTES);
}

function describeEncoding({ name }: FileEncoding, text: string): string {
  if (!text.isWellFormed())
    return 'Some of its bytes are no text, and are shown as \ufffd. To keep them, edit it with replace.';
  if (name === 'Latin-1')
    return 'It is not UTF-8, and is shown as Latin-1. If it is in another encoding, the letters outside ASCII are wrong: leave those as they are.';
  return name === 'UTF-8' ? '' : `It is in ${name}, which edit keeps.`;
}

async function listEntries(folder: string): Promise<Dirent[]> {
  return (await readdir(folder, { withFileTypes: true })).sort((a, b) => compareText(a.name, b.name));
}

function formatEntry(folder: ResolvedPath, entry: Dirent): string {
  const shown = `${entry.name}${entry.isDirectory() ? '/' : ''}`;
  return formatLine({ real: join(folder.real, entry.name), shown, isLink: entry.isSymbolicLink() });
}

function formatLine({ real, shown, isLink }: WalkEntry): string {
  if (hasForeignName(real)) return `${quoteName(shown)} [Its name is not UTF-8, so read and edit can't open it.]\n`;
  return `${quoteName(shown)}${isLink ? ` -> ${quoteName(readlinkSync(real))}` : ''}\n`;
}

const hasForeignName = (real: string): boolean =>
  real.includes('\ufffd') && !lstatSync(real, { throwIfNoEntry: false });

/** Quotes a name with a control character, such as a line break, which would read as two names. */
const quoteName = (path: string): string => (/\p{Cc}/u.test(path) ? JSON.stringify(path) : path);

function formatUnreadable({ real, shown }: ResolvedPath, error: unknown): string {
  return `[${quoteName(shown)} can't be read: ${hasForeignName(real) ? 'its name is not UTF-8' : String(getErrorCode(error))}.]\n`;
}

/** Symlinks are not followed. A glob without a slash matches names at any depth. */
async function* walkFiles(top: ResolvedPath, glob = '**'): AsyncGenerator<WalkEntry> {
  const matches = picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
  async function* walk(folder: ResolvedPath): AsyncGenerator<WalkEntry> {
    let entries: Dirent[] = [];
    try {
      entries = await listEntries(folder.real);
    } catch (error) {
      yield { ...folder, problem: formatUnreadable(folder, error) };
    }
    for (const entry of entries) {
      const real = join(folder.real, entry.name);
      const inTop = relative(top.real, real);
      const shown = join(top.shown, inTop);
      if (entry.isDirectory() && !SKIPPED_FOLDERS.has(entry.name)) yield* walk({ real, shown });
      else if ((entry.isFile() || entry.isSymbolicLink()) && (matches(inTop) || matches(shown)))
        yield { real, shown, isLink: entry.isSymbolicLink() };
    }
  }
  yield* walk(top);
}

async function* searchFiles(files: AsyncIterable<WalkEntry> | WalkEntry[], search: string): AsyncGenerator<string> {
  const columnsIn = createMatcher(search);
  for await (const file of files) {
    if (file.isLink) continue;
    const bytes = file.problem ?? (await readForSearch(file));
    if (typeof bytes === 'string') {
      yield bytes;
      continue;
    }
    const shown = quoteName(file.shown);
    const encoding = detectEncoding(bytes);
    const lines = decodeFile(bytes, encoding ?? PLAIN_UTF8).split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    const hits = columnsIn(lines).flatMap((column, at) =>
      column < 0 ? [] : `${shown}:${at + 1}:${column > NEAR_COLUMNS ? `${column + 1}:` : ''} ${lines[at]}\n`,
    );
    yield encoding || hits.length === 0 ? hits.join('') : `[${shown} matches, and is binary.]\n`;
  }
}

/** Returns the file's bytes, or a line that says why it is not searched. */
async function readForSearch(file: ResolvedPath): Promise<Buffer | string> {
  try {
    const { size } = await stat(file.real);
    if (size <= MAX_SEARCH_BYTES) return await readFile(file.real);
    return `[${quoteName(file.shown)} has ${formatBytes(size)}, and is too large to search.]\n`;
  } catch (error) {
    return formatUnreadable(file, error);
  }
}

/** A regular expression can run for ever, and only a `vm` script's timeout can interrupt one. */
function createMatcher(search: string): (lines: string[]) => number[] {
  const caseless = search.startsWith('(?i)');
  const context = createContext({ pattern: new RegExp(search.slice(caseless ? 4 : 0), caseless ? 'i' : '') });
  const script = new Script('((pattern) => lines.map((line) => line.search(pattern)))(pattern)');
  return (lines) => {
    try {
      return script.runInContext(Object.assign(context, { lines }), { timeout: PATTERN_TIMEOUT_MS }) as number[];
    } catch (error) {
      // The error belongs to the script's realm, so it is not an instance of this realm's `Error`.
      if ((error as { code?: unknown }).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      throw new Error('The pattern takes too long to match. Write it without a repetition inside a repetition.');
    }
  };
}
