import { errorAt } from '../../input/problem.ts';
import type { Place, Problem } from '../../input/problem.ts';
import { byId, byText } from '../catalog.ts';
import type { Catalog } from '../catalog.ts';
import { findDefinitions } from './definitions.ts';
import type { Defined } from './draft.ts';
import type { EntryNoun } from './fields.ts';
import type { FileTree } from './file-tree.ts';
import { attachResources } from './resources.ts';
import { Shelf } from './shelf.ts';

/** Loads one root. It throws only past the catalog's limit: whatever else is wrong is among the problems. */
export function loadTree(tree: FileTree): Catalog {
  const shelf = new Shelf(tree);
  const found = findDefinitions(tree, shelf);
  const skills = firstOfEach(tree, 'skill', found.drafts, ({ skill }) => skill.id);
  const agents = firstOfEach(tree, 'agent', found.agents, ({ entry }) => entry.id);
  const servers = firstOfEach(tree, 'MCP server', found.mcpServers, ({ entry }) => entry.id);
  const tools = firstOfEach(tree, 'tool', found.tools, ({ entry }) => entry.id);
  const resources = attachResources(tree, shelf, skills.kept);
  const problems = [tree, found, skills, agents, servers, tools, resources].flatMap((source) => source.problems);
  return {
    skills: new Map(resources.skills.sort(byId).map((skill) => [skill.id, skill])),
    agents: new Map(agents.kept.map(({ entry }) => [entry.id, entry])),
    mcpServers: new Map(servers.kept.map(({ entry }) => [entry.id, entry])),
    tools: new Map(tools.kept.map(({ entry }) => [entry.id, entry])),
    libraries: new Map([[resources.key, resources.library]]),
    problems: problems.sort(byPlace),
    read: shelf.reader(),
  };
}

export function byPlace(a: Place, b: Place): number {
  return byText(a.path, b.path) || (a.line ?? 0) - (b.line ?? 0);
}

/** Of several with one id, the first by path is kept. A symbolic link to a file is no second one, and yields to it. */
function firstOfEach<T extends Defined>(
  tree: FileTree,
  noun: EntryNoun,
  all: readonly T[],
  idOf: (item: T) => string,
): { kept: T[]; problems: Problem[] } {
  const kept = new Map<string, T>();
  const problems: Problem[] = [];
  for (const item of all.toSorted((a, b) => byText(a.path, b.path))) {
    const id = idOf(item);
    const first = kept.get(id);
    const [file, firstFile] = [tree.files.get(item.path), first && tree.files.get(first.path)];
    if (!first) kept.set(id, item);
    else if (first.path !== item.path && file?.real === firstFile?.real) kept.set(id, file?.linked ? first : item);
    else {
      const where = [first.place.path, first.place.line].filter(Boolean).join(':');
      const message = `the ${noun} "${id}" is defined twice; the one in ${where} is used. Rename or remove one.`;
      problems.push(errorAt(item.place, message));
    }
  }
  return { kept: [...kept.values()], problems };
}
