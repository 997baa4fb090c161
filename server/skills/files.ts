import { isUtf8 } from 'node:buffer';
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

export interface LocatedSkill {
  id: string;
  layer: SkillLayer;
  /** The skill's own files, starting with the one that has its body. */
  files: string[];
  sharedFiles: string[];
  /** Why the skill fails to load. Absent if it loads. */
  errors?: Diagnostic[];
}

/** Finds the skill that a run would get for this id, or the definition that fails to load it. */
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

function findInLayer(layer: SkillLayer, id: string): LocatedSkill | undefined {
  const skill = layer.catalog.skills.get(id);
  if (skill) return { id, layer, files: listFilesBySkill(layer, id).get(id) ?? [], sharedFiles: skill.sharedFiles };
  const { source, errors } = findNotLoaded(layer).get(id) ?? {};
  return source === undefined ? undefined : { id, layer, files: [source], sharedFiles: [], errors };
}

/** Finds the definitions in an editable layer that fail to load, keyed by id or else by path. */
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

/**
 * The editable files that this server has listed, by skill. Such a file can still be read and written after its skill
 * has been broken, renamed or deleted on disk. No other path from a client is ever opened.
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

  /** Finds the skill and one of its files, by default the first. */
  locate(stack: LayerStack, id: string, wanted: string | undefined): LocatedSkill & { path: string } {
    const found = findSkillInStack(stack, id);
    const path = found && [...found.files, ...found.sharedFiles].find((each) => each === (wanted ?? each));
    const listedIn = wanted === undefined ? undefined : this.#folders.get(id)?.get(wanted);
    const layer = stack.layers.find(({ dir }) => dir !== undefined && dir === listedIn);
    if (found && path !== undefined && (!layer || layer === found.layer)) return { ...found, path };
    if (layer && wanted !== undefined) {
      const errors = findInLayer(layer, id)?.errors ?? layer.catalog.problems.filter((it) => it.path === wanted);
      return { id, layer, files: [wanted], sharedFiles: [], errors, path: wanted };
    }
    const { files } = requireSkillInStack(stack, id);
    throw new HttpError(404, `The skill "${id}" has no file "${wanted}". It has ${files.join(', ')}.`);
  }
}

/** Lists each loaded skill's own files: the one with its body, its definition, and its resources. */
export function listFilesBySkill({ catalog, tree }: SkillLayer, only?: string): Map<string, string[]> {
  // Only a YAML entry can have its body in another file, and finding that file rereads every definition.
  const skills = [...catalog.skills].filter(([id]) => id === (only ?? id));
  const hasEntry = skills.some(([, { format }]) => format === 'entry');
  const parsed = tree && hasEntry ? findDefinitions(tree, new ContentStore(tree)).parsedSkills : [];
  const bodies = new Map(parsed.map(({ skill, path, bodyPath }) => [`${skill.id}\n${path}`, bodyPath]));
  const findBody = (id: string, source: string): string => bodies.get(`${id}\n${source}`) ?? source;
  return new Map(skills.map(([id, { source, files }]) => [id, [...new Set([findBody(id, source), source, ...files])]]));
}

type SkillRef = Pick<LocatedSkill, 'layer' | 'id'>;
type FileContent = Pick<SkillDetail, 'content' | 'version'>;

/** `path` must come from `ListedFiles`. Text that is not UTF-8 is decoded only with `toRepair`. */
export function readSkillSourceFile({ layer, id }: SkillRef, path: string, toRepair = false): FileContent {
  const bytes = layer.tree ? layer.tree.files.get(path)?.read() : readPackedBytes(layer, id, path);
  if (!bytes) throw new HttpError(404, `${path} has been deleted or moved.`);
  const content = isUtf8(bytes) ? Buffer.from(bytes).toString() : toRepair ? decodeLegacy(bytes) : null;
  return { content, version: sha256Hex(bytes) };
}

/** Decodes the encodings that Windows editors use besides UTF-8. The user sees the result before it is saved. */
function decodeLegacy(bytes: Uint8Array): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  return new TextDecoder(encoding ?? 'windows-1252').decode(bytes);
}

/** A pack has a skill's body and resources, but not the file that defined it. */
function readPackedBytes({ catalog }: SkillLayer, id: string, path: string): Uint8Array {
  const skill = catalog.skills.get(id);
  const file = skill && catalog.libraries.get(skill.library)?.get(path);
  return file ? catalog.read(file) : Buffer.from(skill ? readCatalogText(catalog, skill.body) : '');
}

/** Returns the tree as it would be after writing this file. */
export function withWrittenFile(tree: FileTree, path: string, content: string): FileTree {
  const bytes = Buffer.from(content);
  const old = tree.files.get(path);
  const stat = (): { bytes: number; executable: boolean } => ({ bytes: bytes.length, executable: false });
  const file = { real: old?.real ?? path, linked: old?.linked ?? false, stat, read: () => bytes };
  const files = new Map(tree.files).set(path, file);
  for (const [each, { real, linked }] of files) if (real === file.real) files.set(each, { ...file, linked });
  return { ...tree, files: new Map([...files].sort(([a], [b]) => compareText(a, b))) };
}
