import { delimiter, join } from 'node:path';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { CatalogEntryKind } from '../../core/catalog/file-tree.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { loadCatalogFolder, loadCatalogSection, prefixDiagnosticPaths } from '../../core/catalog/load/folder.ts';
import { getFirstEnv, type Environment } from '../../core/environment.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import type { Io } from '../io.ts';

export interface CatalogOptions {
  catalog?: string[];
  agentSkillsCatalog?: string;
  agentProvidersCatalog?: string;
  mcpProvidersCatalog?: string;
}

export const EMPTY_CATALOG_MESSAGE =
  'holds no skill or agent that loads. A skill is a folder with a SKILL.md, or a YAML entry.';

/** A catalog path, and the flag or environment variable that named it. */
interface CatalogPath {
  path: string;
  from: string;
}

/** Later layers win: the shipped catalog, then agentic-orchestration's paths, then `--catalog`. */
export function loadLocalCatalog(options: CatalogOptions, io: Pick<Io, 'env' | 'packageRoot'>): Catalog {
  const { env, packageRoot } = io;
  const skills = [
    ...findMainPath(options.agentSkillsCatalog, '--agent-skills-catalog', env, 'AGENTIC_AGENT_SKILLS_CATALOG'),
    ...findExtraPaths(env, 'AGENTIC_EXTRA_AGENT_SKILLS_PATH'),
  ];
  const agents = [
    ...findMainPath(options.agentProvidersCatalog, '--agent-providers-catalog', env, 'AGENTIC_AGENT_PROVIDERS_CATALOG'),
    ...findExtraPaths(env, 'AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS'),
  ];
  const servers = [
    ...findMainPath(options.mcpProvidersCatalog, '--mcp-providers-catalog', env, 'AGENTIC_MCP_PROVIDERS_CATALOG'),
    ...findExtraPaths(env, 'AGENTIC_EXTRA_MCP_PROVIDERS_PATH'),
  ];
  return mergeCatalogs([
    loadFolderLayer(join(packageRoot, 'config')),
    ...skills.map((path) => loadSectionLayer(path, 'skills')),
    ...agents.map((path) => loadSectionLayer(path, 'agents')),
    ...servers.map((path) => loadSectionLayer(path, 'mcpServers')),
    ...(options.catalog ?? []).map(loadFolderLayer),
  ]);
}

/** Loads one folder. The paths in its diagnostics are relative to the working directory. */
export function loadFolderLayer(dir: string): Catalog {
  const catalog = loadCatalogFolder(dir);
  return { ...catalog, problems: prefixDiagnosticPaths(dir, catalog.problems) };
}

function findMainPath(given: string | undefined, flag: string, env: Environment, variable: string): CatalogPath[] {
  const path = given ?? getFirstEnv(env, variable);
  return path === undefined ? [] : [{ path, from: given === undefined ? variable : flag }];
}

function findExtraPaths(env: Environment, variable: string): CatalogPath[] {
  const paths = (env[variable] ?? '').split(delimiter).map((path) => path.trim());
  return paths.filter(Boolean).map((path) => ({ path, from: variable }));
}

function loadSectionLayer({ path, from }: CatalogPath, kind: CatalogEntryKind): Catalog {
  try {
    return loadCatalogSection(path, kind);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const source = ` It is named by ${from}.`;
    throw new InputError(error.diagnostics.map((each) => ({ ...each, message: each.message + source })));
  }
}
