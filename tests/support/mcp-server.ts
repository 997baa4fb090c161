import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import {
  createMcpHandler,
  fromJsonSchema,
  McpServer,
  WebStandardStreamableHTTPServerTransport,
  type CallToolResult,
} from '@modelcontextprotocol/server';
import { closeServer } from './ports.ts';

type Input = Record<string, unknown>;

export interface ServedTool {
  name: string;
  inputSchema?: Record<string, unknown>;
  readOnly?: boolean;
  answer: (input: Input) => string | CallToolResult | Promise<string | CallToolResult>;
}

export interface McpServerOptions {
  host?: string;
  port?: number;
  /** Defaults to `add {a, b}`, which returns the sum. */
  tools?: ServedTool[];
  /** If set, a request without `Authorization: Bearer TOKEN` gets 401. */
  token?: string;
  /** Speaks only the protocol of 2026, which has no sessions and no `initialize`. */
  modernOnly?: boolean;
}

const add: ServedTool = {
  name: 'add',
  inputSchema: { type: 'object', properties: { a: { type: 'number' }, b: { type: 'number' } }, required: ['a', 'b'] },
  answer: ({ a, b }) => String(Number(a) + Number(b)),
};

/** An MCP SDK server over streamable HTTP that records its requests. It does not need vitest. */
export async function startMcpServer(options: McpServerOptions = {}) {
  const { host = '127.0.0.1', port = 0, tools = [add], token } = options;
  const calls: { name: string; input: Input }[] = [];
  const headers: IncomingHttpHeaders[] = [];
  const sessions = new Map<string, WebStandardStreamableHTTPServerTransport>();

  function build() {
    const server = new McpServer({ name: 'test', version: '1' });
    for (const { name, inputSchema = { type: 'object' }, readOnly, answer } of tools) {
      const config = { inputSchema: fromJsonSchema<Input>(inputSchema), annotations: { readOnlyHint: readOnly } };
      server.registerTool(name, { description: `Does ${name}.`, ...config }, async (input) => {
        calls.push({ name, input });
        const result = await answer(input);
        return typeof result === 'string' ? { content: [{ type: 'text', text: result }] } : result;
      });
    }
    return server;
  }

  async function respond(request: Request) {
    if (token && request.headers.get('authorization') !== `Bearer ${token}`)
      return new Response('Who?', { status: 401 });
    if (new URL(request.url).pathname !== '/mcp') return new Response('Not here.', { status: 404 });
    if (options.modernOnly) return createMcpHandler(build, { legacy: 'reject' }).fetch(request);
    const id = request.headers.get('mcp-session-id');
    if (id) return sessions.get(id)?.handleRequest(request) ?? new Response('No such session.', { status: 404 });
    const transport: WebStandardStreamableHTTPServerTransport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (session) => void sessions.set(session, transport),
      onsessionclosed: (session) => void sessions.delete(session),
    });
    await build().connect(transport);
    return transport.handleRequest(request);
  }

  async function serve(incoming: IncomingMessage, outgoing: ServerResponse) {
    headers.push(incoming.headers);
    const body = incoming.method === 'POST' ? await buffer(incoming) : undefined;
    const init = { method: incoming.method, headers: incoming.headers as Record<string, string>, body };
    const response = await respond(new Request(`http://${incoming.headers.host}${incoming.url}`, init));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    await pipeline(response.body ? Readable.fromWeb(response.body) : [], outgoing);
  }

  const server = createServer((incoming, outgoing) => void serve(incoming, outgoing).catch(() => outgoing.destroy()));
  await once(server.listen(port, host), 'listening');
  const address = server.address() as AddressInfo;
  return {
    url: `http://${host}:${address.port}/mcp`,
    port: address.port,
    calls,
    headers,
    sessions,
    /** Breaks every connection and forgets every session, as a restart does. */
    restart() {
      sessions.clear();
      server.closeAllConnections();
    },
    close: () => closeServer(server),
  };
}
