import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { loadCatalogFolder, prefixDiagnosticPaths } from '../../core/catalog/load/folder.ts';
import { packCatalog, type ConfigMap } from '../../core/catalog/pack/config-maps.ts';
import { isUnderPrefix } from '../../core/git/paths.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import { formatDiagnostic, InputError } from '../../core/parse/diagnostics.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { BaseCommit } from './base.ts';
import { createPrivateFolder } from './folders.ts';

/**
 * Packs a folder of the pinned commit as a catalog layer. Only skills are taken, because an agent definition could send
 * a key to another server.
 */
export async function packWorkspaceSkills(
  attempt: Attempt,
  { repository, commit }: BaseCommit,
  folder: string,
): Promise<ConfigMap[]> {
  const fail = (problem: string): StepFailure =>
    StepFailure.permanent('InvalidWorkspace', `workspace.skills "${folder}" ${problem}`);
  const root = createPrivateFolder(attempt.env, 'skills');
  // Check out the whole tree: the folder may be a symlink, and a skill may require a file outside it.
  await repository.run(['read-tree', '--reset', '-u', commit], { workTree: root });
  const path = join(root, folder);
  if (posix.isAbsolute(folder) || !isUnderPrefix(existsSync(path) ? realpathSync(path) : path, root)) {
    throw fail('leads out of the repository. Name a folder in it.');
  }
  if (!existsSync(path) || !statSync(path).isDirectory()) {
    throw fail(
      `is not a folder in commit ${commit.slice(0, 12)}. Name one that is committed, relative to the repository's root.`,
    );
  }
  try {
    const loaded = loadCatalogFolder(path);
    const { skills, problems } = loaded;
    for (const problem of prefixDiagnosticPaths(folder, problems)) attempt.warn(formatDiagnostic(problem));
    if (skills.size === 0) attempt.warn(`workspace.skills "${folder}" holds no skill.`);
    const others = [...loaded.agents.keys(), ...loaded.mcpServers.keys(), ...loaded.tools.keys()];
    if (others.length > 0)
      attempt.warn(`workspace.skills provides only skills, so these are left out: ${others.join(', ')}.`);
    const layer = { ...loaded, agents: new Map(), mcpServers: new Map(), tools: new Map() };
    const packed = packCatalog(layer, { name: 'workspace' });
    if (JSON.stringify(packed).length <= limits.outputBytes) return packed;
    throw fail(
      `packs to more than ${formatBytes(limits.outputBytes)}, the limit for it. Move large skills to the catalog.`,
    );
  } catch (error) {
    throw error instanceof InputError ? fail(`can't be loaded: ${error.message.replaceAll(`${root}/`, '')}`) : error;
  }
}
