import { z } from 'zod';
import { warningAt } from '../../parse/diagnostics.ts';
import { unwrapInputError } from '../errors.ts';
import { baseName, joinFolder, listAncestorFolders } from '../file-tree.ts';
const MANIFEST = '.claude-plugin/plugin.json';
const UNNAMED = "the plugin's name is not read from this manifest: ";
const manifestSchema = z.object({
    name: z
        .string()
        .regex(/^[\w.-]{1,64}$/)
        .optional(),
});
/**
 * Finds a skill's plugin from its folder: the one that holds its `skills/`, or else the nearest with a manifest.
 * `.claude/skills/` and its like belong to the folder above them. A manifest that can't be read adds to `problems`.
 */
export function createPluginFinder(tree, store, problems = []) {
    const plugins = new Map();
    const hasManifest = (root) => tree.files.has(joinFolder(root, MANIFEST));
    const read = (root) => ({
        root,
        name: (hasManifest(root) && readName(tree, store, joinFolder(root, MANIFEST), problems)) || baseName(root) || undefined,
        hasManifest: hasManifest(root),
    });
    const isRoot = (above, folder) => hasManifest(above) || (`${folder}/`.startsWith(joinFolder(above, 'skills/')) && !baseName(above).startsWith('.'));
    const byFolder = new Map();
    return (folder) => {
        const known = byFolder.get(folder);
        if (known)
            return known;
        const root = [folder, ...listAncestorFolders(folder)].find((above) => isRoot(above, folder)) ?? '';
        const plugin = plugins.get(root) ?? read(root);
        plugins.set(root, plugin);
        byFolder.set(folder, plugin);
        return plugin;
    };
}
/** The manifest is another tool's file, so one that can't be read only leaves the plugin its folder's name. */
function readName(tree, store, path, problems) {
    let reason = 'its "name" must be 1 to 64 letters, digits, ".", "_" or "-".';
    try {
        const manifest = manifestSchema.safeParse(JSON.parse(store.text(path)));
        if (manifest.success)
            return manifest.data.name;
    }
    catch (error) {
        reason =
            error instanceof SyntaxError
                ? 'it is not valid JSON. Look for a comment, a comma after the last field, or a code fence.'
                : unwrapInputError(error)
                    .map(({ message }) => message.replace(/^is /, 'it is '))
                    .join(' ');
    }
    problems.push(warningAt({ path: tree.locate(path) }, UNNAMED + reason));
    return undefined;
}
/** Whether a manifest gave its plugin no name. It is read from the message, as that is what packs store. */
export function isPluginManifestWarning({ message }) {
    return message.startsWith(UNNAMED);
}
