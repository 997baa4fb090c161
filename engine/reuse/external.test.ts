// These run as in a cluster, where the controller cannot inspect a tenant's variables or servers.
import { expect, it } from 'vitest';
import { createRerunHarness } from '../../tests/support/reruns.ts';
import { smallCatalog } from '../../tests/support/workflow.ts';

const agents = [
  { id: 'open', type: 'openai', model: 'm' },
  { id: 'fixed', type: 'openai', model: 'm', baseUrl: 'https://models.example.com/v1' },
];
const mcpProviders = [{ id: 'db', streamableHttp: { url: 'https://db.example.com/mcp' } }];
const task = (id: string, agent: string, more = {}) => ({ id, agent, description: `Do ${id}.`, ...more });

it.each([
  ['recorded its servers', { 'agent:open': 'a', 'agent:fixed': 'b', 'mcp:db': 'c' }],
  ['is of a release that recorded none', undefined],
])('warns once about what it could not check, if the past run %s', async (_, services) => {
  const { run, draft } = createRerunHarness(() => ({ services }));
  const steps = [task('a', 'open'), task('b', 'open'), task('c', 'fixed', { mcpProviders: ['db'] })];
  let past = await run({ agents, mcpProviders, steps }, smallCatalog());
  const warnings = [
    expect.stringMatching(/without checking the address of the model of agent "open".*OPENAI_BASE_URL.*--from/),
    expect.stringContaining('without checking the address, version and tools of the MCP server "db"'),
  ];
  for (const _round of ['a rerun', 'its rerun']) {
    const { predict, start } = await draft({ rerun: { of: past.name } }, smallCatalog());
    expect((await predict()).warnings).toEqual(warnings);
    past = await start();
    expect([past.worked, [...past.run.warnings].sort()]).toEqual([[], warnings]);
  }
  const forced = await run({ rerun: { of: past.name, from: ['a', 'b', 'c'] } }, smallCatalog());
  expect([...forced.run.warnings]).toEqual([]);
});

it('runs a step again if the failed script before it printed something else', async () => {
  let printed = 'one test failed';
  const { run } = createRerunHarness(({ id }) => (id === 'test' ? { fails: printed } : undefined));
  const steps = [{ id: 'test', run: 'npm test', onFailure: 'Continue' }, task('fix', 'echo', { dependsOn: ['test'] })];
  const again = { rerun: { of: (await run({ steps }, smallCatalog())).name, confirmed: true } };
  expect((await run(again, smallCatalog())).worked).toEqual(['test']);
  printed = 'two tests failed';
  expect((await run(again, smallCatalog())).worked).toEqual(['fix', 'test']);
});
