import { getOrCreate } from '../collections.ts';
import type { Diagnostic } from '../parse/diagnostics.ts';

export type CatalogEntryKind = 'skills' | 'agents' | 'mcpServers' | 'tools';

export interface TreeFile {
  /** The path after resolving symbolic links. Two paths with the same `real` are the same file. */
  real: string;
  /** Whether the path goes through a symbolic link. */
  linked: boolean;
  /** `stat` and `read` throw an `InputError` if the file can't be accessed. */
  stat(): { bytes: number; executable: boolean };
  read(): Uint8Array;
}

/** The files of one catalog root: a folder, or the keys of a ConfigMap. Paths are relative and `/`-separated. */
export interface FileTree {
  /** The root's name as the user knows it, for errors about the whole root. */
  label: string;
  /** The default id for a skill at the root. */
  name: string;
  /**
   * How to classify files. With `catalog`, section folders such as `agent_skills/` say what a YAML file holds, and a
   * root without them is a skill library. With `keys` there are no folders, so any Markdown file can be a skill. Any
   * other value means that the root itself is that section.
   */
  layout: 'catalog' | 'keys' | CatalogEntryKind;
  /** Sorted by path. */
  files: ReadonlyMap<string, TreeFile>;
  /** If set, only this file defines entries. The other files can only be referenced by it. */
  only?: string;
  problems: readonly Diagnostic[];
  /** Formats a path for messages. The result omits the root's absolute location, because packs store it. */
  locate(path: string): string;
  /** Checks a path of `required_files`, which may be a folder and may be outside the root. */
  exists(path: string): boolean;
}

/** Returns the empty path for a file at the root. */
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

/** Returns the folders that contain a path, from the nearest to the root. */
export function listAncestorFolders(path: string): string[] {
  const folders: string[] = [];
  for (let at = path; at !== ''; at = parentFolder(at)) folders.push(parentFolder(at));
  return folders;
}

/** Maps each folder to all the files below it. */
export function groupFilesByAncestor(paths: Iterable<string>): Map<string, string[]> {
  const files = new Map<string, string[]>();
  for (const path of paths) {
    for (const folder of listAncestorFolders(path)) getOrCreate(files, folder, () => []).push(path);
  }
  return files;
}
