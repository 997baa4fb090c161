import type { Diagnostic } from '../parse/diagnostics.ts';

export type CatalogEntryKind = 'skills' | 'agents' | 'mcpServers' | 'tools';

export interface TreeFile {
  /** Where it is once links are followed. Two paths with the same `real` are one file. */
  real: string;
  /** Whether its path goes through a symbolic link. */
  linked: boolean;
  /** Both throw an `InputError` where the file can't be reached. */
  stat(): { bytes: number; executable: boolean };
  read(): Uint8Array;
}

/** The files of one root: a folder, or the keys of a ConfigMap. Every path is relative, with `/` between names. */
export interface FileTree {
  /** The root as the user knows it, for an error about the whole. */
  label: string;
  /** The id of a skill at the root that gives itself no name. */
  name: string;
  /**
   * `catalog`: sections such as `agent_skills/` say what a YAML file holds, and without them it is a library.
   * `keys`: there are no folders, so any Markdown file can be a skill. Any other: the root is that section.
   */
  layout: 'catalog' | 'keys' | CatalogEntryKind;
  /** In the order of their paths. */
  files: ReadonlyMap<string, TreeFile>;
  /** Where set, the only file that defines entries. The others are there to be named by it. */
  only?: string;
  problems: readonly Diagnostic[];
  /** How messages name a path. It says nothing of where the root lies, since packs keep it. */
  locate(path: string): string;
  /** For `required_files`, which may be folders and may lie outside the root. */
  exists(path: string): boolean;
}

/** The root's own is the empty path. */
export function parentFolder(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf('/')));
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

export function joinFolder(folder: string, name: string): string {
  return folder === '' ? name : `${folder}/${name}`;
}

export function isInFolder(path: string, folder: string): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}

/** The folders that hold a path, from the nearest to the root. */
export function listAncestorFolders(path: string): string[] {
  const folders: string[] = [];
  for (let at = path; at !== ''; at = parentFolder(at)) folders.push(parentFolder(at));
  return folders;
}
