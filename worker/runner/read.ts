import { createReadStream, readdirSync, readlinkSync, statSync, type Dirent } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { createContext, Script } from 'node:vm';
import picomatch from 'picomatch';
import { byText } from '../../core/catalog/catalog.ts';
import { didYouMean } from '../../core/input/problem.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { locate, type Located } from './paths.ts';
import type { ReadOperation } from './protocol.ts';

const NOT_ENTERED = new Set(['.git', 'node_modules']);
const SEARCHED_BYTES = 16 * MiB;
const PATTERN_MS = 2000;
/** Past this column a match is given with its column, as the worker shows only a line's start. */
const NEAR_COLUMNS = 200;

/** Gives all that there is. The worker takes the page that it wants, and then stops this. */
export async function* read({ roots, path, glob, search }: ReadOperation): AsyncGenerator<Buffer | string> {
  const place = locate(roots, path, 'read');
  const found = statSync(place.real, { throwIfNoEntry: false });
  if (!found) throw missing(place);
  if (!found.isFile() && !found.isDirectory()) throw new Error(`${place.shown} is neither a file nor a folder.`);
  if (search !== undefined) yield* matchingLines(found.isFile() ? [place] : filesIn(place, glob), search);
  else if (found.isFile()) yield* content(place, found.size);
  else if (glob === undefined) yield (await entriesOf(place.real)).map((entry) => describe(place, entry)).join('');
  else for await (const { shown } of filesIn(place, glob)) yield `${shown}\n`;
}

export function missing({ real, shown }: Located): Error {
  const beside = statSync(dirname(real), { throwIfNoEntry: false }) ? readdirSync(dirname(real)) : [];
  return new Error(`There is no ${shown}.${didYouMean(basename(real), beside)}`);
}

async function* content({ real, shown }: Located, size: number): AsyncGenerator<Buffer> {
  let isFirst = true;
  for await (const chunk of createReadStream(real) as AsyncIterable<Buffer>) {
    if (isFirst && chunk.includes(0)) {
      throw new Error(`${shown} is binary or in UTF-16, and can't be shown. It has ${formatBytes(size)}.`);
    }
    isFirst = false;
    yield chunk;
  }
}

async function entriesOf(folder: string): Promise<Dirent[]> {
  return (await readdir(folder, { withFileTypes: true })).sort((a, b) => byText(a.name, b.name));
}

function describe(folder: Located, entry: Dirent): string {
  if (entry.isSymbolicLink()) return `${entry.name} -> ${readlinkSync(join(folder.real, entry.name))}\n`;
  return `${entry.name}${entry.isDirectory() ? '/' : ''}\n`;
}

/** No link is followed. A glob without a slash matches names at any depth. */
async function* filesIn(top: Located, glob = '**'): AsyncGenerator<Located> {
  const matches = picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
  async function* walk(folder: string): AsyncGenerator<Located> {
    for (const entry of await entriesOf(folder)) {
      const real = join(folder, entry.name);
      const inTop = relative(top.real, real);
      const shown = join(top.shown, inTop);
      if (entry.isDirectory() && !NOT_ENTERED.has(entry.name)) yield* walk(real);
      else if (entry.isFile() && (matches(inTop) || matches(shown))) yield { real, shown };
    }
  }
  yield* walk(top.real);
}

async function* matchingLines(files: AsyncIterable<Located> | Located[], search: string): AsyncGenerator<string> {
  const columnsIn = matcher(search);
  for await (const { real, shown } of files) {
    const { size } = await stat(real);
    if (size > SEARCHED_BYTES) {
      yield `[${shown} has ${formatBytes(size)}, and is too large to search.]\n`;
      continue;
    }
    const bytes = await readFile(real);
    const lines = bytes.includes(0) ? [] : bytes.toString().split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    const hits = columnsIn(lines).flatMap((column, at) =>
      column < 0 ? [] : `${shown}:${at + 1}:${column > NEAR_COLUMNS ? `${column + 1}:` : ''} ${lines[at]}\n`,
    );
    yield hits.join('');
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
