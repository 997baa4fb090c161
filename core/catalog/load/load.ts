import { errorAt, warningAt } from '../../input/problem.ts';
import type { Place, Problem } from '../../input/problem.ts';
import { byId, byText } from '../catalog.ts';
import type { Catalog, CatalogAgent } from '../catalog.ts';
import { readProviderEntry } from '../provider-entry.ts';
import type { Draft } from './draft.ts';
import { isSetAside, readEntryFiles, unreadSections } from './entry-files.ts';
import type { EntryFile } from './entry-files.ts';
import { folderOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import { opensFrontmatter } from './frontmatter.ts';
import { entryFolders, groupByOwner, ownerOf } from './ownership.ts';
import { attachResources, holdsSecrets } from './resources.ts';
import type { Placed } from './resources.ts';
import { Shelf } from './shelf.ts';
import { contentPathOf, readSkillEntry } from './skill-entry.ts';
import { isSkillFile, readSkillFile } from './skill-file.ts';

/** Loads one root. It throws only past the catalog's limit: whatever else is wrong is among the problems. */
export function loadTree(tree: FileTree): Catalog {
  const shelf = new Shelf(tree);
  const skillFiles = findSkillFiles(tree);
  const skillFolders = new Set(skillFiles.filter(isSkillFile).map(folderOf));
  const isResource = (path: string): boolean => tree.layout !== 'keys' && ownerOf(path, skillFolders) !== undefined;
  shelf.reserve([...tree.files.keys()].filter((path) => isResource(path) && !holdsSecrets(path)));

  const read = readEntryFiles(tree, shelf, isResource).map((file) => readEntries(tree, shelf, file));
  const folders = entryFolders(
    tree,
    read.flatMap(({ drafts }) => drafts),
  );
  const ownedByEntries = new Set(folders.values());
  const entries = read.filter(({ file }) => file.recognized || ownerOf(file.path, ownedByEntries) === undefined);

  const contentFiles = new Set(entries.flatMap(({ file }) => file.skills.map(contentPathOf)));
  const markdown = skillFiles.filter((path) => !contentFiles.has(path)).map((path) => readSkillFile(tree, shelf, path));
  const drafts = [...entries.flatMap((entry) => entry.drafts), ...markdown.flatMap(({ draft }) => draft ?? [])];
  const skills = firstOfEach(tree, 'skill', drafts, ({ skill }) => skill.id);
  const agents = firstOfEach(
    tree,
    'agent',
    entries.flatMap((entry) => entry.agents),
    ({ agent }) => agent.id,
  );

  const entryPaths = new Set(entries.map(({ file }) => file.path));
  const otherSkills = new Set(skillFiles.filter((path) => !isSkillFile(path)));
  const loose = [...tree.files.keys()].filter((path) => !entryPaths.has(path) && !otherSkills.has(path));
  const owned = groupByOwner(loose, new Set([...skillFolders, ...ownedByEntries]));
  const placed = skills.kept.map((draft): Placed => {
    const folder = isSkillFile(draft.path) ? folderOf(draft.path) : folders.get(draft);
    return { ...draft, folder, paths: (folder !== undefined && owned.get(folder)) || [] };
  });
  const resources = attachResources(tree, shelf, placed);
  const unused = loose.filter((path) => !contentFiles.has(path) && ownerOf(path, skillFolders) === undefined);

  const problems = [tree, ...entries, ...markdown, skills, agents, resources].flatMap((source) => source.problems);
  return {
    skills: new Map(resources.skills.sort(byId).map((skill) => [skill.id, skill])),
    agents: new Map(agents.kept.map(({ agent }) => [agent.id, agent])),
    libraries: new Map([[resources.key, resources.library]]),
    problems: [...problems, ...unreadSections(tree), ...unusedKeys(tree, unused)].sort(byPlace),
    read: shelf.reader(),
  };
}

export function byPlace(a: Place, b: Place): number {
  return byText(a.path, b.path) || (a.line ?? 0) - (b.line ?? 0);
}

function findSkillFiles(tree: FileTree): string[] {
  if (tree.only !== undefined || tree.layout === 'agents') return [];
  const isSkillKey = (path: string, bytes: Uint8Array): boolean =>
    /\.md$/i.test(path) && !isSetAside(path) && opensFrontmatter(new TextDecoder().decode(bytes).replaceAll('\r', ''));
  return [...tree.files]
    .filter(([path, file]) => isSkillFile(path) || (tree.layout === 'keys' && isSkillKey(path, file.read())))
    .map(([path]) => path);
}

interface Defined {
  path: string;
  place: Place;
}

interface Entries {
  file: EntryFile;
  drafts: Draft[];
  agents: (Defined & { agent: CatalogAgent })[];
  problems: Problem[];
}

function readEntries(tree: FileTree, shelf: Shelf, file: EntryFile): Entries {
  const skills = file.skills.map((entry) => readSkillEntry(tree, shelf, entry));
  const agents = file.agents.map(({ document }) => ({ ...readProviderEntry(document, []), document }));
  return {
    file,
    drafts: skills.flatMap(({ draft }) => draft ?? []),
    agents: agents.flatMap(({ agent, document }) =>
      agent ? { agent, path: file.path, place: document.placeOf(['id']) } : [],
    ),
    problems: [file, ...skills, ...agents].flatMap(({ problems }) => problems),
  };
}

/** Of several with one id, the first by path is kept. A symbolic link to a file is no second one, and yields to it. */
function firstOfEach<T extends Defined>(
  tree: FileTree,
  noun: 'skill' | 'agent',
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

/** A folder may hold anything, but each key of a catalog's ConfigMap was put there to be read. */
function unusedKeys(tree: FileTree, paths: readonly string[]): Problem[] {
  if (tree.layout !== 'keys') return [];
  const message = "is ignored: it is no *.yaml entry, no *.md skill with frontmatter, and no entry's content.file.";
  return paths.filter((path) => !isSetAside(path)).map((path) => warningAt({ path: tree.locate(path) }, message));
}
