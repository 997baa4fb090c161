import { limits } from '../../limits.ts';
import { errorAt, warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { decodeText, readDocuments, type InputDocument } from '../../parse/document.ts';
import { isRecord, type UnknownRecord } from '../../parse/json.ts';
import { markNotLoaded, unwrapInputError, type EntryNoun } from '../errors.ts';
import { baseName, type CatalogEntryKind, type FileTree } from '../file-tree.ts';
import type { ContentStore } from './content-store.ts';
import { checkUnknownFields, readLossily, selectField } from './entry.ts';
import type { EntryDocument } from './skill-entry.ts';

const NOUNS = { skills: 'skill', agents: 'agent', mcpServers: 'MCP server', tools: 'tool' } as const;

/** The names of a catalog's section folders. They are also the keys of the lists in a combined YAML file. */
const SECTIONS = new Map<string, CatalogEntryKind>([
  ['agent_skills', 'skills'],
  ['agent_providers', 'agents'],
  ['mcp_providers', 'mcpServers'],
  ['agent_tools', 'tools'],
]);

export interface EntryFile extends Record<CatalogEntryKind, EntryDocument[]> {
  path: string;
  /** False if only the file's location suggests that it holds entries. It may then be a skill's resource. */
  recognized: boolean;
  problems: Diagnostic[];
}

/** Parses every YAML file that may hold entries, except those to `skip`, which are skills' resources. */
export function readEntryFiles(tree: FileTree, store: ContentStore, skip: (path: string) => boolean): EntryFile[] {
  const rootKind = tree.layout === 'catalog' || tree.layout === 'keys' ? undefined : tree.layout;
  if (tree.only !== undefined) return [readEntryFile(tree, store, tree.only, rootKind)];
  const paths = [...tree.files.keys()].filter((path) => /\.ya?ml$/i.test(path) && !isIgnoredName(path) && !skip(path));
  return paths.flatMap((path) => {
    const kind = rootKind ?? findSectionKind(path);
    if (kind || tree.layout === 'keys') return [readEntryFile(tree, store, path, kind)];
    return readIfEntries(tree, store, path);
  });
}

export function findSectionKind(path: string): CatalogEntryKind | undefined {
  return path.includes('/') ? SECTIONS.get(path.slice(0, path.indexOf('/'))) : undefined;
}

/** A file named readme or index holds no entries, nor does any path with a component that starts with `_`. */
export function isIgnoredName(path: string): boolean {
  return /(^|\/)_|(^|\/)\._/.test(path) || /^(readme|index)\.\w+$/i.test(baseName(path));
}

/** Most YAML outside the section folders belongs to other tools, so a file is skipped unless it has an entry's keys. */
function readIfEntries(tree: FileTree, store: ContentStore, path: string): EntryFile[] {
  try {
    const file = tree.files.get(path);
    if (!file || file.stat().bytes > limits.catalogBytes) return [];
    const keys = findTopLevelKeys(readLossily(tree, path));
    const isEntries = [...SECTIONS.keys()].some((name) => keys.has(name)) || inferKind(keys) !== undefined;
    if (isEntries) return [readEntryFile(tree, store, path)];
    // A file that can't be decoded may still hold entries, so it gets a warning.
    if (keys.size === 0) decodeText(file.read(), tree.locate(path));
    return [];
  } catch (error) {
    const problems = unwrapInputError(error).map((problem) => warningAt(problem, problem.message));
    return [{ ...emptyFile(path), problems }];
  }
}

/** Scans the text instead of parsing it, so that an entry with a syntax error is still recognized as an entry. */
function findTopLevelKeys(text: string): Set<string> {
  const pattern = /^\s*\{/.test(text) ? /()"([\w-]+)"\s*:/g : /^( *)["']?([\w-]+)["']? *:/gm;
  const keys = [...text.matchAll(pattern)];
  return new Set(keys.filter((key) => key[1] === keys[0]?.[1]).map((key) => key[2] ?? ''));
}

function inferKind(keys: ReadonlySet<string>): CatalogEntryKind | undefined {
  const hasAny = (...names: string[]): boolean => names.some((name) => keys.has(name));
  if (!keys.has('id')) return keys.has('content') && hasAny('inject', 'user_goal_keywords') ? 'skills' : undefined;
  if (hasAny('content', 'inject')) return 'skills';
  if (hasAny('stdio', 'streamable_http')) return 'mcpServers';
  if (hasAny('ref', 'refs') && hasAny('planner_hint', 'good_for', 'capabilities')) return 'mcpServers';
  if (hasAny('role', 'backstory', 'planner_hint') && hasAny('model', 'type')) return 'agents';
  return hasAny('user_goal_keywords', 'match_keywords', 'good_for', 'planner_hint') ? 'skills' : undefined;
}

function emptyFile(path: string): EntryFile {
  return { path, recognized: false, skills: [], agents: [], mcpServers: [], tools: [], problems: [] };
}

function readEntryFile(tree: FileTree, store: ContentStore, path: string, kind?: CatalogEntryKind): EntryFile {
  const file = emptyFile(path);
  try {
    const documents = readDocuments(store.text(path), tree.locate(path));
    for (const { aliasedBytes = 0 } of documents) store.addAliased(aliasedBytes);
    if (documents.length === 0) file.problems.push(warningAt({ path: tree.locate(path) }, 'holds no entry.'));
    for (const document of documents) addDocument(file, document, kind);
  } catch (error) {
    const problems = unwrapInputError(error);
    const text = readLossily(tree, path);
    const inferred = inferKind(findTopLevelKeys(text));
    file.recognized = inferred !== undefined;
    const lost = findIds(text, kind ?? inferred ?? 'skills').flatMap(([noun, id]) => markNotLoaded(noun, id, problems));
    file.problems = file.problems.concat(lost.length > 0 ? lost : markNotLoaded('skill', undefined, problems));
  }
  return file;
}

/** Finds the ids in a file that does not parse: the top-level ids or, if there are none, those in its lists. */
function findIds(text: string, kind: CatalogEntryKind): [EntryNoun, string][] {
  const listed = /^(\w+):|^ *(?:- +)?(?:\{ *)?"?id"?: *["']?([\w.-]+)/gm;
  const pattern = /^id:/m.test(text) ? /^()id: *["']?([\w.-]+)/gm : listed;
  let current = kind;
  return [...text.matchAll(pattern)].flatMap(([, key = '', id]): [EntryNoun, string][] => {
    current = SECTIONS.get(key) ?? current;
    return id === undefined ? [] : [[NOUNS[current], id]];
  });
}

function addDocument(file: EntryFile, document: InputDocument, kind: CatalogEntryKind | undefined): void {
  const { value } = document;
  for (const warning of document.warnings) file.problems.push(warning);
  if (isRecord(value) && !Object.hasOwn(value, 'id') && Object.keys(value).some((key) => SECTIONS.has(key))) {
    addLists(file, document, value);
  } else {
    for (const entry of Array.isArray(value) ? listItems(document) : [document]) addEntry(file, entry, kind);
  }
}

function addEntry(file: EntryFile, document: InputDocument, kind: CatalogEntryKind | undefined): void {
  const keys = new Set(isRecord(document.value) ? Object.keys(document.value) : []);
  const inferred = inferKind(keys);
  file.recognized ||= inferred !== undefined || (!kind && keys.has('id'));
  const fallback = keys.has('model') || keys.has('type') ? 'agents' : 'skills';
  file[kind ?? inferred ?? fallback].push({ document, path: file.path });
}

function addLists(file: EntryFile, document: InputDocument, lists: UnknownRecord): void {
  file.recognized = true;
  for (const problem of checkUnknownFields(document, [...SECTIONS.keys()])) file.problems.push(problem);
  for (const [name, kind] of SECTIONS) {
    if (!lists[name]) continue;
    const message = `${name} must be a list. Start each entry with "- id: ...".`;
    if (!Array.isArray(lists[name])) file.problems.push(errorAt(document.locate([name], 'key'), message));
    for (const item of listItems(selectField(document, [name]))) file[kind].push({ document: item, path: file.path });
  }
}

function listItems(list: InputDocument): InputDocument[] {
  return Array.isArray(list.value) ? list.value.map((_, index) => selectField(list, [index])) : [];
}
