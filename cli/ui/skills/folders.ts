import { join } from 'node:path';
import { loadTree } from '../../../core/catalog/load/load.ts';
import { walkFolder } from '../../../core/catalog/load/walk.ts';
import { formatProblem } from '../../../core/input/problem.ts';
import { localCatalog } from '../../catalog-options.ts';
import type { CatalogOptions } from '../../catalog-options.ts';
import type { Terminal } from '../../terminal.ts';
import type { Layer, SkillSource, Stack } from './layer.ts';

/** The catalog of a local run. Only the folders of `--catalog` can be changed. A bad path throws at once. */
export function folderSkills(options: CatalogOptions, terminal: Pick<Terminal, 'env' | 'packageRoot'>): SkillSource {
  const load = (): Stack => {
    const config = join(terminal.packageRoot, 'config');
    const shipped = folderLayer('shipped', config);
    const own = (options.catalog ?? []).map((dir) => ({ ...folderLayer(dir, dir), dir }));
    const base = localCatalog({ ...options, catalog: [] }, terminal);
    const skills = new Map([...base.skills].filter(([, { library }]) => !shipped.catalog.libraries.has(library)));
    const problems = base.problems.filter((problem) => !formatProblem(problem).startsWith(config));
    const imported = { name: 'agentic-orchestration', catalog: { ...base, skills, problems } };
    return { layers: [shipped, ...(skills.size + problems.length > 0 ? [imported] : []), ...own], problems: [] };
  };
  load();
  return {
    load: () => Promise.resolve().then(load),
    env: terminal.env,
    readOnly: 'Only skills in a folder given with --catalog DIR can be changed here.',
  };
}

function folderLayer(name: string, dir: string): Layer {
  const tree = walkFolder(dir);
  return { name, tree, catalog: loadTree(tree) };
}
