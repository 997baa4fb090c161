import { stringify } from 'yaml';
import { readText } from '../../core/catalog/catalog.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { loadFolder } from '../../core/catalog/folder.ts';
import { formatProblem } from '../../core/input/problem.ts';
import type { Problem } from '../../core/input/problem.ts';
import { scratch } from './scratch.ts';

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

// Each of these gives one file in its usual place, for `catalogOf`.

export const skillMdFile = (name: string, description: string, body = '', more: object = {}) => ({
  [`agent_skills/${name}/SKILL.md`]: `---\n${stringify({ name, description, ...more })}---\n${body}\n`,
});

export const skillEntryFile = (id: string, fields: object) => ({
  [`agent_skills/${id}.yaml`]: stringify({ id, content: { body: `BODY_OF_${id}` }, ...fields }),
});

export const providerFile = (id: string, fields: object = {}) => ({
  [`agent_providers/${id}.yaml`]: stringify({ id, type: 'openai', ...fields }),
});

export const catalogOf = (...files: Record<string, string>[]) => loadFolder(scratch(Object.assign({}, ...files)));
