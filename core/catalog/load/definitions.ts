import type { InputDocument } from '../../input/document.ts';
import { warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import type { CatalogAgent, Entry, McpServer } from '../catalog.ts';
import { readProviderEntry } from '../provider-entry.ts';
import type { Defined, Draft } from './draft.ts';
import { isSetAside, readEntryFiles } from './entry-files.ts';
import type { EntryFile } from './entry-files.ts';
import { folderOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import { opensFrontmatter } from './frontmatter.ts';
import { readMcpEntry } from './mcp-entry.ts';
import { entryFolders, groupByOwner, ownerOf } from './ownership.ts';
import type { Placed } from './resources.ts';
import type { Shelf } from './shelf.ts';
import { contentPathOf, readSkillEntry, siteOf } from './skill-entry.ts';
import type { Located } from './skill-entry.ts';
import { isSkillFile, readSkillFile } from './skill-file.ts';
import { readToolEntry } from './tool-entry.ts';

type Found<T> = Defined & { entry: T };

export interface Definitions {
  drafts: Placed[];
  agents: Found<CatalogAgent>[];
  mcpServers: Found<McpServer>[];
  tools: Found<Entry>[];
  problems: Problem[];
}

/** Tells what each file of a root is: a skill, a file of entries, an entry's content, or some skill's resource. */
export function findDefinitions(tree: FileTree, shelf: Shelf): Definitions {
  const paths = [...tree.files.keys()];
  const skillFiles = findSkillFiles(tree);
  const skillFolders = new Set(skillFiles.filter(isSkillFile).map(folderOf));
  const inSkillFolder = (path: string): boolean => tree.layout !== 'keys' && ownerOf(path, skillFolders) !== undefined;
  shelf.reserve(paths.filter(inSkillFolder));

  // An entry's folder is known only once the entry is read, and YAML in it may then turn out to be a resource.
  const candidates = readEntryFiles(tree, shelf, inSkillFolder).map((file) => readEntries(tree, shelf, file));
  const entryFolderOf = entryFolders(
    tree,
    candidates.flatMap(({ drafts }) => drafts),
  );
  const folders = new Set([...skillFolders, ...entryFolderOf.values()]);
  const entries = candidates.filter(({ file }) => file.recognized || ownerOf(file.path, folders) === undefined);

  const contentFiles = new Set(entries.flatMap(({ file }) => file.skills.map(contentPathOf)));
  const markdown = skillFiles.filter((path) => !contentFiles.has(path)).map((path) => readSkillFile(tree, shelf, path));

  const defining = new Set([
    ...entries.map(({ file }) => file.path),
    ...skillFiles.filter((path) => !isSkillFile(path)),
  ]);
  const others = paths.filter((path) => !defining.has(path));
  const owned = groupByOwner(others, folders);
  const place = (draft: Draft): Placed => {
    const folder = isSkillFile(draft.path) ? folderOf(draft.path) : entryFolderOf.get(draft);
    return { ...draft, folder, paths: (folder !== undefined && owned.get(folder)) || [] };
  };
  const isUsed = (path: string): boolean => contentFiles.has(path) || ownerOf(path, folders) !== undefined;
  return {
    drafts: [...entries.flatMap(({ drafts }) => drafts), ...markdown.flatMap(({ draft }) => draft ?? [])].map(place),
    agents: entries.flatMap(({ agents }) => agents),
    mcpServers: entries.flatMap(({ mcpServers }) => mcpServers),
    tools: entries.flatMap(({ tools }) => tools),
    problems: [
      ...[...entries, ...markdown].flatMap(({ problems }) => problems),
      ...(tree.layout === 'keys'
        ? unusedKeys(
            tree,
            others.filter((path) => !isUsed(path)),
          )
        : []),
    ],
  };
}

function findSkillFiles(tree: FileTree): string[] {
  if (tree.only !== undefined || !['catalog', 'keys', 'skills'].includes(tree.layout)) return [];
  const isSkillKey = (path: string, bytes: Uint8Array): boolean =>
    /\.md$/i.test(path) && !isSetAside(path) && opensFrontmatter(new TextDecoder().decode(bytes).replaceAll('\r', ''));
  return [...tree.files]
    .filter(([path, file]) => isSkillFile(path) || (tree.layout === 'keys' && isSkillKey(path, file.read())))
    .map(([path]) => path);
}

interface Entries extends Omit<Definitions, 'drafts'> {
  file: EntryFile;
  drafts: Draft[];
}

function readEntries(tree: FileTree, shelf: Shelf, file: EntryFile): Entries {
  const skills = file.skills.map((entry) => readSkillEntry(tree, shelf, entry));
  const site = siteOf(tree, file.path);
  const problems = [file, ...skills].flatMap((part) => part.problems);
  const readAll = <T>(
    all: readonly Located[],
    read: (document: InputDocument) => { entry?: T; problems: Problem[] },
  ): Found<T>[] =>
    all.flatMap(({ document, path }) => {
      const { entry, problems: own } = read(document);
      for (const problem of own) problems.push(problem);
      return entry ? { entry, path, place: document.placeOf(['id']) } : [];
    });
  return {
    file,
    drafts: skills.flatMap(({ draft }) => draft ?? []),
    agents: readAll(file.agents, (document) => {
      const read = readProviderEntry(document, []);
      return { entry: read.agent, problems: read.problems };
    }),
    mcpServers: readAll(file.mcpServers, (document) => readMcpEntry(document, site)),
    tools: readAll(file.tools, (document) => readToolEntry(document, site)),
    problems,
  };
}

/** A folder may hold anything, but each key of a catalog's ConfigMap was put there to be read. */
function unusedKeys(tree: FileTree, paths: readonly string[]): Problem[] {
  const message = "is ignored: it is no *.yaml entry, no *.md skill with frontmatter, and no entry's content.file.";
  return paths.filter((path) => !isSetAside(path)).map((path) => warningAt({ path: tree.locate(path) }, message));
}
