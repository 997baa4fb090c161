import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { bodyIn, skillEntry } from '../../tests/support/skills.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { loadLocalCatalog } from './catalog.ts';

const root = (body: string, ...ids: string[]) =>
  scratch(Object.fromEntries(ids.map((id) => [`${id}.yaml`, skillEntry(id, `content: {body: ${body}}`)])));

it('merges the main path, the extra paths and each --catalog over the shipped catalog', () => {
  const terminal = fakeTerminal({
    AGENTIC_AGENT_SKILLS_CATALOG: root('main', 'pr_review', 'a'),
    AGENTIC_EXTRA_AGENT_SKILLS_PATH: [root('extra-1', 'a', 'b'), root('extra-2', 'b', 'c'), ''].join(delimiter),
  });
  const catalog = loadLocalCatalog({ catalog: [root('flag-1', 'c', 'd'), root('flag-2', 'd')] }, terminal);
  const bodies = ['pr_review', 'a', 'b', 'c', 'd'].map((id) => bodyIn(catalog, id));
  expect(bodies).toEqual(['main', 'extra-1', 'extra-2', 'flag-1', 'flag-2']);
  expect(bodyIn(catalog, 'echo_skill')).toContain('SKILL_ECHO_OK');
});

it('prefers a flag to its variable, and reads one file without its siblings', () => {
  const terminal = fakeTerminal({ AGENTIC_AGENT_SKILLS_CATALOG: root('variable', 'a') });
  const { skills } = loadLocalCatalog({ agentSkillsCatalog: join(root('flag', 'b', 'c'), 'b.yaml') }, terminal);
  expect(['a', 'b', 'c'].filter((id) => skills.has(id))).toEqual(['b']);
});

it('reads providers from a list in a file and from folders', () => {
  const file = join(scratch({ 'all.yaml': 'agent_providers: [{id: p}]' }), 'all.yaml');
  const terminal = fakeTerminal({ AGENTIC_EXTRA_AGENT_PROVIDERS_CATALOG_DIRS: scratch({ 'q.yaml': 'id: q' }) });
  expect([...loadLocalCatalog({ agentProvidersCatalog: file }, terminal).agents.keys()].slice(-2)).toEqual(['p', 'q']);
});

it('names the variable that gave a missing path', () => {
  const terminal = fakeTerminal({ AGENTIC_EXTRA_AGENT_SKILLS_PATH: join(scratch(), 'gone') });
  expect(() => loadLocalCatalog({}, terminal)).toThrow(/gone: there is no such .* AGENTIC_EXTRA_AGENT_SKILLS_PATH/);
});

it('reads MCP servers from the flag and the path list, and ships an entry for each tool', () => {
  const folder = (id: string) => scratch({ 'a.yaml': `id: ${id}\nstdio: {command: ls}` });
  const terminal = fakeTerminal({ AGENTIC_EXTRA_MCP_PROVIDERS_PATH: folder('extra') });
  const { mcpServers, tools } = loadLocalCatalog({ mcpProvidersCatalog: folder('main') }, terminal);
  expect([...mcpServers.keys(), ...tools.keys()]).toEqual([
    'main',
    'extra',
    'read',
    'edit',
    'shell',
    'ask',
    'delegate',
  ]);
});
