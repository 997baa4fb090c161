import { expect, it, onTestFinished } from 'vitest';
import { setUpLocalCli, modelSpec } from '../support/local.ts';
import { startModelServer } from '../support/model-server.ts';
import { rawStdioServer, startRawHttpServer, type RawHttpServer } from '../support/raw-mcp-server.ts';

it('runs a step again after OPENAI_BASE_URL changed, and not after a new key', async () => {
  const { env, json, workflow, requests } = await setUpLocalCli(() => 'From the first.');
  const steps = [
    { id: 'ask', description: 'Say it.' },
    { id: 'each', description: 'Say {item}.', forEach: '["a"]' },
  ];
  const first = await json('run', workflow({ ...modelSpec, steps }));
  Object.assign(env, { OPENAI_API_KEY: 'sk-another-key-0123456789' });
  const same = await json('rerun', first.name, '--local');
  expect([requests.length, same.warnings]).toEqual([2, []]);

  const other = await startModelServer({ reply: () => 'From the second.' });
  onTestFinished(() => other.close());
  Object.assign(env, { OPENAI_BASE_URL: other.url });
  expect((await json('rerun', same.name, '--local', '--dry-run')).totals.run.steps).toBe(2);
  const moved = await json('rerun', same.name, '--local');
  expect(other.requests).toHaveLength(2);
  expect(moved.steps[0]).toMatchObject({
    output: 'From the second.',
    differences: [{ reason: 'AgentChanged', name: 'm' }],
  });
});

it("runs a step again after its MCP server's version or tools changed, and says where it can't ask", async () => {
  const { json, workflow } = await setUpLocalCli(() => 'Done.');
  const server: RawHttpServer = {};
  const { url } = await startRawHttpServer(server);
  const steps = [{ id: 'find', description: 'Find it.', mcpProviders: ['db'] }];
  let run = await json('run', workflow({ ...modelSpec, mcpProviders: [{ id: 'db', streamableHttp: { url } }], steps }));
  const rerunAfter = async (change: RawHttpServer) => {
    Object.assign(server, change);
    run = await json('rerun', run.name, '--local');
    return [run.steps[0].differences?.[0]?.reason ?? 'reused', run.warnings];
  };
  expect(await rerunAfter({})).toEqual(['reused', []]);
  expect(await rerunAfter({ version: '2' })).toEqual(['McpProviderChanged', []]);
  expect(await rerunAfter({ tools: '[{"name":"echo","description":"New."}]' })).toEqual(['McpProviderChanged', []]);
  expect(await rerunAfter({ limit: () => ({ 'retry-after': '3600' }) })).toEqual([
    'reused',
    [expect.stringContaining('without checking the address, version and tools of the MCP server "db"')],
  ]);
  expect(await rerunAfter({ limit: undefined })).toEqual(['reused', []]);
});

it('runs a step again after a variable chose another database of its MCP server, and not after a new token', async () => {
  const { env, json, workflow } = await setUpLocalCli(() => 'Done.');
  const { url } = await startRawHttpServer();
  Object.assign(env, { KEYSPACE: 'orders', TENANT: 'north', DB_TOKEN: 'tok-0123456789-first' });
  const streamableHttp = {
    url: `${url}?keyspace=\${KEYSPACE}&api_key=\${DB_TOKEN}`,
    headers: { 'X-Tenant': '${TENANT}', Authorization: 'Bearer ${DB_TOKEN}' },
  };
  const steps = [{ id: 'find', description: 'Find it.', mcpProviders: ['db'] }];
  let run = await json('run', workflow({ ...modelSpec, mcpProviders: [{ id: 'db', streamableHttp }], steps }));
  const rerunWith = async (variables: Record<string, string>) => {
    Object.assign(env, variables);
    run = await json('rerun', run.name, '--local');
    return [run.steps[0].differences?.[0]?.reason ?? 'reused', run.warnings];
  };
  expect(await rerunWith({ DB_TOKEN: 'tok-0123456789-second' })).toEqual(['reused', []]);
  expect(await rerunWith({ TENANT: 'south' })).toEqual(['McpProviderChanged', []]);
  expect(await rerunWith({ KEYSPACE: 'returns' })).toEqual(['McpProviderChanged', []]);
});

it('passes the numbers that a model wrote to a stdio MCP server and back, and says that a rerun has not checked it', async () => {
  const input = '{"id":9007199254740993,"price":1.10}';
  const { json, workflow, requests } = await setUpLocalCli(({ turn }) =>
    turn > 1 ? 'Done.' : { calls: [{ name: 'echo', input }] },
  );
  const { command, args } = rawStdioServer() as { command: string; args: string[] };
  const steps = [{ id: 'find', description: 'Find it.', mcpProviders: ['db'] }];
  const first = await json(
    'run',
    workflow({ ...modelSpec, mcpProviders: [{ id: 'db', stdio: { command, args } }], steps }),
  );
  expect((requests[1]!.body.messages as unknown[]).at(-1)).toMatchObject({ role: 'tool', content: input });
  const { warnings } = await json('rerun', first.name, '--local');
  expect(warnings).toContainEqual(expect.stringContaining('tools of the MCP server "db"'));
});
