import { byText, readText } from '../../../core/catalog/catalog.ts';
import { findDefinitions } from '../../../core/catalog/load/definitions.ts';
import type { FileTree } from '../../../core/catalog/load/file-tree.ts';
import { Shelf } from '../../../core/catalog/load/shelf.ts';
import { digestOf } from '../../../core/digest.ts';
import type { SkillDetail } from '../api.ts';
import { Refusal } from '../refusal.ts';
import type { Layer } from './layer.ts';

/** Each loaded skill's own files: the one with its body, the one that defines it, and its resources. */
export function filesBySkill({ catalog, tree }: Layer, only?: string): Map<string, string[]> {
  // Only an entry has its body elsewhere, and finding where reads every definition again.
  const skills = [...catalog.skills].filter(([id]) => id === (only ?? id));
  const hasEntry = skills.some(([, { format }]) => format === 'entry');
  const drafts = tree && hasEntry ? findDefinitions(tree, new Shelf(tree)).drafts : [];
  const bodies = new Map(drafts.map(({ skill, path, bodyPath }) => [`${skill.id}\n${path}`, bodyPath]));
  return new Map(
    skills.map(([id, { source, files }]) => {
      return [id, [...new Set([bodies.get(`${id}\n${source}`) ?? source, source, ...files])]];
    }),
  );
}

/** `path` must be one that `ListedFiles` found. Text in another encoding is decoded only where `toRepair`. */
export function readFile(
  layer: Layer,
  id: string,
  path: string,
  toRepair = false,
): Pick<SkillDetail, 'content' | 'version'> {
  const bytes = layer.tree ? layer.tree.files.get(path)?.read() : packedBytes(layer, id, path);
  if (!bytes) throw new Refusal(404, `${path} has been deleted or moved.`);
  return { content: textIn(bytes) ?? (toRepair ? decodeLegacy(bytes) : null), version: digestOf(bytes) };
}

/** What Windows editors write where it is not UTF-8. The user sees the result before it is saved. */
function decodeLegacy(bytes: Uint8Array): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  return new TextDecoder(encoding ?? 'windows-1252').decode(bytes);
}

/** A pack keeps a skill's body and resources, but not the file that defined it. */
function packedBytes({ catalog }: Layer, id: string, path: string): Uint8Array {
  const skill = catalog.skills.get(id);
  const file = skill && catalog.libraries.get(skill.library)?.get(path);
  return file ? catalog.read(file) : Buffer.from(skill ? readText(catalog, skill.body) : '');
}

function textIn(bytes: Uint8Array): string | null {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** The tree as it would be with this file written. */
export function withFile(tree: FileTree, path: string, content: string): FileTree {
  const bytes = Buffer.from(content);
  const old = tree.files.get(path);
  const stat = (): { bytes: number; executable: boolean } => ({ bytes: bytes.length, executable: false });
  const file = { real: old?.real ?? path, linked: old?.linked ?? false, stat, read: () => bytes };
  const others = [...tree.files].map(
    ([each, it]) => [each, it.real === file.real ? { ...file, linked: it.linked } : it] as const,
  );
  return { ...tree, files: new Map([...others, [path, file] as const].sort(([a], [b]) => byText(a, b))) };
}
