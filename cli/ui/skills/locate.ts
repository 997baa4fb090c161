// Finds the files behind a skill's id, also while the skill does not load.
import { notLoadedEntry } from '../../../core/catalog/load/fields.ts';
import { didYouMean, isError } from '../../../core/input/problem.ts';
import type { Problem } from '../../../core/input/problem.ts';
import { Refusal } from '../refusal.ts';
import { filesBySkill } from './files.ts';
import { isFolder, merged } from './layer.ts';
import type { Layer, Stack } from './layer.ts';

export interface SkillFiles {
  id: string;
  layer: Layer;
  /** Its own, the one with its body first. */
  files: string[];
  sharedFiles: string[];
  /** Why it does not load. Absent where it does. */
  errors?: Problem[];
}

/** The definitions of an editable folder that do not load, by id or else by path. */
export function notLoadedIn(layer: Layer): Map<string, { source: string; errors: Problem[] }> {
  const found = new Map<string, { source: string; errors: Problem[] }>();
  if (!isFolder(layer)) return found;
  for (const error of layer.catalog.problems.filter(isError)) {
    const entry = notLoadedEntry(error);
    if (!layer.tree.files.has(error.path) || (entry && entry.noun !== 'skill')) continue;
    const isFree =
      entry && !layer.catalog.skills.has(entry.id) && (found.get(entry.id)?.source ?? error.path) === error.path;
    const id = isFree ? entry.id : error.path;
    found.set(id, { source: error.path, errors: [...(found.get(id)?.errors ?? []), error] });
  }
  return found;
}

function findIn(layer: Layer, id: string): SkillFiles | undefined {
  const skill = layer.catalog.skills.get(id);
  if (skill) return { id, layer, files: filesBySkill(layer, id).get(id) ?? [], sharedFiles: skill.sharedFiles };
  const { source, errors } = notLoadedIn(layer).get(id) ?? {};
  if (source === undefined) return undefined;
  return { id, layer, files: [source], sharedFiles: [], errors };
}

/** The skill that a run would get by this id, or the definition that fails to give it one. */
export function findSkill({ layers }: Stack, id: string): SkillFiles | undefined {
  for (const layer of layers.toReversed()) {
    const found = findIn(layer, id);
    if (found) return found;
  }
  return undefined;
}

export function requireSkill(stack: Stack, id: string): SkillFiles {
  const found = findSkill(stack, id);
  if (found) return found;
  throw new Refusal(404, `There is no skill "${id}".${didYouMean(id, merged(stack).skills.keys())}`);
}

/**
 * The editable files that this server has listed, by skill. Such a file can still be read and written after its skill
 * has been broken, renamed or deleted on disk. No other path that a client sends is ever opened.
 */
export class ListedFiles {
  readonly #folders = new Map<string, Map<string, string>>();

  add({ id, layer: { dir }, files, sharedFiles }: SkillFiles): void {
    if (dir === undefined) return;
    const folders = this.#folders.get(id) ?? new Map<string, string>();
    for (const path of [...files, ...sharedFiles]) folders.set(path, dir);
    this.#folders.set(id, folders);
  }

  pathsOf(id: string): string[] {
    return [...(this.#folders.get(id)?.keys() ?? [])];
  }

  /** The skill with one of its files, the first by default. */
  locate(stack: Stack, id: string, wanted: string | undefined): SkillFiles & { path: string } {
    const found = findSkill(stack, id);
    const path = found && [...found.files, ...found.sharedFiles].find((each) => each === (wanted ?? each));
    const listedIn = wanted === undefined ? undefined : this.#folders.get(id)?.get(wanted);
    const layer = stack.layers.find(({ dir }) => dir !== undefined && dir === listedIn);
    if (found && path !== undefined && (!layer || layer === found.layer)) return { ...found, path };
    if (layer && wanted !== undefined) {
      const errors = findIn(layer, id)?.errors ?? layer.catalog.problems.filter((problem) => problem.path === wanted);
      return { id, layer, files: [wanted], sharedFiles: [], errors, path: wanted };
    }
    const { files } = requireSkill(stack, id);
    throw new Refusal(404, `The skill "${id}" has no file "${wanted}". It has ${files.join(', ')}.`);
  }
}
