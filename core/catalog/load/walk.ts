import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import type { Dirent, Stats } from 'node:fs';
import { basename, isAbsolute, relative, resolve, sep } from 'node:path';
import { codeOf, errorAt, InputError, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { byText } from '../catalog.ts';
import { inFolder } from './file-tree.ts';
import type { FileTree, TreeFile } from './file-tree.ts';

const IGNORED = new Set(['.git', 'node_modules', '.venv', '__pycache__', '.DS_Store', '__MACOSX']);

/** Links to folders of links multiply, so what is reached through links is counted. */
const MAX_LINKED_NAMES = 100_000;

interface Walk {
  label: string;
  root: string;
  files: [string, TreeFile][];
  problems: Problem[];
  linkedNames: number;
}

interface Spot {
  path: string;
  real: string;
  /** The real folders on the way here. */
  trail: readonly string[];
  linked: boolean;
}

/** Lists a folder, and reads nothing yet. Links are followed as long as they stay inside it. */
export function walkFolder(dir: string): FileTree {
  const root = openFolder(dir);
  const walk: Walk = { label: dir, root, files: [], problems: [], linkedNames: 0 };
  visitFolder(walk, { path: '', real: root, trail: [], linked: false });
  return {
    label: dir,
    name: basename(resolve(dir)),
    layout: 'catalog',
    files: new Map(walk.files.sort(([a], [b]) => byText(a, b))),
    problems: walk.problems.sort((a, b) => byText(a.path, b.path)),
    locate: (path) => path,
    exists: (path) => existsSync(resolve(root, path)),
  };
}

function openFolder(dir: string): string {
  if (!existsSync(dir)) throw InputError.at(dir, 'there is no such folder. Name a folder of skills, or a catalog.');
  if (!statSync(dir).isDirectory()) throw InputError.at(dir, 'is a file. Name the folder that holds it.');
  reaching(dir, () => readdirSync(dir));
  return realpathSync(dir);
}

/** A system error's own message holds the absolute path, which must not get into a pack. */
function reaching<T>(path: string, act: () => T): T {
  try {
    return act();
  } catch (error) {
    throw InputError.at(path, `can't be read (${String(codeOf(error))}). Check its permissions.`);
  }
}

function visitFolder(walk: Walk, folder: Spot): void {
  const trail = [...folder.trail, folder.real];
  for (const entry of list(walk, folder)) {
    // A ConfigMap volume keeps its content in `..data` and `..DATE`, and links each key to it.
    if (IGNORED.has(entry.name) || entry.name.startsWith('..')) continue;
    if (folder.linked && ++walk.linkedNames > MAX_LINKED_NAMES) {
      throw InputError.at(walk.label, `its symbolic links lead to more than 100,000 names. Remove links to folders.`);
    }
    const path = inFolder(folder.path, entry.name);
    const spot = { path, real: folder.real + sep + entry.name, trail, linked: folder.linked };
    if (entry.isSymbolicLink()) followLink(walk, spot);
    else visit(walk, spot, entry);
  }
}

function list(walk: Walk, { path, real }: Spot): Dirent[] {
  try {
    return readdirSync(real, { withFileTypes: true });
  } catch (error) {
    walk.problems.push(errorAt({ path }, `this folder can't be read (${String(codeOf(error))}), so it is left out.`));
    return [];
  }
}

function visit(walk: Walk, spot: Spot, kind: Dirent | Stats): void {
  if (kind.isDirectory()) visitFolder(walk, spot);
  else if (kind.isFile()) walk.files.push([spot.path, diskFile(spot)]);
  else walk.problems.push(warningAt({ path: spot.path }, 'is neither a file nor a folder, so it is left out.'));
}

function followLink(walk: Walk, link: Spot): void {
  const place = { path: link.path };
  if (!existsSync(link.real)) {
    walk.problems.push(errorAt(place, 'is a symbolic link that leads nowhere. Mend it, or remove it.'));
    return;
  }
  const real = realpathSync(link.real);
  const fromRoot = relative(walk.root, real);
  if (fromRoot.split(sep).some((name) => name === '..' || name === '.git') || isAbsolute(fromRoot)) {
    const mend = 'Copy its target here, or give a folder that holds both as the catalog.';
    walk.problems.push(errorAt(place, `is a symbolic link to outside the catalog, so it is left out. ${mend}`));
  } else if (link.trail.includes(real)) {
    walk.problems.push(warningAt(place, 'is a symbolic link to a folder that holds it, so it is not followed.'));
  } else {
    visit(walk, { ...link, real, linked: true }, statSync(real));
  }
}

function diskFile({ path, real, linked }: Spot): TreeFile {
  return {
    real,
    linked,
    stat() {
      const { size, mode } = reaching(path, () => statSync(real));
      return { bytes: size, executable: (mode & 0o100) !== 0 };
    },
    read: () => reaching(path, () => readFileSync(real)),
  };
}
