import { readDocuments } from '../../input/document.ts';
import type { InputDocument } from '../../input/document.ts';
import { isFields } from '../../input/fields.ts';
import type { Fields } from '../../input/fields.ts';
import { errorAt, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { decodeText } from '../../input/text.ts';
import { limits } from '../../limits.ts';
import { documentAt, notLoaded, problemsOf, readLossily, unknownFields } from './fields.ts';
import type { EntryNoun } from './fields.ts';
import { nameOf } from './file-tree.ts';
import type { EntryKind, FileTree } from './file-tree.ts';
import type { Shelf } from './shelf.ts';
import type { Located } from './skill-entry.ts';

const NOUNS: Record<EntryKind, EntryNoun> = {
  skills: 'skill',
  agents: 'agent',
  mcpServers: 'MCP server',
  tools: 'tool',
};

/** The names of a catalog's sections, which are also the keys of the lists in one file. */
const SECTIONS = new Map<string, EntryKind>([
  ['agent_skills', 'skills'],
  ['agent_providers', 'agents'],
  ['mcp_providers', 'mcpServers'],
  ['agent_tools', 'tools'],
]);

/** What one YAML file holds. */
export interface EntryFile extends Record<EntryKind, Located[]> {
  path: string;
  /** False where only its place says that it holds entries. It may yet turn out to be a skill's resource. */
  recognized: boolean;
  problems: Problem[];
}

export function sectionOf(path: string): EntryKind | undefined {
  return path.includes('/') ? SECTIONS.get(path.slice(0, path.indexOf('/'))) : undefined;
}

function isYaml(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** A file called readme or index is no entry, nor is whatever has a name that starts with `_`. */
export function isSetAside(path: string): boolean {
  return /(^|\/)_|(^|\/)\._/.test(path) || /^(readme|index)\.\w+$/i.test(nameOf(path));
}

/** Reads the entries of every YAML file that may hold some. `isResource` tells those that belong to a skill. */
export function readEntryFiles(tree: FileTree, shelf: Shelf, isResource: (path: string) => boolean): EntryFile[] {
  const rootKind = tree.layout === 'catalog' || tree.layout === 'keys' ? undefined : tree.layout;
  if (tree.only !== undefined) return [readEntryFile(tree, shelf, tree.only, rootKind)];
  const paths = [...tree.files.keys()].filter((path) => isYaml(path) && !isSetAside(path) && !isResource(path));
  return paths.flatMap((path) => {
    const kind = rootKind ?? sectionOf(path);
    if (kind || tree.layout === 'keys') return [readEntryFile(tree, shelf, path, kind)];
    return readIfEntries(tree, shelf, path);
  });
}

/** Outside the sections most YAML is another tool's. It is passed over unless it has the keys of an entry. */
function readIfEntries(tree: FileTree, shelf: Shelf, path: string): EntryFile[] {
  try {
    const file = tree.files.get(path);
    if (!file || file.stat().bytes > limits.catalogBytes) return [];
    const keys = outerKeys(readLossily(tree, path));
    const isEntries = [...SECTIONS.keys()].some((name) => keys.has(name)) || kindByKeys(keys) !== undefined;
    if (isEntries) return [readEntryFile(tree, shelf, path, undefined)];
    // One that can't be read may hold entries all the same, so it gets a warning.
    if (keys.size === 0) decodeText(file.read(), tree.locate(path));
    return [];
  } catch (error) {
    const problems = problemsOf(error).map((problem) => warningAt(problem, problem.message));
    return [{ ...emptyFile(path), problems }];
  }
}

/** The keys that are indented least. It reads the text, so that an entry with a syntax error is known for one. */
function outerKeys(text: string): Set<string> {
  const pattern = /^\s*\{/.test(text) ? /()"([\w-]+)"\s*:/g : /^( *)["']?([\w-]+)["']? *:/gm;
  const keys = [...text.matchAll(pattern)];
  return new Set(keys.filter((key) => key[1] === keys[0]?.[1]).map((key) => key[2] ?? ''));
}

function kindByKeys(keys: ReadonlySet<string>): EntryKind | undefined {
  const hasAny = (...names: string[]): boolean => names.some((name) => keys.has(name));
  if (!keys.has('id')) return keys.has('content') && hasAny('inject', 'user_goal_keywords') ? 'skills' : undefined;
  if (hasAny('content', 'inject')) return 'skills';
  if (
    hasAny('stdio', 'streamable_http') ||
    (hasAny('ref', 'refs') && hasAny('planner_hint', 'good_for', 'capabilities'))
  )
    return 'mcpServers';
  if (hasAny('role', 'backstory', 'planner_hint') && hasAny('model', 'type')) return 'agents';
  return hasAny('user_goal_keywords', 'match_keywords', 'good_for', 'planner_hint') ? 'skills' : undefined;
}

function emptyFile(path: string): EntryFile {
  return { path, recognized: false, skills: [], agents: [], mcpServers: [], tools: [], problems: [] };
}

function readEntryFile(tree: FileTree, shelf: Shelf, path: string, kind: EntryKind | undefined): EntryFile {
  const file = emptyFile(path);
  try {
    const documents = readDocuments(shelf.text(path), tree.locate(path));
    for (const { aliasedBytes = 0 } of documents) shelf.addAliased(aliasedBytes);
    if (documents.length === 0) file.problems.push(warningAt({ path: tree.locate(path) }, 'holds no entry.'));
    for (const document of documents) addDocument(file, document, kind);
  } catch (error) {
    const problems = problemsOf(error);
    const text = readLossily(tree, path);
    const seen = kindByKeys(outerKeys(text));
    file.recognized = seen !== undefined;
    const lost = findIds(text, kind ?? seen ?? 'skills').flatMap(([noun, id]) => notLoaded(noun, id, problems));
    file.problems = file.problems.concat(lost.length > 0 ? lost : notLoaded('skill', undefined, problems));
  }
  return file;
}

/** The entries in a file that does not parse: those at its top or, without any, those in its lists. */
function findIds(text: string, kind: EntryKind): [EntryNoun, string][] {
  const pattern = /^id:/m.test(text)
    ? /^()id: *["']?([\w.-]+)/gm
    : /^(\w+):|^ *(?:- +)?(?:\{ *)?"?id"?: *["']?([\w.-]+)/gm;
  let current = kind;
  return [...text.matchAll(pattern)].flatMap(([, key = '', id]): [EntryNoun, string][] => {
    current = SECTIONS.get(key) ?? current;
    return id === undefined ? [] : [[NOUNS[current], id]];
  });
}

function addDocument(file: EntryFile, document: InputDocument, kind: EntryKind | undefined): void {
  const { value } = document;
  for (const warning of document.warnings) file.problems.push(warning);
  if (isFields(value) && !Object.hasOwn(value, 'id') && Object.keys(value).some((key) => SECTIONS.has(key))) {
    addLists(file, document, value);
  } else {
    for (const entry of Array.isArray(value) ? itemsOf(document) : [document]) addEntry(file, entry, kind);
  }
}

function addEntry(file: EntryFile, document: InputDocument, kind: EntryKind | undefined): void {
  const keys = new Set(isFields(document.value) ? Object.keys(document.value) : []);
  const seen = kindByKeys(keys);
  file.recognized ||= seen !== undefined || (!kind && keys.has('id'));
  file[kind ?? seen ?? (keys.has('model') || keys.has('type') ? 'agents' : 'skills')].push({
    document,
    path: file.path,
  });
}

function addLists(file: EntryFile, document: InputDocument, lists: Fields): void {
  file.recognized = true;
  for (const problem of unknownFields(document, [...SECTIONS.keys()])) file.problems.push(problem);
  for (const [name, kind] of SECTIONS) {
    if (!lists[name]) continue;
    const place = document.placeOf([name], 'key');
    if (!Array.isArray(lists[name])) {
      file.problems.push(errorAt(place, `${name} must be a list. Start each entry with "- id: ...".`));
    } else {
      for (const item of itemsOf(documentAt(document, [name]))) file[kind].push({ document: item, path: file.path });
    }
  }
}

function itemsOf(list: InputDocument): InputDocument[] {
  return Array.isArray(list.value) ? list.value.map((_, index) => documentAt(list, [index])) : [];
}
