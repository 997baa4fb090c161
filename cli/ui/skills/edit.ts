// Changes to a folder of skills. Each is synchronous, so that nothing in this process comes between check and write.
import { lstatSync, mkdirSync, readdirSync, realpathSync, rmdirSync, unlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import type { Catalog } from '../../../core/catalog/catalog.ts';
import { foldersAbove } from '../../../core/catalog/load/file-tree.ts';
import type { FileTree } from '../../../core/catalog/load/file-tree.ts';
import { loadTree } from '../../../core/catalog/load/load.ts';
import { isError } from '../../../core/input/problem.ts';
import { Refusal } from '../refusal.ts';
import { filesBySkill, openFile, withFile } from './files.ts';
import type { Layer } from './layer.ts';

const NEW_NAME = /^[a-z0-9-]{1,64}$/;
/** An override must keep the id that it replaces, which need only be safe as a folder's name. */
const OVERRIDING_NAME = /^\w[\w.-]{0,127}$/;
const SECTIONS = /^(agent_skills|agent_providers|mcp_providers|agent_tools)\//;

export type Folder = Required<Layer>;

export const isFolder = (layer: Layer | undefined): layer is Folder => layer?.dir !== undefined;

/** Where a new skill of this name would be written. */
export function pathOfNew({ tree }: Folder, name: string, overrides: boolean): string {
  if (!(overrides ? OVERRIDING_NAME : NEW_NAME).test(name))
    throw new Refusal(400, `"${name}" is no name for a new skill. Use 1 to 64 lower-case letters, digits and hyphens.`);
  const isCatalog = [...tree.files.keys()].some((path) => SECTIONS.test(path));
  return `${isCatalog ? 'agent_skills/' : ''}${name}/SKILL.md`;
}

export function create(folder: Folder, id: string, path: string, content: string): void {
  const root = realpathSync(folder.dir);
  for (const above of foldersAbove(path).slice(0, -1)) {
    if (kindOf(join(root, above))?.isDirectory() === false)
      throw new Refusal(409, `${above} in ${folder.dir} is a symbolic link or a file. Move it, or use another name.`);
  }
  const home = dirname(join(root, path));
  if (kindOf(home) && readdirSync(home).length > 0)
    throw new Refusal(409, `${dirname(path)} in ${folder.dir} is taken by other files. Use another name.`);
  checkLoads(folder, id, withFile(folder.tree, path, content));
  mkdirSync(home, { recursive: true });
  writeFileAtomic.sync(join(root, path), content);
}

export function update(folder: Folder, id: string, edit: { path?: string; content: string; version?: string }): void {
  const { path, version } = openFile(folder, id, edit.path);
  if (edit.version === undefined)
    throw new Refusal(428, `The skill "${id}" exists. To change it, send the version that GET gave.`);
  checkVersion(path, version, edit.version);
  checkLoads(folder, id, withFile(folder.tree, path, edit.content));
  // The walk follows no link out of the folder, so the real path is inside it.
  const real = folder.tree.files.get(path)?.real;
  if (real === undefined) throw new Refusal(409, `${path} is gone.`);
  writeFileAtomic.sync(real, edit.content);
}

/** Removes the files that are this skill's alone, and the folders that this leaves empty. */
export function remove(folder: Folder, id: string, version: string | undefined): string[] {
  const { dir, tree, catalog } = folder;
  const opened = openFile(folder, id);
  if (version !== undefined) checkVersion(opened.path, opened.version, version);
  const others = new Set([...filesBySkill(folder)].flatMap(([other, files]) => (other === id ? [] : files)));
  const doomed = opened.files.filter((path) => !others.has(path));
  const after = loadTree({ ...tree, files: new Map([...tree.files].filter(([path]) => !doomed.includes(path))) });
  const source = catalog.skills.get(id)?.source ?? '';
  if (!doomed.includes(source) || lostOf(catalog, after, id).length > 0)
    throw new Refusal(409, `The files of "${id}" define other entries too. Remove it from ${source} by hand.`);
  const root = realpathSync(dir);
  const linked = doomed.find((path) => realpathSync(dirname(join(root, path))) !== dirname(join(root, path)));
  if (linked !== undefined) throw new Refusal(409, `${linked} lies behind a symbolic link. Remove the link by hand.`);
  // The definition goes first, so that no run finds half a skill.
  for (const path of new Set([source, ...doomed])) unlinkSync(join(root, path));
  for (const above of [...new Set(doomed.flatMap(foldersAbove))].sort((a, b) => b.length - a.length)) {
    if (above !== '' && above !== 'agent_skills' && readdirSync(join(root, above)).length === 0)
      rmdirSync(join(root, above));
  }
  return doomed;
}

const kindOf = (path: string): ReturnType<typeof lstatSync> => lstatSync(path, { throwIfNoEntry: false });

function checkVersion(path: string, present: string, given: string): void {
  if (given !== present) throw new Refusal(409, `${path} has changed since it was read, so it was left as it is.`);
}

/** A write must leave the skill, and every other entry of the folder, loadable. */
function checkLoads({ catalog }: Folder, id: string, tree: FileTree): void {
  const after = loadTree(tree);
  const lost = [...(after.skills.has(id) ? [] : [id]), ...lostOf(catalog, after, id)];
  if (lost.length === 0) return;
  const known = new Set(catalog.problems.map(({ message }) => message));
  const problems = after.problems.filter((problem) => isError(problem) && !known.has(problem.message));
  const why = problems[0]?.message ?? 'Keep the name in the text as it is.';
  throw new Refusal(422, `Nothing was written, as "${lost.join('", "')}" would not load. ${why}`, problems);
}

function lostOf(before: Catalog, after: Catalog, except: string): string[] {
  return (['skills', 'agents', 'mcpServers', 'tools'] as const).flatMap((kind) =>
    [...before[kind].keys()].filter((id) => !after[kind].has(id) && !(kind === 'skills' && id === except)),
  );
}
