// Deleting a skill. It is synchronous, so that nothing in this process comes between the check and the removal.
import { readdirSync, realpathSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { foldersAbove, isWithin } from '../../../core/catalog/load/file-tree.ts';
import { loadTree } from '../../../core/catalog/load/load.ts';
import { digestOf } from '../../../core/digest.ts';
import { Refusal } from '../refusal.ts';
import { checkVersion, lostOf } from './edit.ts';
import { filesBySkill } from './files.ts';
import type { Folder } from './layer.ts';
import type { DeletionPlan } from './types.ts';

/** Who else uses each file, by its real path, so that a use through a symbolic link counts. */
function findUsers(folder: Folder, id: string): Map<string | undefined, Set<string>> {
  const { catalog, tree } = folder;
  const users = new Map<string | undefined, Set<string>>();
  const add = (path: string, user: string): void => {
    const real = tree.files.get(path)?.real;
    users.set(real, (users.get(real) ?? new Set<string>()).add(user));
  };
  const bySkill = filesBySkill(folder);
  for (const [other, files] of bySkill) {
    if (other !== id)
      for (const path of [...files, ...(catalog.skills.get(other)?.sharedFiles ?? [])]) add(path, other);
  }
  // Only the loader resolves `required_files`, so it is asked which paths it checks once this skill is gone.
  const own = bySkill.get(id) ?? [];
  const required = new Set<string>();
  const files = new Map([...tree.files].filter(([path]) => path !== catalog.skills.get(id)?.source));
  loadTree({ ...tree, files, exists: (path) => required.add(path.replace(/\/$/, '')) && tree.exists(path) });
  for (const path of own) {
    if ([...required].some((each) => isWithin(path, each))) add(path, 'the required_files of another entry');
  }
  return users;
}

/** The files that are this skill's alone. Throws where the skill can't be removed without harm to another entry. */
export function planDeletion(folder: Folder, id: string): DeletionPlan {
  const { dir, tree, catalog } = folder;
  const source = catalog.skills.get(id)?.source ?? '';
  const users = findUsers(folder, id);
  const own = (filesBySkill(folder, id).get(id) ?? []).map((path) => {
    const file = tree.files.get(path);
    // Removing a link leaves its target, so only a use of the link itself would be harmed.
    const isOnlyLink = file?.linked === true && !isUsedByPath(folder, id, path);
    return { path, usedBy: isOnlyLink ? [] : [...(users.get(file?.real) ?? [])] };
  });
  const kept = own.filter(({ usedBy }) => usedBy.length > 0);
  const paths = new Set(own.filter(({ usedBy }) => usedBy.length === 0).map(({ path }) => path));
  const after = loadTree({ ...tree, files: new Map([...tree.files].filter(([path]) => !paths.has(path))) });
  const needing = kept.find(({ path }) => path === source)?.usedBy ?? lostOf(catalog, after, id);
  if (needing.length > 0) {
    const fix = 'Remove what refers to it there first, or edit the file by hand.';
    throw new Refusal(409, `"${id}" can't be deleted: ${source} is also needed by ${needing.join(', ')}. ${fix}`);
  }
  const root = realpathSync(dir);
  const linked = [...paths].find((path) => realpathSync(dirname(join(root, path))) !== dirname(join(root, path)));
  if (linked !== undefined) throw new Refusal(409, `${linked} lies behind a symbolic link. Remove the link by hand.`);
  const files = [...paths].map((path) => ({ path, version: digestOf(tree.files.get(path)?.read() ?? '') }));
  return { files, kept, replacedBy: after.skills.get(id)?.source };
}

function isUsedByPath({ catalog }: Folder, id: string, path: string): boolean {
  return [...catalog.skills.values()].some(
    (skill) => skill.id !== id && (skill.source === path || skill.sharedFiles.includes(path)),
  );
}

/**
 * Removes the skill's files, and the folders that this leaves empty. With `listed`, a file that is not in it stays,
 * and one that has another version stops the whole deletion.
 */
export function deleteSkill(folder: Folder, id: string, listed?: ReadonlyMap<string, string | undefined>): string[] {
  const source = folder.catalog.skills.get(id)?.source ?? '';
  const files = planDeletion(folder, id).files.filter(({ path }) => listed?.has(path) ?? true);
  const paths = files.map(({ path }) => path);
  if (!paths.includes(source)) throw new Refusal(409, `"${id}" has moved to ${source}, so nothing was deleted.`);
  for (const { path, version } of files) checkVersion(path, version, listed?.get(path) ?? version);
  const root = realpathSync(folder.dir);
  // The definition goes first, so that no run finds half a skill.
  for (const path of new Set([source, ...paths])) unlinkSync(join(root, path));
  for (const above of [...new Set(paths.flatMap(foldersAbove))].sort((a, b) => b.length - a.length)) {
    if (above !== '' && above !== 'agent_skills' && readdirSync(join(root, above)).length === 0)
      rmdirSync(join(root, above));
  }
  return paths;
}
