import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { errorAt, getErrorCode, InputError, warningAt } from '../../parse/diagnostics.ts';
import { compareText } from '../../text.ts';
import { joinFolder } from '../file-tree.ts';
import { loadCatalogTree } from './load.ts';
/**
 * Loads a catalog folder or a library of skills. Its problems' paths are relative to it.
 * Throws an `InputError` where the folder is absent or past the limit.
 */
export function loadCatalogFolder(dir) {
    return loadCatalogTree(walkFolder(dir));
}
/** Loads a folder of entries of one kind, or one file of them. Its problems' paths start as `path` does. */
export function loadCatalogSection(path, layout) {
    if (!existsSync(path))
        throw InputError.at(path, 'there is no such file or folder.');
    const only = statSync(path).isDirectory() ? undefined : basename(path);
    const dir = only === undefined ? path : dirname(path);
    const tree = walkFolder(dir);
    const catalog = loadCatalogTree({ ...tree, layout, only, problems: only === undefined ? tree.problems : [] });
    return { ...catalog, problems: prefixDiagnosticPaths(dir, catalog.problems) };
}
/** A folder's problems, with paths that lead to them from where the folder was named. */
export function prefixDiagnosticPaths(dir, problems) {
    return problems.map((problem) => ({ ...problem, path: join(dir, problem.path) }));
}
const IGNORED = new Set(['.git', 'node_modules', '.venv', '__pycache__', '.DS_Store', '__MACOSX']);
/** Links to folders of links multiply, so what is reached through links is counted. */
const MAX_LINKED_NAMES = 100000;
/** Lists a folder, and reads nothing yet. Links are followed as long as they stay inside it. */
export function walkFolder(dir) {
    const root = openFolder(dir);
    const walk = { label: dir, root, files: [], problems: [], linkedNames: 0 };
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
function openFolder(dir) {
    if (!existsSync(dir))
        throw InputError.at(dir, 'there is no such folder. Name a folder of skills, or a catalog.');
    if (!statSync(dir).isDirectory())
        throw InputError.at(dir, 'is a file. Name the folder that holds it.');
    withReadError(dir, () => readdirSync(dir));
    return realpathSync(dir);
}
/** A system error's own message holds the absolute path, which must not get into a pack. */
function withReadError(path, read) {
    try {
        return read();
    }
    catch (error) {
        throw InputError.at(path, `can't be read (${String(getErrorCode(error))}). Check its permissions.`);
    }
}
function visitFolder(walk, folder) {
    const ancestors = [...folder.ancestors, folder.real];
    for (const entry of list(walk, folder)) {
        // A ConfigMap volume keeps its content in `..data` and `..DATE`, and links each key to it.
        if (IGNORED.has(entry.name) || entry.name.startsWith('..'))
            continue;
        if (folder.linked && ++walk.linkedNames > MAX_LINKED_NAMES) {
            throw InputError.at(walk.label, `its symbolic links lead to more than 100,000 names. Remove links to folders.`);
        }
        const path = joinFolder(folder.path, entry.name);
        const child = { path, real: folder.real + sep + entry.name, trail: ancestors, linked: folder.linked };
        if (entry.isSymbolicLink())
            followLink(walk, child);
        else
            visit(walk, child, entry);
    }
}
function list(walk, { path, real }) {
    try {
        return readdirSync(real, { withFileTypes: true });
    }
    catch (error) {
        walk.problems.push(errorAt({ path }, `this folder can't be read (${String(getErrorCode(error))}), so it is left out.`));
        return [];
    }
}
function visit(walk, child, kind) {
    if (kind.isDirectory())
        visitFolder(walk, child);
    else if (kind.isFile())
        walk.files.push([child.path, toTreeFile(child)]);
    else
        walk.problems.push(warningAt({ path: child.path }, 'is neither a file nor a folder, so it is left out.'));
}
function followLink(walk, link) {
    const place = { path: link.path };
    if (!existsSync(link.real)) {
        walk.problems.push(errorAt(place, 'is a symbolic link that leads nowhere. Mend it, or remove it.'));
        return;
    }
    const real = realpathSync(link.real);
    const fromRoot = relative(walk.root, real);
    if (fromRoot.split(sep).some((name) => name === '..' || name === '.git') || isAbsolute(fromRoot)) {
        const fix = 'Copy its target here, or give a folder that holds both as the catalog.';
        walk.problems.push(errorAt(place, `is a symbolic link to outside the catalog, so it is left out. ${fix}`));
    }
    else if (link.ancestors.includes(real)) {
        walk.problems.push(warningAt(place, 'is a symbolic link to a folder that holds it, so it is not followed.'));
    }
    else {
        visit(walk, { ...link, real, linked: true }, statSync(real));
    }
}
function toTreeFile({ path, real, linked }) {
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
