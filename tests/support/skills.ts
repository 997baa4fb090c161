import { stringify } from 'yaml';
import { loadFolder } from '../../core/catalog/folder.ts';
import { scratch } from './scratch.ts';

export const skillMd = (name: string, description: string, body = '', more: object = {}) => ({
  [`agent_skills/${name}/SKILL.md`]: `---\n${stringify({ name, description, ...more })}---\n${body}\n`,
});

export const skillEntry = (id: string, fields: object) => ({
  [`agent_skills/${id}.yaml`]: stringify({ id, content: { body: `BODY_OF_${id}` }, ...fields }),
});

export const provider = (id: string, fields: object = {}) => ({
  [`agent_providers/${id}.yaml`]: stringify({ id, type: 'openai', ...fields }),
});

export const catalogOf = (...files: Record<string, string>[]) => loadFolder(scratch(Object.assign({}, ...files)));
