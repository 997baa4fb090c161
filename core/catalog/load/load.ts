import type { Place, Problem } from '../../input/problem.ts';
import { byId, byText } from '../catalog.ts';
import type { Catalog } from '../catalog.ts';
import { findDefinitions } from './definitions.ts';
import { resolveEntries, resolveSkills } from './duplicates.ts';
import type { FileTree } from './file-tree.ts';
import { createPluginFinder } from './plugins.ts';
import { attachResources } from './resources.ts';
import { Shelf } from './shelf.ts';

/** Loads one root. It throws only past the catalog's limit: whatever else is wrong is among the problems. */
export function loadTree(tree: FileTree): Catalog {
  const shelf = new Shelf(tree);
  const found = findDefinitions(tree, shelf);
  const manifests: { problems: Problem[] } = { problems: [] };
  const pluginOf = createPluginFinder(tree, shelf, manifests.problems);
  const skills = resolveSkills(tree, found.drafts, found.problems, pluginOf);
  const agents = resolveEntries(tree, 'agent', found.agents);
  const servers = resolveEntries(tree, 'MCP server', found.mcpServers);
  const tools = resolveEntries(tree, 'tool', found.tools);
  const resources = attachResources(tree, shelf, skills.kept, pluginOf);
  const problems = [tree, found, manifests, skills, agents, servers, tools, resources].flatMap(
    (source) => source.problems,
  );
  return {
    skills: new Map(resources.skills.sort(byId).map((skill) => [skill.id, skill])),
    agents: agents.kept,
    mcpServers: servers.kept,
    tools: tools.kept,
    libraries: new Map([[resources.key, resources.library]]),
    problems: problems.sort(byPlace),
    read: shelf.reader(),
  };
}

export function byPlace(a: Place, b: Place): number {
  return byText(a.path, b.path) || (a.line ?? 0) - (b.line ?? 0);
}
