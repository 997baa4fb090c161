import { z } from 'zod';
import { warningAt, type Diagnostic } from '../../parse/diagnostics.ts';
import { unwrapInputError } from '../errors.ts';
import { baseName, joinFolder, listAncestorFolders, type FileTree } from '../file-tree.ts';
import type { ContentStore } from './content-store.ts';

const MANIFEST = '.claude-plugin/plugin.json';

const manifestSchema = z.object({
  name: z
    .string()
    .regex(/^[\w.-]{1,64}$/)
    .optional(),
});

/** The folder that `${CLAUDE_PLUGIN_ROOT}` refers to. */
export interface Plugin {
  root: string;
  /** Absent for a library root without a manifest. */
  name?: string;
  hasManifest: boolean;
}

/**
 * Returns a function that finds the plugin of a skill's folder: the folder that contains its `skills/`, or else the
 * nearest one with a manifest. Folders such as `.claude/skills/` belong to the folder above. Unreadable manifests are
 * reported in `problems`.
 */
export function createPluginFinder(
  tree: FileTree,
  store: ContentStore,
  problems: Diagnostic[] = [],
): (folder: string) => Plugin {
  const plugins = new Map<string, Plugin>();
  const hasManifest = (root: string): boolean => tree.files.has(joinFolder(root, MANIFEST));
  const read = (root: string): Plugin => ({
    root,
    name:
      (hasManifest(root) && readName(tree, store, joinFolder(root, MANIFEST), problems)) || baseName(root) || undefined,
    hasManifest: hasManifest(root),
  });
  const isRoot = (above: string, folder: string): boolean =>
    hasManifest(above) || (`${folder}/`.startsWith(joinFolder(above, 'skills/')) && !baseName(above).startsWith('.'));
  const byFolder = new Map<string, Plugin>();
  return (folder) => {
    const known = byFolder.get(folder);
    if (known) return known;
    const root = [folder, ...listAncestorFolders(folder)].find((above) => isRoot(above, folder)) ?? '';
    const plugin = plugins.get(root) ?? read(root);
    plugins.set(root, plugin);
    byFolder.set(folder, plugin);
    return plugin;
  };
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
  const message = `the plugin's name is not read from this manifest: ${reason}`;
  problems.push({ ...warningAt({ path: tree.locate(path) }, message), code: 'InvalidPluginManifest' });
  return undefined;
}
