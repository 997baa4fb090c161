import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { anyText, objectText } from '../../tests/support/json-text.ts';
import { startMcpServer } from '../../tests/support/mcp-server.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { rawStdioServer, startRawHttpServer, type RawServer } from '../../tests/support/raw-mcp-server.ts';
import { sandboxWith } from '../../tests/support/runner.ts';
import { runToolCalls } from '../agent/tool-calls.ts';
import { Mask } from '../redact/mask.ts';
import { LongResults } from '../tools/long-results.ts';
import type { McpTimeouts } from './connection.ts';
import { openMcpTools } from './tools.ts';

async function open(address: McpTransport, timeouts?: Partial<McpTimeouts>) {
  const attempt = fakeAttempt();
  const sandbox = address.kind === 'stdio' ? sandboxWith() : undefined;
  const options = { attempt, sandbox, mask: new Mask(), results: new LongResults(24_000, 1), reserved: [], timeouts };
  const mcp = await openMcpTools([{ id: 'db', address }], options);
  onTestFinished(() => mcp.close());
  /** Makes a call as it would appear in a model's reply. */
  async function call(json: string, name = 'echo', input: unknown = JSON.parse(json)) {
    const [result] = await runToolCalls([{ type: 'call', id: '1', name, input, json }], mcp.tools, attempt);
    return result!;
  }
  const answer = (raw: string, name?: string) => call(JSON.stringify({ raw }), name);
  return { ...mcp, attempt, call, answer };
}

describe.each([
  ['stdio', async (server?: RawServer) => rawStdioServer(server)],
  ['HTTP', async (server?: RawServer) => (await startRawHttpServer(server)).address],
  ['HTTP with events', async (server?: RawServer) => (await startRawHttpServer({ ...server, streams: true })).address],
])('over %s', (_, start) => {
  it('passes any text and any number from the model to the server and back unchanged', async () => {
    const { call } = await open(await start());
    const property = fc.asyncProperty(objectText, async (json) => {
      expect(await call(json)).toMatchObject({ text: json, isError: false });
    });
    await fc.assert(property, { examples: [['{"id":9007199254740993,"price":1.10,"__proto__":{"a":1}}']] });
  });

  it("passes a result's text on unchanged", async () => {
    const { answer } = await open(await start());
    const property = fc.asyncProperty(anyText.filter(Boolean), async (text) => {
      expect((await answer(`"result":${JSON.stringify({ content: [{ type: 'text', text }] })}`)).text).toBe(text);
    });
    await fc.assert(property);
  });

  it('shows both the text and the structured content, and a text alone despite an outputSchema', async () => {
    const tools = '[{"name":"echo","inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}]';
    const { answer } = await open(await start({ tools }));
    const found = '"content":[{"type":"text","text":"Found 1 row."}]';
    expect((await answer(`"result":{${found},"structuredContent":{"id":9007199254740993,"price":1.10}}`)).text).toBe(
      'Found 1 row.\n[Structured content:]\n{"id":9007199254740993,"price":1.10}',
    );
    expect(await answer(`"result":{${found}}`)).toMatchObject({ text: 'Found 1 row.', isError: false });
  });

  it("works with a server that returns a request's id as a string", async () => {
    const { call } = await open(await start({ quotesIds: true }));
    expect(await call('{"id":9007199254740993}')).toMatchObject({ text: '{"id":9007199254740993}', isError: false });
  });

  it('offers every tool that has a name, however malformed it or the others are', async () => {
    const choice = (name: string) =>
      `{"type":"object","properties":{"${name}":{"type":"string"}},"required":["${name}"]}`;
    const tools = `[${[
      `{"name":"either","inputSchema":{"anyOf":[${choice('id')},{"oneOf":[${choice('url')}]}]}}`,
      '{"name":"bare","description":null,"annotations":{"readOnlyHint":"yes"},"icons":7}',
      '{"name":"list","inputSchema":{"type":["object","null"],"properties":[],"required":true},"outputSchema":{"type":"array"}}',
      '{"description":"No name."}',
      '{"name":"echo","inputSchema":{"properties":{"n":{"enum":[9007199254740993],"minimum":1.0,"maximum":9223372036854775807}}}}',
    ].join(',')}]`;
    const { tools: offered, call, attempt } = await open(await start({ tools }));
    const description = '(maximum: 9223372036854775807; one of: [9007199254740993])';
    expect(offered.map(({ name, inputSchema }) => [name, inputSchema.properties])).toEqual([
      ['either', { id: { type: 'string' }, url: { type: 'string' } }],
      ['bare', {}],
      ['list', {}],
      ['echo', { n: { type: 'number', minimum: 1, description } }],
    ]);
    for (const { name } of offered) expect((await call('{"id":"a"}', name)).text).toBe('{"id":"a"}');
    expect(attempt.warnings).toEqual([
      expect.stringContaining('left out, as it has no name: {"description":"No name."}'),
    ]);
  });
});

describe('a result', () => {
  const long = 'x'.repeat(2000);
  const result = (fields: object) => `"result":${JSON.stringify(fields)}`;
  const text = (said: string) => ({ type: 'text', text: said });

  it.each([
    ['JSON that is given twice', result({ content: [text('{ "n": 1 }')], structuredContent: { n: 1 } }), '{ "n": 1 }'],
    [
      'a number that its text has rounded',
      '"result":{"content":[{"type":"text","text":"[9007199254740992]"}],"structuredContent":[9007199254740993]}',
      '[9007199254740992]\n[Structured content:]\n[9007199254740993]',
    ],
    [
      'an image that is given twice',
      result({
        content: [{ type: 'image', mimeType: 'image/png', data: long }],
        structuredContent: { png: long, w: 2 },
      }),
      '[Left out, as it is not text: image/png, 1.5 KiB.]\n[Structured content:]\n{"png":"[The same 2,000 characters as in the content above.]","w":2}',
    ],
    [
      'links and resources',
      result({
        content: [
          { type: 'resource_link', uri: 'file:///a', title: 'A', mimeType: 'text/csv', size: 2048 },
          { type: 'resource', resource: { uri: 'file:///b', mimeType: 'text/plain', text: 'b' } },
          { type: 'resource', resource: { uri: 'file:///c', blob: 'AAAA' } },
        ],
      }),
      '[Link: file:///a, A, text/csv, 2 KiB]\n[file:///b, text/plain]\nb\n[Left out, as it is not text: file:///c, 3 B.]',
    ],
    [
      'a block of an unknown kind',
      result({ content: [text('a'), { type: 'json', json: [1] }] }),
      'a\n{"type":"json","json":[1]}',
    ],
    ['content that is no list', result({ content: 'a', isError: null }), 'a'],
    ['fields of its own', result({ toolResult: 1 }), '[Other fields of the result:]\n{"toolResult":1}'],
    ['an error that is null', `${result({ content: [text('a')] })},"error":null`, 'a'],
  ])('loses nothing of %s', async (_, raw, shown) => {
    const { answer } = await open((await startRawHttpServer()).address);
    expect(await answer(raw)).toMatchObject({ text: shown, isError: false });
  });

  it("shows an error's code and data, at any length", async () => {
    const { answer } = await open((await startRawHttpServer()).address);
    expect(
      await answer(`"error":{"code":-32602,"message":"No row ${long}.","data":{"id":9007199254740993}}`),
    ).toMatchObject({
      text: expect.stringContaining(`No row ${long}. {"code":-32602,"data":{"id":9007199254740993}}`),
      isError: true,
    });
  });

  it('keeps its structured content under the protocol of 2026', async () => {
    const answer = () => ({ content: [{ type: 'text' as const, text: 'Found.' }], structuredContent: { n: 1 } });
    const server = await startMcpServer({ modernOnly: true, tools: [{ name: 'echo', answer }] });
    onTestFinished(() => server.close());
    const { call } = await open({ kind: 'http', url: server.url, headers: {} });
    expect((await call('{"price":1.10}')).text).toBe('Found.\n[Structured content:]\n{"n":1}');
    expect(server.calls).toEqual([{ name: 'echo', input: { price: 1.1 } }]);
  });
});

it('sends the parsed input if the argument text does not match it', async () => {
  const { call } = await open((await startRawHttpServer()).address);
  expect((await call('{"n":1.10,}', 'echo', { n: 1.1 })).text).toBe('{"n":1.1}');
  expect((await call('{"n":1.10}', 'echo', { n: 2 })).text).toBe('{"n":2}');
});

describe('a 429', () => {
  it('is retried in the handshake and in a call, after a wait longer than their timeouts', async () => {
    const allowedAt = new Map<string, number>();
    const early: string[] = [];
    const limit = (method: string) => {
      if (Date.now() < (allowedAt.get(method) ?? 0)) early.push(method);
      if (allowedAt.has(method) || !method.startsWith('tools/')) return undefined;
      allowedAt.set(method, Date.now() + 3000);
      return { 'retry-after': '3' };
    };
    const { address, served } = await startRawHttpServer({ limit });
    const { call } = await open(address, { connectMs: 2000, callMs: 2000 });
    expect(await call('{"n":1.10}')).toMatchObject({ text: '{"n":1.10}', isError: false });
    expect(served).toEqual(['initialize', 'notifications/initialized', 'tools/list', 'tools/call']);
    expect(early).toEqual([]);
  });

  it('is retried several times if it has no Retry-After', async () => {
    let refusals = 2;
    const server = await startRawHttpServer({
      limit: (method) => (method === 'tools/call' && refusals-- > 0 ? {} : undefined),
    });
    expect(await (await open(server.address)).call('{}')).toMatchObject({ text: '{}', isError: false });
  });

  it('is reported if the server asks for a wait of an hour', async () => {
    const limitMethod = (limited: string) => (method: string) =>
      method === limited ? { 'retry-after': '3600' } : undefined;
    const { call } = await open((await startRawHttpServer({ limit: limitMethod('tools/call') })).address);
    expect((await call('{}')).text).toMatch(/limits its rate for longer than 5m: HTTP 429.*changed nothing/);
    const opening = open((await startRawHttpServer({ limit: limitMethod('initialize') })).address);
    expect(await catchFailure(opening)).toMatchObject({ reason: 'McpUnavailable', retryable: true });
  });

  it('is not retried after the call was cancelled', async () => {
    const stop = new AbortController();
    const limit = (method: string) => {
      if (method !== 'tools/call' || stop.signal.aborted) return undefined;
      stop.abort(new Error('stopped'));
      return { 'retry-after-ms': '1' };
    };
    const { address, served } = await startRawHttpServer({ limit });
    const { tools, attempt, call } = await open(address);
    const waited = new Promise(
      (resolve) => (attempt.withoutStallTimeout = (wait) => wait.finally(() => resolve(undefined))),
    );
    await expect(tools[0]!.call({}, stop.signal)).rejects.toThrow('stopped');
    await waited;
    await call('{}');
    expect(served.filter((method) => method === 'tools/call')).toHaveLength(1);
  });
});
