import { join } from 'node:path';
import type { Io } from '../../client/io.ts';
import { loadLocalCatalog, type CatalogOptions } from '../../client/local/catalog.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import type { FileTree } from '../../core/catalog/file-tree.ts';
import { mergeCatalogs } from '../../core/catalog/layers.ts';
import { walkFolder } from '../../core/catalog/load/folder.ts';
import { loadCatalogTree } from '../../core/catalog/load/load.ts';
import type { Environment } from '../../core/environment.ts';
import { formatDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';

export interface SkillLayer {
  name: string;
  catalog: Catalog;
  /** The layer's files, if it is a local folder. */
  tree?: FileTree;
  /** The folder's path, if it is editable. */
  dir?: string;
}

export type EditableLayer = Required<SkillLayer>;

export const isEditableLayer = (layer: SkillLayer | undefined): layer is EditableLayer => layer?.dir !== undefined;

/** The current layers of a catalog. */
export interface LayerStack {
  /** Lowest precedence first. */
  layers: SkillLayer[];
  /** Warnings about layers that could not be read. */
  problems: Diagnostic[];
}

export interface SkillSource {
  /** Rereads the catalog on every call, as a run does. */
  load(): Promise<LayerStack>;
  /** The environment that workers would have. Absent for a cluster, where only the workers know it. */
  env?: Environment;
  /** The message for an attempt to edit a read-only layer, with what to do instead. */
  readOnly: string;
}

export const mergeLayers = ({ layers }: LayerStack): Catalog => mergeCatalogs(layers.map(({ catalog }) => catalog));

/** The catalog that a local run uses. Only the `--catalog` folders are editable. A bad path throws immediately. */
export function createFolderSkillSource(options: CatalogOptions, io: Pick<Io, 'env' | 'packageRoot'>): SkillSource {
  const load = (): LayerStack => {
    const config = join(io.packageRoot, 'config');
    const shipped = loadFolderLayer('shipped', config);
    const own = (options.catalog ?? []).map((dir) => ({ ...loadFolderLayer(dir, dir), dir }));
    const base = loadLocalCatalog({ ...options, catalog: [] }, io);
    const skills = new Map([...base.skills].filter(([, { library }]) => !shipped.catalog.libraries.has(library)));
    const problems = base.problems.filter((problem) => !formatDiagnostic(problem).startsWith(config));
    const imported = { name: 'agentic-orchestration', catalog: { ...base, skills, problems } };
    return { layers: [shipped, ...(skills.size + problems.length > 0 ? [imported] : []), ...own], problems: [] };
  };
  load();
  return {
    load: () => Promise.resolve().then(load),
    env: io.env,
    readOnly: 'Only skills in a folder given with --catalog DIR can be changed here.',
  };
}

function loadFolderLayer(name: string, dir: string): SkillLayer {
  const tree = walkFolder(dir);
  return { name, tree, catalog: loadCatalogTree(tree) };
}
