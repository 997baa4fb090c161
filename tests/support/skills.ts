import { stringify } from 'yaml';
import { readCatalogText, type Catalog } from '../../core/catalog/catalog.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { formatDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { scratch } from './scratch.ts';

export const skillMd = (name: string, body = `Body of ${name}.`, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`;

export const skillEntry = (id: string, more = `content: {body: Body of ${id}.}`) =>
  `id: ${id}\ndescription: About ${id}.\n${more}\n`;

export const idsIn = (catalog: Catalog) => [...catalog.skills.keys()];

export const bodyIn = (catalog: Catalog, id: string) => readCatalogText(catalog, catalog.skills.get(id)!.body);

export const fileIn = (catalog: Catalog, id: string, path: string) =>
  catalog.libraries.get(catalog.skills.get(id)!.library)!.get(path)!;

/** Formats each problem as the CLI prints it. */
export const formatProblems = ({ problems }: { problems: readonly Diagnostic[] }) =>
  problems.map((problem) => `${problem.severity}: ${formatDiagnostic(problem)}`);

// Each of these returns one file at its usual path, for `loadTestCatalog`.

export const skillMdFile = (name: string, description: string, body = '', more: object = {}) => ({
  [`agent_skills/${name}/SKILL.md`]: `---\n${stringify({ name, description, ...more })}---\n${body}\n`,
});

export const skillEntryFile = (id: string, fields: object) => ({
  [`agent_skills/${id}.yaml`]: stringify({ id, content: { body: `BODY_OF_${id}` }, ...fields }),
});

export const providerFile = (id: string, fields: object = {}) => ({
  [`agent_providers/${id}.yaml`]: stringify({ id, type: 'openai', ...fields }),
});

export const loadTestCatalog = (...files: Record<string, string>[]) =>
  loadCatalogFolder(scratch(Object.assign({}, ...files)));
