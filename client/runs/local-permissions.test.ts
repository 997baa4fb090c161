import { expect, it } from 'vitest';
import { expandText, manifestText, smallCatalog } from '../../tests/support/workflow.ts';
import { buildStepGraph, whyShellIsNeeded } from './local-permissions.ts';

function whyNeeded(written: object[], more: { workspace?: object } = { workspace: {} }) {
  const catalog = smallCatalog({
    'mcp_providers/files.yaml': 'id: files\nstdio: {command: npx}',
    'mcp_providers/search.yaml': 'id: search\nstreamable_http: {url: "https://search.test/mcp"}',
  });
  const { steps } = expandText(manifestText({ steps: written, ...more }), catalog);
  return whyShellIsNeeded(steps, buildStepGraph(steps, more.workspace));
}

const agent = (id: string, fields: object = {}) => ({ id, agent: 'echo', description: 'Work.', ...fields });
const edit = { tools: ['edit'] };
const stdio = { mcpProviders: ['files'] };
const script = (after: string) => ({ id: 'last', dependsOn: [after], run: 'make' });

it.each([
  ['a shell', [agent('last', { tools: ['shell'] })]],
  ['verify after edit', [agent('last', { ...edit, verify: 'make' })]],
  ['verify after a stdio server', [agent('last', { ...stdio, verify: 'make' })]],
  ['a stdio server beside edit', [agent('last', { ...edit, ...stdio })]],
  ['a later script', [agent('a', edit), script('a')]],
  ['a script two steps later', [agent('a', edit), agent('b', { dependsOn: ['a'] }), script('b')]],
  ['a script after a fan', [agent('a', { ...edit, forEach: '[1, 2]' }), script('a')]],
  ['a script after a stdio server', [agent('a', stdio), script('a')]],
  ['a script after a step that can write only notes', [agent('a', { ...edit, scope: [] }), script('a')]],
  ['a later verify', [agent('a', edit), agent('last', { dependsOn: ['a'], verify: 'make' })]],
  ['a later stdio server', [agent('a', edit), agent('last', { dependsOn: ['a'], ...stdio })]],
])('needs --allow-shell for %s', (_, steps) => {
  expect(whyNeeded(steps)).toMatch(/^step "last" .* Add --allow-shell/);
});

it.each([
  ['edit beside an HTTP server', [agent('a', { ...edit, mcpProviders: ['search'] })]],
  ['a stdio server alone', [agent('a', stdio)]],
  ['verify after read', [agent('a', { tools: ['read'], verify: 'make' })]],
  ['a script before edit', [{ id: 'a', run: 'make' }, agent('b', { ...edit, dependsOn: ['a'] })]],
])('needs no flag for %s', (_, steps) => {
  expect(whyNeeded(steps)).toBeUndefined();
});

it('needs no flag for a later script if no workspace passes files to it', () => {
  expect(whyNeeded([agent('a', edit), script('a')], {})).toBeUndefined();
});
