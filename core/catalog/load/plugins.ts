import { z } from 'zod';
import { getOrCreate } from '../../collections.ts';
import { warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { unwrapInputError } from '../errors.ts';
import { baseName, joinFolder, listAncestorFolders, type FileTree } from '../file-tree.ts';
import type { ContentStore } from './content-store.ts';

const MANIFEST = '.claude-plugin/plugin.json';

const MANIFEST_WARNING = "the plugin's name is not read from this manifest: ";

const nameSchema = z.string().regex(/^[\w.-]{1,64}$/);
const manifestSchema = z.object({ name: nameSchema.optional() });

/** The folder that `${CLAUDE_PLUGIN_ROOT}` refers to. */
export interface Plugin {
  root: string;
  /** Absent for a library root without a manifest. */
  name?: string;
  hasManifest: boolean;
}

export type PluginFinder = (folder: string) => Plugin;

/**
 * Returns a function that finds the plugin of a skill's folder: the folder that contains its `skills/`, or else the
 * nearest one with a manifest. Folders such as `.claude/skills/` belong to the folder above. Unreadable manifests are
 * reported in `problems`.
 */
export function createPluginFinder(tree: FileTree, store: ContentStore, problems: Diagnostic[] = []): PluginFinder {
  const plugins = new Map<string, Plugin>();
  const hasManifest = (root: string): boolean => tree.files.has(joinFolder(root, MANIFEST));
  const read = (root: string): Plugin => {
    const declared = hasManifest(root) && readName(tree, store, joinFolder(root, MANIFEST), problems);
    return { root, name: declared || baseName(root) || undefined, hasManifest: hasManifest(root) };
  };
  const isRoot = (above: string, folder: string): boolean =>
    hasManifest(above) || (`${folder}/`.startsWith(joinFolder(above, 'skills/')) && !baseName(above).startsWith('.'));
  const findRoot = (folder: string): string =>
    [folder, ...listAncestorFolders(folder)].find((above) => isRoot(above, folder)) ?? '';
  const roots = new Map<string, string>();
  return (folder) => getOrCreate(plugins, getOrCreate(roots, folder, findRoot), read);
}

/** The manifest is another tool's file, so an unreadable one is only a warning, and the folder's name is used. */
function readName(tree: FileTree, store: ContentStore, path: string, problems: Diagnostic[]): string | undefined {
  let reason = 'its "name" must be 1 to 64 letters, digits, ".", "_" or "-".';
  try {
    const manifest = manifestSchema.safeParse(JSON.parse(store.text(path)));
    if (manifest.success) return manifest.data.name;
  } catch (error) {
    reason =
      error instanceof SyntaxError
        ? 'it is not valid JSON. Look for a comment, a comma after the last field, or a code fence.'
        : unwrapInputError(error)
            .map(({ message }) => message.replace(/^is /, 'it is '))
            .join(' ');
  }
  problems.push(warningAt({ path: tree.locate(path) }, MANIFEST_WARNING + reason));
  return undefined;
}

/** Matches the message, because version 1 of the pack format stores nothing else that identifies a diagnostic. */
export function isPluginManifestWarning({ message }: Diagnostic): boolean {
  return message.startsWith(MANIFEST_WARNING);
}
