import type { Problem } from '../../input/problem.ts';
import type { Catalog } from '../catalog.ts';
import { isEmpty } from '../contents.ts';
import type { FileTree } from '../load/file-tree.ts';
import { splitMarkdown } from '../load/frontmatter.ts';
import { byPlace, loadTree } from '../load/load.ts';
import { Shelf } from '../load/shelf.ts';
import { nameByPlace } from '../load/skill-file.ts';
import { walkFolder } from '../load/walk.ts';
import { checkAlike } from './alike.ts';
import { checkBody, costsOf } from './cost.ts';
import type { Cost } from './cost.ts';
import { checkLinks } from './links.ts';
import { checkSpecification } from './specification.ts';

export interface Lint {
  /** Those of loading, and what loading lets pass. Their paths are relative to the folder. */
  problems: Problem[];
  costs: Cost[];
  isEmpty: boolean;
}

export type SkillIds = Pick<ReadonlySet<string>, 'has'>;

export function lintFolder(dir: string, below?: SkillIds): Lint {
  const tree = walkFolder(dir);
  return lintTree(tree, loadTree(tree), below);
}

/** `catalog` is what the tree loads as. `below` has the ids of the lower layers' skills. */
export function lintTree(tree: FileTree, catalog: Catalog, below?: SkillIds): Lint {
  const skills = [...catalog.skills.values()];
  const shelf = new Shelf(tree);
  const written = skills
    .filter(({ format }) => format === 'SKILL.md')
    .map(({ id, source }) => ({ id, source, markdown: splitMarkdown(shelf.text(source)) }));
  const problems = [
    ...catalog.problems,
    ...written.flatMap(({ id, source, markdown }) =>
      checkSpecification(markdown, source, nameByPlace(tree, source), below?.has(id) ?? false),
    ),
    ...skills.flatMap((skill) => checkBody(catalog, skill)),
    ...checkLinks(tree, catalog, new Map(written.map(({ id, markdown }) => [id, markdown.bodyLine]))),
    ...checkAlike(skills),
  ];
  return { problems: problems.sort(byPlace), costs: costsOf(catalog), isEmpty: isEmpty(catalog) };
}
