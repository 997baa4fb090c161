import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { startMcpServer, type McpServerOptions } from '../../tests/support/mcp-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { isAlive, sandboxWith } from '../../tests/support/runner.ts';
import { Mask } from '../redact/mask.ts';
import { LongResults } from '../tools/long-results.ts';
import { openMcpTools, type McpOptions } from './tools.ts';

const never = new Promise<string>(() => {});
const toolError = (part: string) => ({ text: expect.stringContaining(part), isError: true });

async function startServer(options?: McpServerOptions) {
  const server = await startMcpServer(options);
  onTestFinished(() => server.close());
  return server;
}

async function open(where: string | McpTransport, options: Partial<McpOptions> = {}) {
  const attempt = fakeAttempt();
  const address: McpTransport = typeof where === 'string' ? { kind: 'http', url: where, headers: {} } : where;
  const usual = { attempt, mask: new Mask(), results: new LongResults(24_000, 1), reserved: [] };
  const mcp = await openMcpTools([{ id: 'notes', address }], { ...usual, ...options });
  onTestFinished(() => mcp.close());
  const call = (name: string, input = {}) => mcp.tools.find((tool) => tool.name === name)!.call(input, attempt.signal);
  return { ...mcp, call };
}

/** Returns a function that lists the state of each HTTP request made from now on. */
function watchRequests() {
  const fetched = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => fetched.mockRestore());
  return () => fetched.mock.settledResults.map(({ type }) => type);
}

describe('over HTTP', () => {
  it.each([false, true])('calls a tool, and leaves no session (only the newer protocol: %s)', async (modernOnly) => {
    const server = await startServer({ modernOnly });
    const mcp = await open(server.url);
    expect(await mcp.call('add', { a: 2, b: 3 })).toEqual({ text: '5', isError: false });
    expect(await mcp.call('add', { a: 'two' })).toMatchObject({ isError: true });
    await mcp.close();
    await expect.poll(() => server.sessions.size).toBe(0);
  });

  it('describes binary content, and truncates long results', async () => {
    const { url } = await startServer({
      tools: [
        { name: 'shot', answer: () => ({ content: [{ type: 'image', mimeType: 'image/png', data: 'AAAA' }] }) },
        { name: 'data', answer: () => ({ content: [], structuredContent: { n: 1 } }) },
        { name: 'long', answer: () => 'x'.repeat(100_000) },
        { name: 'huge', answer: () => 'x'.repeat(17 * 1024 * 1024) },
      ],
    });
    const { call } = await open(url);
    expect((await call('shot')).text).toBe('[Left out, as it is not text: image/png, 3 B.]');
    expect((await call('data')).text).toBe('{"n":1}');
    expect((await call('long')).text).toContain('[Cut: 76,000 characters left out here. To read on, call read_result');
    expect(await call('huge')).toEqual(toolError('may have run'));
  });

  it('waits for a server that starts late, and gives up on one that never does', async () => {
    const { url, port, close } = await startServer();
    await close();
    expect(await catchFailure(open(url, { timeouts: { connectMs: 300 } }))).toMatchObject({
      reason: 'McpUnavailable',
      retryable: true,
      message: expect.stringMatching(/"notes" was not ready within 300ms: .*ECONNREFUSED/),
    });
    const requests = watchRequests();
    const opening = open(url);
    await expect.poll(requests).toContain('rejected');
    await startServer({ port });
    expect((await opening).ownNames).toEqual(['add']);
  });

  it('fails at once where the token or the path is wrong', async () => {
    const refusal = (part: string) => ({
      reason: 'McpRefused',
      retryable: false,
      message: expect.stringContaining(part),
    });
    expect(await catchFailure(open((await startServer({ token: 'other' })).url))).toEqual(refusal('HTTP 401'));
    expect(await catchFailure(open(`${(await startServer()).url}/x`))).toEqual(refusal('HTTP 404'));
  });

  it('makes a call once on a server that has forgotten the session', async () => {
    const server = await startServer();
    const { call } = await open(server.url);
    server.sessions.clear();
    expect((await call('add', { a: 1, b: 1 })).text).toBe('2');
    expect(server.calls).toHaveLength(1);
  });

  it.each([false, true])('retries a call that a restart interrupted only if it is read-only (%s)', async (readOnly) => {
    const requests = watchRequests();
    const answer = async () => {
      if (server.calls.length > 1) return 'sent';
      // Restart once the client has the response's headers, and waits for its stream.
      await vi.waitUntil(() => !requests().includes('incomplete'), 60_000);
      server.restart();
      return never;
    };
    const server = await startServer({ tools: [{ name: 'send', readOnly, answer }] });
    const { call } = await open(server.url);
    expect(await call('send')).toEqual(
      readOnly ? { text: 'sent', isError: false } : toolError('may have run, and was not repeated'),
    );
    expect(server.calls).toHaveLength(readOnly ? 2 : 1);
    expect((await call('send')).text).toBe('sent');
  });

  it('reports a call that hangs, and a server that stays down, to the agent', async () => {
    const server = await startServer({ tools: [{ name: 'hang', answer: () => never }] });
    const { call } = await open(server.url, { timeouts: { callMs: 1000, connectMs: 300 } });
    expect(await call('hang')).toEqual(toolError('no answer in time. The call may have run'));
    expect([server.calls.length, server.sessions.size]).toEqual([1, 1]);
    await server.close();
    await call('hang');
    expect(await call('hang')).toEqual(toolError('The call was not made.'));
  });
});

describe('over stdio', () => {
  /** A server that logs to standard output, records each call in a file, and crashes or freezes on request. */
  const program = `
    console.log('starting'); console.log('{"level":"info"}');
    require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { id, method, params } = JSON.parse(line);
      const answer = (result) => console.log(JSON.stringify({ jsonrpc: '2.0', id, result }));
      const serverInfo = { name: 'flaky', version: '1' };
      if (method === 'initialize') answer({ protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo });
      if (method === 'tools/list') answer({ tools: ['pid', 'crash', 'freeze'].map((name) => ({ name, inputSchema: { type: 'object' } })) });
      if (method !== 'tools/call') return;
      require('fs').appendFileSync('calls', params.name + ' ');
      if (params.name === 'crash') { console.error('out of disk'); process.exit(3); }
      while (params.name === 'freeze');
      answer({ content: [{ type: 'text', text: String(process.pid) }] });
    });`;
  const node = (code: string): McpTransport => ({
    kind: 'stdio',
    command: process.execPath,
    args: ['-e', code],
    env: {},
  });

  it.each([
    ['crash', 'exited with status 3; it wrote: out of disk. The call may have run'],
    ['freeze', 'no answer in time. The call may have run'],
  ])('starts a server again after a %s, and does not repeat the call', async (name, part) => {
    const sandbox = sandboxWith();
    const { call, close } = await open(node(program), { sandbox, timeouts: { callMs: 2000, pingMs: 300 } });
    const first = Number((await call('pid')).text);
    expect(await call(name)).toEqual(toolError(part));
    const second = Number((await call('pid')).text);
    expect([isAlive(first), isAlive(second)]).toEqual([false, true]);
    expect(readFileSync(join(sandbox.roots.workspace, 'calls'), 'utf8')).toBe(`pid ${name} pid `);
    await close();
    expect(isAlive(second)).toBe(false);
  });

  it.each<[McpTransport, string, RegExp, number?]>([
    [{ ...node(''), command: 'no-such-server' }, 'McpRefused', /ENOENT.*image has that program/],
    [
      node('console.error("no licence"); process.exit(1)'),
      'McpUnavailable',
      /in 3 starts: it exited with status 1; it wrote: no licence/,
    ],
    [node('setInterval(() => {}, 1000)'), 'McpUnavailable', /within 300ms: it gave no answer in time/, 300],
  ])('says why a server does not start (%#)', async (address, reason, message, connectMs = 60_000) => {
    const opening = open(address, { sandbox: sandboxWith(), timeouts: { connectMs, pingMs: 300 } });
    expect(await catchFailure(opening)).toMatchObject({ reason, message: expect.stringMatching(message) });
  });
});
