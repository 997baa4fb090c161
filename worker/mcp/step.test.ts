import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { startMcpServer } from '../../tests/support/mcp-server.ts';
import { catchFailure, KEY } from '../../tests/support/model.ts';
import { repository } from '../../tests/support/paths.ts';
import { calling, getToolResults, stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';

const entry = (fields: object) => ({
  mcpProviders: ['notes'],
  files: { 'mcp_providers/notes.yaml': JSON.stringify({ id: 'notes', description: 'Keeps notes.', ...fields }) },
});

it('lets an agent use the real filesystem server beside the built-in tools', async () => {
  const program = join(repository, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const { attemptOf } = await stepInPod({
    ...entry({ stdio: { command: process.execPath, args: [program, '${SKILLWAVE_WORKSPACE}'] } }),
    tools: ['read'],
    workspace: { ancestors: [] },
    replies: [
      calling(
        ['write_file', { path: 'a.txt', content: 'héllo\n' }],
        ['read_text_file', { path: 'a.txt' }],
        ['read', {}],
      ),
      'Done.',
    ],
  });
  const attempt = attemptOf();
  expect((await executeStep(attempt)).changes).toContain('+héllo');
  expect(getToolResults(attempt).slice(1)).toEqual(['héllo\n', expect.stringContaining('a.txt\n')]);
  expect(await attempt.runner.exited).toEqual([0, null]);
});

it('gives the model distinct valid tool names, calls the server by its own names, and substitutes and masks variables', async () => {
  const names = ['notes.find', 'notes_find', 'n'.repeat(70)];
  const token = 'notes-token-1234';
  const server = await startMcpServer({
    token,
    tools: names.map((name) => ({ name, answer: () => `${name} ${token}` })),
  });
  onTestFinished(() => server.close());
  const offered: string[] = [];
  const { attemptOf } = await stepInPod({
    ...entry({
      streamable_http: { url: '${NOTES_URL}', headers: { Authorization: 'Bearer ${NOTES}', 'X-Team': 'a${UNSET}' } },
    }),
    env: { NOTES_URL: server.url, NOTES: `${token}\n` },
    replies: ({ body, turn }) => {
      if (turn > 1) return 'Done.';
      offered.push(...(body.tools as { function: { name: string } }[]).map((tool) => tool.function.name));
      return { calls: offered.map((name) => ({ name, input: {} })) };
    },
  });
  const attempt = attemptOf();
  await executeStep(attempt);
  expect(offered).toEqual([
    expect.stringMatching(/^notes_find_\w{8}$/),
    'notes_find',
    expect.stringMatching(/^\w{64}$/),
  ]);
  expect(getToolResults(attempt)).toEqual(names.map((name) => `${name} [masked]`));
  expect(server.headers[0]).toMatchObject({ 'x-team': 'a' });
  expect(attempt.warnings).toEqual(['The MCP server "notes" uses ${UNSET}, which is not set, so it is empty.']);
});

it.each([
  [{ required_env: ['NOTES_TOKEN'], stdio: { command: 'true' } }, 'McpGated', 'needs the variable NOTES_TOKEN'],
  [{ stdio: { command: 'true', env: { A: '${OPENAI_API_KEY}' } } }, 'SecretRefused', '${OPENAI_API_KEY}'],
  [{ stdio: { command: 'true', args: ['${ALIAS}'] } }, 'SecretRefused', '${ALIAS}'],
  [{ stdio: { command: 'true', args: ['${OWN}'] } }, 'SecretRefused', '${OWN}'],
  [{ streamable_http: { url: '${UNSET}/mcp' } }, 'McpRefused', 'not an HTTP address'],
])('refuses %j before any model call', async (fields, reason, part) => {
  const { attemptOf, requests } = await stepInPod({
    ...entry(fields),
    writer: { apiKeyEnv: 'OWN' },
    env: { OPENAI_API_KEY: KEY, ALIAS: `Bearer ${KEY}`, OWN: 'short' },
  });
  expect(await catchFailure(executeStep(attemptOf()))).toEqual({
    reason,
    retryable: false,
    message: expect.stringContaining(part),
  });
  expect(requests).toEqual([]);
});
