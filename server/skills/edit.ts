// Edits a folder of skills. Everything is synchronous, so no other request can run between the check and the write.
import { lstatSync, mkdirSync, readdirSync, realpathSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { findSkill, type Catalog } from '../../core/catalog/catalog.ts';
import { unwrapInputError } from '../../core/catalog/errors.ts';
import { isInFolder, listAncestorFolders, parentFolder } from '../../core/catalog/file-tree.ts';
import { ContentStore } from '../../core/catalog/load/content-store.ts';
import { DependencyFinder } from '../../core/catalog/load/dependencies.ts';
import { findDefinitions, loadCatalogTree } from '../../core/catalog/load/load.ts';
import { createPluginFinder } from '../../core/catalog/load/plugins.ts';
import { inferSkillName, isSkillMd } from '../../core/catalog/load/skill-md.ts';
import { sha256Hex } from '../../core/digest.ts';
import { formatDiagnostic, isErrorDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { HttpError } from '../api/request.ts';
import type { DeletionPlan } from '../api/responses.ts';
import { findNotLoaded, listFilesBySkill, readSkillSourceFile, withWrittenFile } from './files.ts';
import type { EditableLayer } from './source.ts';

const NEW_NAME = /^[a-z0-9-]{1,64}$/;
/** An override must keep the id that it replaces, so that id only has to be safe as a folder name. */
const OVERRIDING_NAME = /^\w[\w.-]{0,127}$/;
const SECTIONS = /^(agent_skills|agent_providers|mcp_providers|agent_tools)\//;

export function getNewSkillPath({ tree }: EditableLayer, name: string, overrides: boolean): string {
  if (!(overrides ? OVERRIDING_NAME : NEW_NAME).test(name))
    throw new HttpError(400, `"${name}" is not a valid name. Use 1 to 64 lower-case letters, digits and hyphens.`);
  const isCatalog = [...tree.files.keys()].some((path) => SECTIONS.test(path));
  return `${isCatalog ? 'agent_skills/' : ''}${name}/SKILL.md`;
}

export function createSkillFile(folder: EditableLayer, id: string, path: string, content: string): void {
  const home = dirname(checkNewPath(folder, path));
  if (lstatIfExists(home) && readdirSync(home).length > 0)
    throw new HttpError(409, `${dirname(path)} in ${folder.dir} is taken by other files. Use another name.`);
  checkLoads(folder, { id, path, content }, true);
  writeNew(folder, path, content);
}

interface Edit {
  id: string;
  path: string;
  content: string;
}

/** Recreates a file that was deleted after it was read. It never overwrites a file. */
export function restoreSkillFile(folder: EditableLayer, edit: Edit): void {
  const { id, path, content } = edit;
  if (lstatIfExists(checkNewPath(folder, path)))
    throw new HttpError(409, `${path} exists again, so it was left as it is.`);
  const isLoaded = folder.catalog.skills.has(id);
  const problems = checkLoads(folder, edit, isLoaded);
  if (isLoaded && problems[0])
    throw new HttpError(422, `Nothing was written: ${formatDiagnostic(problems[0])}`, problems);
  writeNew(folder, path, content);
}

export function updateSkillFile(folder: EditableLayer, edit: Edit, version: string | undefined): void {
  const { id, path, content } = edit;
  if (version === undefined)
    throw new HttpError(428, `The skill "${id}" exists. To change it, send the version that GET gave.`);
  // The folder walk follows no link out of the folder, so the real path is inside it.
  const file = folder.tree.files.get(path);
  if (!file) throw new HttpError(409, `${path} has been deleted or moved since it was read.`);
  checkFileVersion(path, sha256Hex(file.read()), version);
  checkLoads(folder, edit, folder.catalog.skills.has(id));
  writeFileAtomic.sync(file.real, content);
}

/** Returns the absolute path for a new file. Throws if a parent folder is a link or a file. */
function checkNewPath({ dir }: EditableLayer, path: string): string {
  const root = realpathSync(dir);
  for (const above of listAncestorFolders(path).toReversed()) {
    if (lstatIfExists(join(root, above))?.isDirectory() === false)
      throw new HttpError(409, `${above} in ${dir} is a symbolic link or a file. Move it, or use another name.`);
  }
  return join(root, path);
}

function writeNew({ dir }: EditableLayer, path: string, content: string): void {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileAtomic.sync(join(dir, path), content);
}

const lstatIfExists = (path: string): ReturnType<typeof lstatSync> => lstatSync(path, { throwIfNoEntry: false });

function checkFileVersion(path: string, present: string, given: string): void {
  if (given !== present) throw new HttpError(409, `${path} has changed since it was read, so it was left as it is.`);
}

/** Throws if a write breaks another entry or, with `mustLoad`, the skill itself. Returns the errors that it adds. */
function checkLoads({ catalog, tree }: EditableLayer, { id, path, content }: Edit, mustLoad: boolean): Diagnostic[] {
  const after = loadCatalogTree(withWrittenFile(tree, path, content));
  // The skill may have been renamed on disk, which this write undoes.
  const renamed = [...catalog.skills.values()].find(({ source, format }) => format === 'SKILL.md' && source === path);
  const own = mustLoad && !after.skills.has(id) ? [id] : [];
  const lost = [...own, ...findLostEntries(catalog, after, mustLoad ? id : (renamed?.id ?? id))];
  const known = new Set(catalog.problems.map(({ message }) => message));
  const problems = after.problems.filter((problem) => isErrorDiagnostic(problem) && !known.has(problem.message));
  if (lost.length === 0) return problems;
  const why = problems[0]?.message ?? 'Keep the name in the text as it is.';
  throw new HttpError(422, `Nothing was written, as "${lost.join('", "')}" would not load. ${why}`, problems);
}

function findLostEntries(before: Catalog, after: Catalog, except: string): string[] {
  const entries = (['agents', 'mcpServers', 'tools'] as const).flatMap((kind) =>
    [...before[kind].keys()].filter((id) => !after[kind].has(id)),
  );
  return [...[...before.skills.keys()].filter((id) => id !== except && !findSkill(after, id)), ...entries];
}

/** The files to delete, with the version that each must still have. */
type ListedVersions = ReadonlyMap<string, string | undefined>;

/** Deletes the skill's files and any emptied folders. With `listed`, other files are kept, and a changed one aborts. */
export function deleteSkill(folder: EditableLayer, id: string, listed?: ListedVersions): string[] {
  const source = folder.catalog.skills.get(id)?.source ?? '';
  const files = planDeletion(folder, id).files.filter(({ path }) => listed?.has(path) ?? true);
  const paths = files.map(({ path }) => path);
  if (!paths.includes(source)) throw new HttpError(409, `"${id}" has moved to ${source}, so nothing was deleted.`);
  for (const { path, version } of files) checkFileVersion(path, version, listed?.get(path) ?? version);
  const root = realpathSync(folder.dir);
  // Delete the definition first, so that no run loads half a skill.
  for (const path of new Set([source, ...paths])) unlinkSync(join(root, path));
  for (const above of [...new Set(paths.flatMap(listAncestorFolders))].sort((a, b) => b.length - a.length)) {
    if (above !== '' && above !== 'agent_skills' && readdirSync(join(root, above)).length === 0)
      rmdirSync(join(root, above));
  }
  return paths;
}

/** Lists the files that only this skill uses. Throws if deleting the skill would break another entry. */
export function planDeletion(folder: EditableLayer, id: string): DeletionPlan {
  const { dir, tree, catalog } = folder;
  const source = catalog.skills.get(id)?.source ?? '';
  const users = findUsers(folder, id);
  const others = [...catalog.skills.values()].filter((skill) => skill.id !== id);
  const own = (listFilesBySkill(folder, id).get(id) ?? []).map((path) => {
    const file = tree.files.get(path);
    // Removing a link leaves its target, so only a use of the link itself matters.
    const isUnusedLink = file?.linked && !others.some((it) => it.source === path || it.sharedFiles.includes(path));
    return { path, usedBy: isUnusedLink ? [] : [...(users.get(file?.real) ?? [])] };
  });
  const kept = own.filter(({ usedBy }) => usedBy.length > 0);
  const paths = new Set(own.filter(({ usedBy }) => usedBy.length === 0).map(({ path }) => path));
  const after = loadCatalogTree({ ...tree, files: new Map([...tree.files].filter(([path]) => !paths.has(path))) });
  const needing = kept.find(({ path }) => path === source)?.usedBy ?? findLostEntries(catalog, after, id);
  if (needing.length > 0) {
    const fix = 'Remove what refers to it there first, or edit the file by hand.';
    throw new HttpError(409, `"${id}" can't be deleted: ${source} is also needed by ${needing.join(', ')}. ${fix}`);
  }
  const root = realpathSync(dir);
  const linked = [...paths].find((path) => realpathSync(dirname(join(root, path))) !== dirname(join(root, path)));
  if (linked !== undefined) throw new HttpError(409, `${linked} is behind a symbolic link. Remove the link by hand.`);
  const files = [...paths].map((path) => ({ path, version: sha256Hex(tree.files.get(path)?.read() ?? '') }));
  return { files, kept, replacedBy: after.skills.get(id)?.source };
}

/** Finds who else uses each file. Files are keyed by real path, so a use through a symbolic link counts. */
function findUsers(folder: EditableLayer, id: string): Map<string | undefined, Set<string>> {
  const { catalog, tree } = folder;
  const users = new Map<string | undefined, Set<string>>();
  const add = (path: string, user: string): void => {
    const real = tree.files.get(path)?.real;
    users.set(real, (users.get(real) ?? new Set<string>()).add(user));
  };
  const bySkill = listFilesBySkill(folder);
  for (const [other, files] of bySkill) {
    const shared = catalog.skills.get(other)?.sharedFiles ?? [];
    if (other !== id) for (const path of [...files, ...shared]) add(path, other);
  }
  const own = bySkill.get(id) ?? [];
  for (const [source, paths] of findUsesOfUnloaded(folder, new Set(own))) for (const path of paths) add(path, source);
  // A dangling link is a load error, even if it belongs to no skill.
  const owned = new Set([...bySkill.values()].flat());
  for (const [path, { linked }] of tree.files) if (linked && !owned.has(path)) add(path, path);
  // Only the loader resolves `required_files`, so record which paths it checks once this skill is gone.
  const required = new Set<string>();
  const files = new Map([...tree.files].filter(([path]) => path !== catalog.skills.get(id)?.source));
  loadCatalogTree({ ...tree, files, exists: (path) => required.add(path.replace(/\/$/, '')) && tree.exists(path) });
  for (const path of own) {
    if ([...required].some((each) => isInFolder(path, each))) add(path, 'the required_files of another entry');
  }
  return users;
}

/** Finds the files that broken definitions and shadowed duplicates refer to. They will need them once they load. */
function findUsesOfUnloaded(folder: EditableLayer, own: ReadonlySet<string>): Map<string, string[]> {
  const { catalog, tree } = folder;
  const store = new ContentStore(tree);
  const duplicates = findDefinitions(tree, store).parsedSkills.map(({ path }) => path);
  const broken = [...findNotLoaded(folder).values()].map(({ source }) => source);
  const loaded = new Set([...catalog.skills.values()].map(({ source }) => source));
  const unloaded = [...duplicates.filter((path) => !loaded.has(path)), ...broken];
  const sources = unloaded.filter((path) => !own.has(path) && tree.files.get(path)?.linked === false);
  const read = (path: string): Buffer => {
    try {
      return Buffer.from(readSkillSourceFile({ layer: folder, id: '' }, path, sources.includes(path)).content ?? '');
    } catch (error) {
      // The loader already reports an unreadable file.
      unwrapInputError(error);
      return Buffer.alloc(0);
    }
  };
  const paths = [...tree.files.keys()];
  const finder = new DependencyFinder(tree, new Set(paths.filter(isSkillMd).map(parentFolder)), read);
  const findPlugin = createPluginFinder(tree, store);
  const findUses = (source: string): string[] => {
    const home = parentFolder(source);
    if (!isSkillMd(source)) {
      // The YAML may not parse, so try every word in it as a path.
      const words = String(read(source)).match(/[^\s'",:[\]{}]+|(?<=['"])[^'"\n]+(?=['"])/g) ?? [];
      return words.map((word) => posix.join(home, word)).filter((path) => tree.files.has(path));
    }
    const files = paths.filter((path) => isInFolder(path, home) && !own.has(path));
    const id = inferSkillName(tree, source);
    return [...finder.find({ id, folder: home, pluginRoot: findPlugin(home).root, files, shared: [] }).paths];
  };
  return new Map(sources.map((source) => [source, findUses(source)]));
}
