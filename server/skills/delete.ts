// Deletes a skill. Everything is synchronous, so no other request can run between the check and the removal.
import { readdirSync, realpathSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { unwrapInputError } from '../../core/catalog/errors.ts';
import { isInFolder, listAncestorFolders, parentFolder } from '../../core/catalog/file-tree.ts';
import { ContentStore } from '../../core/catalog/load/content-store.ts';
import { DependencyFinder } from '../../core/catalog/load/dependencies.ts';
import { findDefinitions, loadCatalogTree } from '../../core/catalog/load/load.ts';
import { createPluginFinder } from '../../core/catalog/load/plugins.ts';
import { inferSkillName, isSkillMd } from '../../core/catalog/load/skill-md.ts';
import { sha256Hex } from '../../core/digest.ts';
import { HttpError } from '../api/request.ts';
import type { DeletionPlan } from '../api/responses.ts';
import { checkFileVersion, findLostEntries } from './edit.ts';
import { findNotLoaded, listFilesBySkill, readSkillSourceFile } from './files.ts';
import type { EditableLayer } from './source.ts';

/**
 * Deletes the skill's files, and any folders left empty. With `listed`, an unlisted file is kept, and a file with a
 * different version aborts the whole deletion.
 */
export function deleteSkill(
  folder: EditableLayer,
  id: string,
  listed?: ReadonlyMap<string, string | undefined>,
): string[] {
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
  const own = (listFilesBySkill(folder, id).get(id) ?? []).map((path) => {
    const file = tree.files.get(path);
    // Removing a link leaves its target, so only a use of the link itself matters.
    const isOnlyLink = file?.linked === true && !isUsedByPath(folder, id, path);
    return { path, usedBy: isOnlyLink ? [] : [...(users.get(file?.real) ?? [])] };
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
    if (other !== id)
      for (const path of [...files, ...(catalog.skills.get(other)?.sharedFiles ?? [])]) add(path, other);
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
  const sources = [...duplicates.filter((path) => !loaded.has(path)), ...broken].filter(
    (path) => !own.has(path) && tree.files.get(path)?.linked === false,
  );
  const read = (path: string): Buffer => {
    try {
      return Buffer.from(readSkillSourceFile(folder, '', path, sources.includes(path)).content ?? '');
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
      const words =
        read(source)
          .toString()
          .match(/[^\s'",:[\]{}]+|(?<=['"])[^'"\n]+(?=['"])/g) ?? [];
      return words.map((word) => posix.join(home, word)).filter((path) => tree.files.has(path));
    }
    const files = paths.filter((path) => isInFolder(path, home) && !own.has(path));
    const skill = {
      id: inferSkillName(tree, source),
      folder: home,
      pluginRoot: findPlugin(home).root,
      files,
      shared: [],
    };
    return [...finder.find(skill).paths];
  };
  return new Map(sources.map((source) => [source, findUses(source)]));
}

function isUsedByPath({ catalog }: EditableLayer, id: string, path: string): boolean {
  return [...catalog.skills.values()].some(
    (skill) => skill.id !== id && (skill.source === path || skill.sharedFiles.includes(path)),
  );
}
