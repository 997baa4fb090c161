import { delimiter, join } from 'node:path';
import type { Catalog } from '../core/catalog/catalog.ts';
import { loadFolder, loadSection, problemsIn } from '../core/catalog/folder.ts';
import { mergeCatalogs } from '../core/catalog/layers.ts';
import type { EntryKind } from '../core/catalog/load/file-tree.ts';
import { firstSet } from '../core/environment.ts';
import type { Environment } from '../core/environment.ts';
import { InputError } from '../core/input/problem.ts';
import type { Terminal } from './terminal.ts';

export interface CatalogOptions {
  catalog?: string[];
  agentSkillsCatalog?: string;
  agentProvidersCatalog?: string;
  mcpProvidersCatalog?: string;
}

export const NOTHING_FOUND =
  'holds no skill or agent that loads. A skill is a folder with a SKILL.md, or a YAML entry.';

/** A path, and the flag or variable that gave it. */
interface Root {
  path: string;
  from: string;
}

/** The catalog of a command on this machine. Later wins: the shipped one, agentic-orchestration's paths, `--catalog`. */
export function localCatalog(options: CatalogOptions, terminal: Pick<Terminal, 'env' | 'packageRoot'>): Catalog {
  const { env, packageRoot } = terminal;
  const skills = [
    ...mainRoot(options.agentSkillsCatalog, '--agent-skills-catalog', env, 'AGENTIC_AGENT_SKILLS_CATALOG'),
    ...listedRoots(env, 'AGENTIC_EXTRA_AGENT_SKILLS_PATH'),
  ];
  const agents = [
    ...mainRoot(options.agentProvidersCatalog, '--agent-providers-catalog', env, 'AGENTIC_AGENT_PROVIDERS_CATALOG'),
    ...listedRoots(env, 'AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS'),
  ];
  const servers = [
    ...mainRoot(options.mcpProvidersCatalog, '--mcp-providers-catalog', env, 'AGENTIC_MCP_PROVIDERS_CATALOG'),
    ...listedRoots(env, 'AGENTIC_EXTRA_MCP_PROVIDERS_PATH'),
  ];
  return mergeCatalogs([
    folderLayer(join(packageRoot, 'config')),
    ...skills.map((root) => sectionLayer(root, 'skills')),
    ...agents.map((root) => sectionLayer(root, 'agents')),
    ...servers.map((root) => sectionLayer(root, 'mcpServers')),
    ...(options.catalog ?? []).map(folderLayer),
  ]);
}

/** One folder, with problems whose paths can be opened from where the command runs. */
export function folderLayer(dir: string): Catalog {
  const catalog = loadFolder(dir);
  return { ...catalog, problems: problemsIn(dir, catalog.problems) };
}

function mainRoot(given: string | undefined, flag: string, env: Environment, variable: string): Root[] {
  const path = given ?? firstSet(env, variable);
  return path === undefined ? [] : [{ path, from: given === undefined ? variable : flag }];
}

function listedRoots(env: Environment, variable: string): Root[] {
  const paths = (env[variable] ?? '').split(delimiter).map((path) => path.trim());
  return paths.filter(Boolean).map((path) => ({ path, from: variable }));
}

function sectionLayer({ path, from }: Root, kind: EntryKind): Catalog {
  try {
    return loadSection(path, kind);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const named = error.problems.map((problem) => ({
      ...problem,
      message: `${problem.message} It is named by ${from}.`,
    }));
    throw new InputError(named);
  }
}
