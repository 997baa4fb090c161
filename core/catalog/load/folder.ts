import { existsSync, readdirSync, readFileSync, realpathSync, statSync, type Dirent, type Stats } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { errorAt, getErrorCode, InputError, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { compareText } from '../../text.ts';
import type { Catalog } from '../catalog.ts';
import { joinFolder, type CatalogEntryKind, type FileTree, type TreeFile } from '../file-tree.ts';
import { loadCatalogTree } from './load.ts';

/** Diagnostic paths are relative to the folder. Throws an `InputError` if it is missing or over the size limit. */
export function loadCatalogFolder(dir: string): Catalog {
  return loadCatalogTree(walkFolder(dir));
}

/** Loads a folder, or a single file, of entries of one kind. Diagnostic paths start with `path`. */
export function loadCatalogSection(path: string, layout: CatalogEntryKind): Catalog {
  if (!existsSync(path)) throw InputError.at(path, 'there is no such file or folder.');
  const only = statSync(path).isDirectory() ? undefined : basename(path);
  const dir = only === undefined ? path : dirname(path);
  const tree = walkFolder(dir);
  const catalog = loadCatalogTree({ ...tree, layout, only, problems: only === undefined ? tree.problems : [] });
  return { ...catalog, problems: prefixDiagnosticPaths(dir, catalog.problems) };
}

/** Prefixes each diagnostic's path with the folder, as the user named it. */
export function prefixDiagnosticPaths(dir: string, problems: readonly Diagnostic[]): Diagnostic[] {
  return problems.map((problem) => ({ ...problem, path: join(dir, problem.path) }));
}

const IGNORED = new Set(['.git', 'node_modules', '.venv', '__pycache__', '.DS_Store', '__MACOSX']);

/** Nested links to folders can multiply paths exponentially, so the names reached through links are limited. */
const MAX_LINKED_NAMES = 100_000;

interface WalkState {
  label: string;
  root: string;
  files: [string, TreeFile][];
  problems: Diagnostic[];
  linkedNames: number;
}

interface WalkEntry {
  path: string;
  real: string;
  /** The real paths of the folders above, for detecting link loops. */
  ancestors: readonly string[];
  linked: boolean;
}

/** Lists a folder without reading any file. Symbolic links are followed only if they stay inside it. */
export function walkFolder(dir: string): FileTree {
  if (!existsSync(dir)) throw InputError.at(dir, 'there is no such folder. Name a folder of skills, or a catalog.');
  if (!statSync(dir).isDirectory()) throw InputError.at(dir, 'is a file. Name the folder that holds it.');
  withReadError(dir, () => readdirSync(dir));
  const root = realpathSync(dir);
  const walk: WalkState = { label: dir, root, files: [], problems: [], linkedNames: 0 };
  visitFolder(walk, { path: '', real: root, ancestors: [], linked: false });
  return {
    label: dir,
    name: basename(resolve(dir)),
    layout: 'catalog',
    files: new Map(walk.files.sort(([a], [b]) => compareText(a, b))),
    problems: walk.problems.sort((a, b) => compareText(a.path, b.path)),
    locate: (path) => path,
    exists: (path) => existsSync(resolve(root, path)),
  };
}

/** Replaces a system error, whose message has the absolute path. That path must not end up in a pack. */
function withReadError<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw InputError.at(path, `can't be read (${String(getErrorCode(error))}). Check its permissions.`);
  }
}

function visitFolder(walk: WalkState, folder: WalkEntry): void {
  const ancestors = [...folder.ancestors, folder.real];
  for (const entry of listEntries(walk, folder)) {
    // A ConfigMap volume keeps its content in `..data` and `..DATE`, and links each key to it.
    if (IGNORED.has(entry.name) || entry.name.startsWith('..')) continue;
    if (folder.linked && ++walk.linkedNames > MAX_LINKED_NAMES) {
      throw InputError.at(walk.label, `its symbolic links lead to more than 100,000 names. Remove links to folders.`);
    }
    const path = joinFolder(folder.path, entry.name);
    const child = { path, real: folder.real + sep + entry.name, ancestors, linked: folder.linked };
    if (entry.isSymbolicLink()) followLink(walk, child);
    else visit(walk, child, entry);
  }
}

function listEntries(walk: WalkState, { path, real }: WalkEntry): Dirent[] {
  try {
    return readdirSync(real, { withFileTypes: true });
  } catch (error) {
    const code = String(getErrorCode(error));
    walk.problems.push(errorAt({ path }, `this folder can't be read (${code}), so it is left out.`));
    return [];
  }
}

function visit(walk: WalkState, child: WalkEntry, kind: Dirent | Stats): void {
  if (kind.isDirectory()) visitFolder(walk, child);
  else if (kind.isFile()) walk.files.push([child.path, toTreeFile(child)]);
  else walk.problems.push(warningAt({ path: child.path }, 'is neither a file nor a folder, so it is left out.'));
}

function followLink(walk: WalkState, link: WalkEntry): void {
  const location = { path: link.path };
  if (!existsSync(link.real)) {
    walk.problems.push(errorAt(location, 'is a symbolic link that leads nowhere. Fix it, or remove it.'));
    return;
  }
  const real = realpathSync(link.real);
  const fromRoot = relative(walk.root, real);
  if (fromRoot.split(sep).some((name) => name === '..' || name === '.git') || isAbsolute(fromRoot)) {
    const fix = 'Copy its target here, or give a folder that holds both as the catalog.';
    walk.problems.push(errorAt(location, `is a symbolic link to outside the catalog, so it is left out. ${fix}`));
  } else if (link.ancestors.includes(real)) {
    walk.problems.push(warningAt(location, 'is a symbolic link to a folder that holds it, so it is not followed.'));
  } else {
    visit(walk, { ...link, real, linked: true }, statSync(real));
  }
}

function toTreeFile({ path, real, linked }: WalkEntry): TreeFile {
  return {
    real,
    linked,
    stat() {
      const { size, mode } = withReadError(path, () => statSync(real));
      return { bytes: size, executable: (mode & 0o100) !== 0 };
    },
    read: () => withReadError(path, () => readFileSync(real)),
  };
}
