import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { sample, samples } from '../../../tests/support/paths.ts';
import { define, expandText, catchInputError } from '../../../tests/support/workflow.ts';
import { loadCatalogFolder } from '../../catalog/load/folder.ts';
import { printManifest } from '../../parse/yaml.ts';

const files = { id: 'files', required_env: ['ROOT'], stdio: { command: 'npx', args: ['${ROOT}'] } };
const file = (...lists: unknown[]) =>
  stringify({
    workflow: {
      mcp_providers: [files],
      tasks: lists.map((list, at) => ({
        id: `t${at}`,
        agent_provider_id: 'echo',
        description: 'Work.',
        mcp_providers: list,
      })),
    },
  });

it('moves inline servers into the manifest, which runs the same steps', () => {
  const text = file(undefined, [], ['files', { id: 'web', streamable_http: { url: 'http://web.test' } }], [files]);
  const { manifest } = define(text);
  expect(manifest.spec.mcpProviders).toEqual([
    { id: 'files', requiredEnv: ['ROOT'], stdio: { command: 'npx', args: ['${ROOT}'] } },
    { id: 'web', streamableHttp: { url: 'http://web.test' } },
  ]);
  const { steps } = expandText(text);
  expect(steps.map(({ spec }) => spec.mcpProviders)).toEqual([['files'], [], ['files', 'web'], ['files']]);
  expect(expandText(printManifest(manifest)).steps).toEqual(steps);
});

it.each([
  [{ id: 'files', stdio: { command: 'other' } }, 'two different MCP servers have the id "files"'],
  [{ id: 'crew', ref: 'crewai-amp:x' }, "ref is CrewAI's own, and is not supported"],
  ['https://web.test/mcp', 'names no MCP server'],
])('refuses the item %j', (item, message) => {
  expect(catchInputError(() => expandText(file([item])))).toContain(message);
});

it.skipIf(!samples).each([
  ['filesystem', 'filesystem_local'],
  ['fetch_sidecar', 'fetch_url'],
])('validates the sample %s', { tags: ['optional'] }, (name, server) => {
  const text = readFileSync(sample(`agentic-orchestration/config/workflows/workflow_${name}_smoke.yaml`), 'utf8');
  const catalog = loadCatalogFolder(sample('agentic-orchestration/config'));
  expect([...expandText(text, catalog).pinned.mcpServers.keys()]).toEqual([server]);
  expect(catalog.problems.filter(({ path }) => path.startsWith('mcp_providers'))).toEqual([]);
});
