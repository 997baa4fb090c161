import { expect, it } from 'vitest';
import { scratch } from '../../../tests/support/scratch.ts';
import { formatProblems } from '../../../tests/support/skills.ts';
import { packCatalog, readConfigMaps } from '../pack/config-maps.ts';
import { loadCatalogFolder } from './folder.ts';

const FILES =
  'id: files\nrequired_env: ROOT\nrequired_files: [key]\nstdio: {command: npx, args: [1.10, "${ROOT}"], env: {A: true}}';
const LISTS =
  'mcp_providers: [{id: web, stdio: , streamable_http: {url: "${URL}", headers: }}]\nagent_tools: [{id: read}]';

const load = (files: Record<string, string>) => loadCatalogFolder(scratch(files));
const both = () => load({ 'mcp_providers/files.yaml': FILES, 'lists.yaml': LISTS });

it('reads both transports, with numbers as typed and variables in place', () => {
  const { mcpServers, tools, problems } = both();
  expect(mcpServers.get('files')).toMatchObject({
    transport: { kind: 'stdio', command: 'npx', args: ['1.10', '${ROOT}'], env: { A: 'true' } },
    gates: { requiredEnv: ['ROOT'], missingFiles: ['key'] },
  });
  expect(mcpServers.get('web')?.transport).toEqual({ kind: 'http', url: '${URL}', headers: {} });
  expect([[...tools.keys()], problems]).toEqual([['read'], []]);
});

it('preserves servers and tools in a pack', () => {
  const catalog = both();
  const configMaps = packCatalog(catalog, { name: 'default' });
  const read = readConfigMaps(configMaps.slice(-1), new Map(configMaps.map((one) => [one.metadata.name, one])));
  expect([read.mcpServers, read.tools]).toEqual([catalog.mcpServers, catalog.tools]);
});

it('reads them from a ConfigMap written by hand', () => {
  const read = readConfigMaps([{ metadata: { name: 'mine' }, data: { 'a.yaml': FILES, 'b.yaml': LISTS } }], new Map());
  expect([...read.mcpServers.keys(), ...read.tools.keys(), ...read.skills.keys()]).toEqual(['files', 'web', 'read']);
});

it.each([
  ['mcp_providers', 'id: a\nrefs: [x]', `"a" is not loaded: refs is CrewAI's own`],
  ['mcp_providers', 'id: a', 'exactly one of stdio and streamable_http'],
  ['mcp_providers', 'id: a\nstdio: {command: x}\nstreamable_http: {url: "http://a"}', 'exactly one of'],
  ['mcp_providers', 'id: a\nstreamable_http: {url: localhost}', 'start it with http://'],
  ['agent_tools', 'id: browse', 'Add any other tool as an MCP server'],
])('rejects in %s the entry %j, and says why', (section, text, message) => {
  const catalog = load({ [`${section}/a.yaml`]: text });
  expect(formatProblems(catalog)).toEqual([expect.stringContaining(message)]);
  expect(catalog.mcpServers.size + catalog.tools.size).toBe(0);
});
