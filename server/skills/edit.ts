// Edits a folder of skills. Everything is synchronous, so no other request can run between the check and the write.
import { lstatSync, mkdirSync, readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { findSkill, type Catalog } from '../../core/catalog/catalog.ts';
import { listAncestorFolders } from '../../core/catalog/file-tree.ts';
import { loadCatalogTree } from '../../core/catalog/load/load.ts';
import { sha256Hex } from '../../core/digest.ts';
import { formatDiagnostic, isErrorDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { HttpError } from '../api/request.ts';
import { withWrittenFile } from './files.ts';
import type { EditableLayer } from './source.ts';

const NEW_NAME = /^[a-z0-9-]{1,64}$/;
/** An override must keep the id that it replaces, so that id only has to be safe as a folder name. */
const OVERRIDING_NAME = /^\w[\w.-]{0,127}$/;
const SECTIONS = /^(agent_skills|agent_providers|mcp_providers|agent_tools)\//;

export function getNewSkillPath({ tree }: EditableLayer, name: string, overrides: boolean): string {
  if (!(overrides ? OVERRIDING_NAME : NEW_NAME).test(name))
    throw new HttpError(
      400,
      `"${name}" is not a valid skill name. Use 1 to 64 lower-case letters, digits and hyphens.`,
    );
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

export function checkFileVersion(path: string, present: string, given: string): void {
  if (given !== present) throw new HttpError(409, `${path} has changed since it was read, so it was left as it is.`);
}

/**
 * Checks that a write leaves every other entry loadable and, with `mustLoad`, the skill too. A skill that is already
 * broken can be saved as it is. Returns the errors that the write adds.
 */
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

export function findLostEntries(before: Catalog, after: Catalog, except: string): string[] {
  const entries = (['agents', 'mcpServers', 'tools'] as const).flatMap((kind) =>
    [...before[kind].keys()].filter((id) => !after[kind].has(id)),
  );
  return [...[...before.skills.keys()].filter((id) => id !== except && !findSkill(after, id)), ...entries];
}
