import { z } from 'zod';
import { problemsOf } from './fields.ts';
import { foldersAbove, inFolder, nameOf } from './file-tree.ts';
import type { FileTree } from './file-tree.ts';
import type { Shelf } from './shelf.ts';

const MANIFEST = '.claude-plugin/plugin.json';

const manifestSchema = z.object({ name: z.string().regex(/^[\w.-]{1,64}$/) });

/** The folder that `${CLAUDE_PLUGIN_ROOT}` stands for. */
export interface Plugin {
  root: string;
  /** Absent for a library's root that has no manifest. */
  name?: string;
  hasManifest: boolean;
}

/**
 * Finds a skill's plugin from its folder: the one that holds its `skills/`, or else the nearest with a manifest.
 * `.claude/skills/` and its like belong to the folder above them.
 */
export function createPluginFinder(tree: FileTree, shelf: Shelf): (folder: string) => Plugin {
  const plugins = new Map<string, Plugin>();
  const hasManifest = (root: string): boolean => tree.files.has(inFolder(root, MANIFEST));
  const read = (root: string): Plugin => ({
    root,
    name: (hasManifest(root) && readName(shelf, inFolder(root, MANIFEST))) || nameOf(root) || undefined,
    hasManifest: hasManifest(root),
  });
  const isRoot = (above: string, folder: string): boolean =>
    hasManifest(above) || (`${folder}/`.startsWith(inFolder(above, 'skills/')) && !nameOf(above).startsWith('.'));
  const byFolder = new Map<string, Plugin>();
  return (folder) => {
    const known = byFolder.get(folder);
    if (known) return known;
    const root = [folder, ...foldersAbove(folder)].find((above) => isRoot(above, folder)) ?? '';
    const plugin = plugins.get(root) ?? read(root);
    plugins.set(root, plugin);
    byFolder.set(folder, plugin);
    return plugin;
  };
}

/** The manifest is another tool's file, so one that can't be read only leaves the plugin its folder's name. */
function readName(shelf: Shelf, path: string): string | undefined {
  try {
    return manifestSchema.safeParse(JSON.parse(shelf.text(path))).data?.name;
  } catch (error) {
    if (!(error instanceof SyntaxError)) problemsOf(error);
    return undefined;
  }
}
