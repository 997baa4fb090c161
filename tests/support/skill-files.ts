import { readText } from '../../core/catalog/catalog.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { formatProblem } from '../../core/input/problem.ts';
import type { Problem } from '../../core/input/problem.ts';

export const skillMd = (name: string, body = `Body of ${name}.`, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`;

export const skillEntry = (id: string, more = `content: {body: Body of ${id}.}`) =>
  `id: ${id}\ndescription: About ${id}.\n${more}\n`;

export const idsIn = (catalog: Catalog) => [...catalog.skills.keys()];

export const bodyIn = (catalog: Catalog, id: string) => readText(catalog, catalog.skills.get(id)!.body);

export const fileIn = (catalog: Catalog, id: string, path: string) =>
  catalog.libraries.get(catalog.skills.get(id)!.library)!.get(path)!;

/** Each problem as a command prints it. */
export const said = ({ problems }: { problems: readonly Problem[] }) =>
  problems.map((problem) => `${problem.severity}: ${formatProblem(problem)}`);
