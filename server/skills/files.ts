import { readCatalogText } from '../../core/catalog/catalog.ts';
import { parseNotLoaded } from '../../core/catalog/errors.ts';
import type { FileTree } from '../../core/catalog/file-tree.ts';
import { ContentStore } from '../../core/catalog/load/content-store.ts';
import { findDefinitions } from '../../core/catalog/load/load.ts';
import { sha256Hex } from '../../core/digest.ts';
import { isErrorDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { compareText, didYouMean } from '../../core/text.ts';
import { HttpError } from '../api/request.ts';
import type { SkillDetail } from '../api/responses.ts';
import { isEditableLayer, mergeLayers, type LayerStack, type SkillLayer } from './source.ts';

/** Each loaded skill's own files: the one with its body, the one that defines it, and its resources. */
export function listFilesBySkill({ catalog, tree }: SkillLayer, only?: string): Map<string, string[]> {
  // Only an entry has its body elsewhere, and finding where reads every definition again.
  const skills = [...catalog.skills].filter(([id]) => id === (only ?? id));
  const hasEntry = skills.some(([, { format }]) => format === 'entry');
  const drafts = tree && hasEntry ? findDefinitions(tree, new ContentStore(tree)).parsedSkills : [];
  const bodies = new Map(drafts.map(({ skill, path, bodyPath }) => [`${skill.id}\n${path}`, bodyPath]));
  return new Map(
    skills.map(([id, { source, files }]) => {
      return [id, [...new Set([bodies.get(`${id}\n${source}`) ?? source, source, ...files])]];
    }),
  );
}

/** `path` must be one that `ListedFiles` found. Text in another encoding is decoded only where `toRepair`. */
export function readSkillSourceFile(
  layer: SkillLayer,
  id: string,
  path: string,
  toRepair = false,
): Pick<SkillDetail, 'content' | 'version'> {
  const bytes = layer.tree ? layer.tree.files.get(path)?.read() : readPackedBytes(layer, id, path);
  if (!bytes) throw new HttpError(404, `${path} has been deleted or moved.`);
  return { content: decodeUtf8(bytes) ?? (toRepair ? decodeLegacy(bytes) : null), version: sha256Hex(bytes) };
}

/** What Windows editors write where it is not UTF-8. The user sees the result before it is saved. */
function decodeLegacy(bytes: Uint8Array): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  return new TextDecoder(encoding ?? 'windows-1252').decode(bytes);
}

/** A pack keeps a skill's body and resources, but not the file that defined it. */
function readPackedBytes({ catalog }: SkillLayer, id: string, path: string): Uint8Array {
  const skill = catalog.skills.get(id);
  const file = skill && catalog.libraries.get(skill.library)?.get(path);
  return file ? catalog.read(file) : Buffer.from(skill ? readCatalogText(catalog, skill.body) : '');
}

function decodeUtf8(bytes: Uint8Array): string | null {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** The tree as it would be with this file written. */
export function withWrittenFile(tree: FileTree, path: string, content: string): FileTree {
  const bytes = Buffer.from(content);
  const old = tree.files.get(path);
  const stat = (): { bytes: number; executable: boolean } => ({ bytes: bytes.length, executable: false });
  const file = { real: old?.real ?? path, linked: old?.linked ?? false, stat, read: () => bytes };
  const others = [...tree.files].map(
    ([each, it]) => [each, it.real === file.real ? { ...file, linked: it.linked } : it] as const,
  );
  return { ...tree, files: new Map([...others, [path, file] as const].sort(([a], [b]) => compareText(a, b))) };
}

// Finds the files behind a skill's id, also while the skill does not load.

export interface LocatedSkill {
  id: string;
  layer: SkillLayer;
  /** Its own, the one with its body first. */
  files: string[];
  sharedFiles: string[];
  /** Why it does not load. Absent where it does. */
  errors?: Diagnostic[];
}

/** The definitions of an editable folder that do not load, by id or else by path. */
export function findNotLoaded(layer: SkillLayer): Map<string, { source: string; errors: Diagnostic[] }> {
  const found = new Map<string, { source: string; errors: Diagnostic[] }>();
  if (!isEditableLayer(layer)) return found;
  for (const error of layer.catalog.problems.filter(isErrorDiagnostic)) {
    const entry = parseNotLoaded(error);
    if (!layer.tree.files.has(error.path) || (entry && entry.noun !== 'skill')) continue;
    const isFree =
      entry && !layer.catalog.skills.has(entry.id) && (found.get(entry.id)?.source ?? error.path) === error.path;
    const id = isFree ? entry.id : error.path;
    found.set(id, { source: error.path, errors: [...(found.get(id)?.errors ?? []), error] });
  }
  return found;
}

function findInLayer(layer: SkillLayer, id: string): LocatedSkill | undefined {
  const skill = layer.catalog.skills.get(id);
  if (skill) return { id, layer, files: listFilesBySkill(layer, id).get(id) ?? [], sharedFiles: skill.sharedFiles };
  const { source, errors } = findNotLoaded(layer).get(id) ?? {};
  if (source === undefined) return undefined;
  return { id, layer, files: [source], sharedFiles: [], errors };
}

/** The skill that a run would get by this id, or the definition that fails to give it one. */
export function findSkillInStack({ layers }: LayerStack, id: string): LocatedSkill | undefined {
  for (const layer of layers.toReversed()) {
    const found = findInLayer(layer, id);
    if (found) return found;
  }
  return undefined;
}

export function requireSkillInStack(stack: LayerStack, id: string): LocatedSkill {
  const found = findSkillInStack(stack, id);
  if (found) return found;
  throw new HttpError(404, `There is no skill "${id}".${didYouMean(id, mergeLayers(stack).skills.keys())}`);
}

/**
 * The editable files that this server has listed, by skill. Such a file can still be read and written after its skill
 * has been broken, renamed or deleted on disk. No other path that a client sends is ever opened.
 */
export class ListedFiles {
  readonly #folders = new Map<string, Map<string, string>>();

  add({ id, layer: { dir }, files, sharedFiles }: LocatedSkill): void {
    if (dir === undefined) return;
    const folders = this.#folders.get(id) ?? new Map<string, string>();
    for (const path of [...files, ...sharedFiles]) folders.set(path, dir);
    this.#folders.set(id, folders);
  }

  getPaths(id: string): string[] {
    return [...(this.#folders.get(id)?.keys() ?? [])];
  }

  /** The skill with one of its files, the first by default. */
  locate(stack: LayerStack, id: string, wanted: string | undefined): LocatedSkill & { path: string } {
    const found = findSkillInStack(stack, id);
    const path = found && [...found.files, ...found.sharedFiles].find((each) => each === (wanted ?? each));
    const listedIn = wanted === undefined ? undefined : this.#folders.get(id)?.get(wanted);
    const layer = stack.layers.find(({ dir }) => dir !== undefined && dir === listedIn);
    if (found && path !== undefined && (!layer || layer === found.layer)) return { ...found, path };
    if (layer && wanted !== undefined) {
      const errors =
        findInLayer(layer, id)?.errors ?? layer.catalog.problems.filter((problem) => problem.path === wanted);
      return { id, layer, files: [wanted], sharedFiles: [], errors, path: wanted };
    }
    const { files } = requireSkillInStack(stack, id);
    throw new HttpError(404, `The skill "${id}" has no file "${wanted}". It has ${files.join(', ')}.`);
  }
}
