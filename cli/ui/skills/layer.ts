import type { Catalog } from '../../../core/catalog/catalog.ts';
import { mergeCatalogs } from '../../../core/catalog/layers.ts';
import type { FileTree } from '../../../core/catalog/load/file-tree.ts';
import type { Environment } from '../../../core/environment.ts';
import type { Problem } from '../../../core/input/problem.ts';

export interface Layer {
  name: string;
  catalog: Catalog;
  /** Its files, where it is a folder of this machine. */
  tree?: FileTree;
  /** That folder, where it may be written to. */
  dir?: string;
}

/** A layer that can be changed. */
export type Folder = Required<Layer>;

export const isFolder = (layer: Layer | undefined): layer is Folder => layer?.dir !== undefined;

/** A catalog as it is now. */
export interface Stack {
  /** The lowest first. */
  layers: Layer[];
  /** Why a layer may be missing. */
  problems: Problem[];
}

export interface SkillSource {
  /** Reads anew each time, as a run does. */
  load(): Promise<Stack>;
  /** The variables that workers would have. Absent for a cluster, where only they know them. */
  env?: Environment;
  /** Why a layer without `dir` can't be changed, and what to do instead. */
  readOnly: string;
}

export const merged = ({ layers }: Stack): Catalog => mergeCatalogs(layers.map(({ catalog }) => catalog));
