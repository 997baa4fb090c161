import { groupBy } from '../../collections.ts';
import { warningAt, type Diagnostic, type SourceLocation } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { compareText } from '../../text.ts';
import { compareIds, type Catalog, type CatalogAgent, type CatalogEntry, type McpServer } from '../catalog.ts';
import { isInFolder, listAncestorFolders, parentFolder, type FileTree } from '../file-tree.ts';
import { ContentStore } from './content-store.ts';
import { dedupeEntries, dedupeSkills } from './duplicates.ts';
import { findSectionKind, isIgnoredName, readEntryFiles, type EntryFile } from './entry-files.ts';
import type { Definition, EntryResult, ParsedSkill } from './entry.ts';
import { opensFrontmatter } from './frontmatter.ts';
import { createPluginFinder } from './plugins.ts';
import { parseProviderEntry } from './provider-entry.ts';
import { attachResources, type SkillWithFiles } from './resources.ts';
import { parseSkillEntry, resolveContentPath, toSourceFile, type EntryDocument } from './skill-entry.ts';
import { isSkillMd, parseSkillMd } from './skill-md.ts';
import { parseMcpEntry, parseToolEntry } from './tool-entry.ts';

/** Loads one catalog root. Throws only if it is over the size limit. Every other error is in `Catalog.problems`. */
export function loadCatalogTree(tree: FileTree): Catalog {
  const store = new ContentStore(tree);
  const found = findDefinitions(tree, store);
  const manifests: { problems: Diagnostic[] } = { problems: [] };
  const findPlugin = createPluginFinder(tree, store, manifests.problems);
  const skills = dedupeSkills(tree, found.parsedSkills, found.problems, findPlugin);
  const agents = dedupeEntries(tree, 'agent', found.agents);
  const servers = dedupeEntries(tree, 'MCP server', found.mcpServers);
  const tools = dedupeEntries(tree, 'tool', found.tools);
  const resources = attachResources(tree, store, skills.kept, findPlugin);
  const stages = [tree, found, manifests, skills, agents, servers, tools, resources];
  return {
    skills: new Map(resources.skills.sort(compareIds).map((skill) => [skill.id, skill])),
    agents: agents.kept,
    mcpServers: servers.kept,
    tools: tools.kept,
    libraries: new Map([[resources.key, resources.library]]),
    problems: stages.flatMap(({ problems }) => problems).sort(compareLocations),
    read: store.reader(),
  };
}

export interface CatalogDefinitions {
  parsedSkills: SkillWithFiles[];
  agents: Definition<CatalogAgent>[];
  mcpServers: Definition<McpServer>[];
  tools: Definition<CatalogEntry>[];
  problems: Diagnostic[];
}

/** Classifies each file of a root as a skill, a file of entries, an entry's content or a skill's resource. */
export function findDefinitions(tree: FileTree, store: ContentStore): CatalogDefinitions {
  const paths = [...tree.files.keys()];
  const skillFiles = findSkillFiles(tree);
  const skillFolders = new Set(skillFiles.filter(isSkillMd).map(parentFolder));
  const inSkillFolder = (path: string): boolean =>
    tree.layout !== 'keys' && findOwnerFolder(path, skillFolders) !== undefined;
  store.reserve(paths.filter(inSkillFolder));

  // An entry's folder is known only after the entry is parsed, so some of these files may prove to be resources.
  const candidates = readEntryFiles(tree, store, inSkillFolder).map((file) => readEntries(tree, store, file));
  const candidateSkills = candidates.flatMap(({ parsedSkills }) => parsedSkills);
  const folderByEntry = findEntryFolders(tree, candidateSkills);
  const folders = new Set([...skillFolders, ...folderByEntry.values()]);
  const entries = candidates.filter(({ file }) => file.recognized || findOwnerFolder(file.path, folders) === undefined);

  const contentFiles = new Set(entries.flatMap(({ file }) => file.skills.map(resolveContentPath)));
  const markdown = skillFiles.filter((path) => !contentFiles.has(path)).map((path) => parseSkillMd(tree, store, path));

  const defining = new Set([...entries.map(({ file }) => file.path), ...skillFiles.filter((path) => !isSkillMd(path))]);
  const others = paths.filter((path) => !defining.has(path));
  const owned = groupBy(others, (path) => findOwnerFolder(path, folders));
  const attachFiles = (parsed: ParsedSkill): SkillWithFiles => {
    const folder = isSkillMd(parsed.path) ? parentFolder(parsed.path) : folderByEntry.get(parsed);
    return { ...parsed, folder, paths: (folder !== undefined && owned.get(folder)) || [] };
  };
  const isUsed = (path: string): boolean => contentFiles.has(path) || findOwnerFolder(path, folders) !== undefined;
  const unusedKeys = tree.layout === 'keys' ? others.filter((path) => !isUsed(path)) : [];
  const skills = [...entries.flatMap((each) => each.parsedSkills), ...markdown.flatMap(({ entry }) => entry ?? [])];
  return {
    parsedSkills: skills.map(attachFiles),
    agents: entries.flatMap(({ agents }) => agents),
    mcpServers: entries.flatMap(({ mcpServers }) => mcpServers),
    tools: entries.flatMap(({ tools }) => tools),
    problems: [...[...entries, ...markdown].flatMap(({ problems }) => problems), ...warnOfUnusedKeys(tree, unusedKeys)],
  };
}

function findSkillFiles(tree: FileTree): string[] {
  if (tree.only !== undefined || !['catalog', 'keys', 'skills'].includes(tree.layout)) return [];
  const hasFrontmatter = (path: string): boolean =>
    opensFrontmatter(new TextDecoder().decode(tree.files.get(path)?.read()).replaceAll('\r', ''));
  const isSkillKey = (path: string): boolean => /\.md$/i.test(path) && !isIgnoredName(path) && hasFrontmatter(path);
  return [...tree.files.keys()].filter((path) => isSkillMd(path) || (tree.layout === 'keys' && isSkillKey(path)));
}

interface ParsedEntryFile extends Omit<CatalogDefinitions, 'parsedSkills'> {
  file: EntryFile;
  parsedSkills: ParsedSkill[];
}

function readEntries(tree: FileTree, store: ContentStore, file: EntryFile): ParsedEntryFile {
  const skills = file.skills.map((entry) => parseSkillEntry(tree, store, entry));
  const sourceFile = toSourceFile(tree, file.path);
  const problems = [file, ...skills].flatMap((part) => part.problems);
  const readAll = <T>(all: EntryDocument[], read: (document: InputDocument) => EntryResult<T>): Definition<T>[] =>
    all.flatMap(({ document, path }) => {
      const { entry, problems: own } = read(document);
      for (const problem of own) problems.push(problem);
      return entry ? { entry, path, location: document.locate(['id']) } : [];
    });
  return {
    file,
    parsedSkills: skills.flatMap(({ entry }) => entry ?? []),
    agents: readAll(file.agents, (document) => {
      const read = parseProviderEntry(document, []);
      return { entry: read.agent, problems: read.problems };
    }),
    mcpServers: readAll(file.mcpServers, (document) => parseMcpEntry(document, sourceFile)),
    tools: readAll(file.tools, (document) => parseToolEntry(document, sourceFile)),
    problems,
  };
}

/** A folder may hold unrelated files, but an unused key in a catalog's ConfigMap is probably a mistake. */
function warnOfUnusedKeys(tree: FileTree, paths: readonly string[]): Diagnostic[] {
  const message = "is ignored: it is not a *.yaml entry, a *.md skill with frontmatter, or an entry's content.file.";
  return paths.filter((path) => !isIgnoredName(path)).map((path) => warningAt({ path: tree.locate(path) }, message));
}

/** Returns the nearest of `folders` that contains the path. A skill at the root owns no section folder. */
function findOwnerFolder(path: string, folders: ReadonlySet<string>): string | undefined {
  const owner = listAncestorFolders(path).find((folder) => folders.has(folder));
  return owner === '' && findSectionKind(path) ? undefined : owner;
}

/** An entry owns its `content.file`'s folder if that is beside or below it, and holds nothing of another entry. */
function findEntryFolders(tree: FileTree, entries: readonly ParsedSkill[]): Map<ParsedSkill, string> {
  const users = new Map<string, number>();
  for (const { path, bodyPath = path } of entries) {
    for (const folder of new Set([...listAncestorFolders(path), ...listAncestorFolders(bodyPath)])) {
      users.set(folder, (users.get(folder) ?? 0) + 1);
    }
  }
  const folders = new Map<ParsedSkill, string>();
  for (const entry of entries) {
    const folder = parentFolder(entry.bodyPath ?? '');
    const isTop = folder === '' || (tree.layout === 'catalog' && folder === 'agent_skills');
    if (!isTop && isInFolder(folder, parentFolder(entry.path)) && users.get(folder) === 1) folders.set(entry, folder);
  }
  return folders;
}

export function compareLocations(a: SourceLocation, b: SourceLocation): number {
  return compareText(a.path, b.path) || (a.line ?? 0) - (b.line ?? 0);
}
