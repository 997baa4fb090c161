// MCP servers that never parse a call's arguments or results, so that a test sees and decides every character.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { closeServer } from './ports.ts';
import { scratch } from './scratch.ts';

export interface RawServer {
  version?: string;
  /** The list of tools, as JSON. Defaults to one tool, `echo`. */
  tools?: string;
  /** Answers the id 1 with "1". */
  quotesIds?: boolean;
}

/**
 * Every tool responds with its `raw` argument in place of `"result": …`. Without that argument, it echoes the arguments
 * verbatim as `structuredContent`. This function is also sent to a child process as source, so it must be
 * self-contained.
 */
function respond(line: string, server: RawServer): string | undefined {
  const { id, method, params } = JSON.parse(line);
  const { version = '1', tools = '[{"name":"echo","inputSchema":{"type":"object"}}]' } = server;
  const answer = (body: string) =>
    `{"jsonrpc":"2.0","id":${JSON.stringify(server.quotesIds ? String(id) : id)},${body}}`;
  if (id === undefined) return undefined;
  if (method === 'tools/list') return answer(`"result":{"tools":${tools}}`);
  if (method === 'tools/call') {
    const sent = line.slice(line.indexOf('"arguments":') + '"arguments":'.length, line.lastIndexOf(',"_meta":'));
    return answer(params.arguments.raw ?? `"result":{"structuredContent":${sent}}`);
  }
  const hello = { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'raw', version } };
  return answer(`"result":${JSON.stringify(method === 'initialize' ? hello : {})}`);
}

export function rawStdioServer(server: RawServer = {}): McpTransport {
  const program = `
    let rest = '';
    process.stdin.setEncoding('utf8').on('data', (data) => {
      const lines = (rest + data).split('\\n');
      rest = lines.pop();
      for (const line of lines) console.log((${respond.toString()})(line, JSON.parse(process.argv[2])) ?? '');
    });`;
  // Use a file: in an argument, the program's `${…}` would be expanded as variables.
  const path = join(scratch({ 'server.cjs': program }), 'server.cjs');
  return { kind: 'stdio', command: process.execPath, args: [path, JSON.stringify(server)], env: {} };
}

export interface RawHttpServer extends RawServer {
  /** Answers as an event stream. */
  streams?: boolean;
  /** Returns the headers of a 429 for this request, or undefined to serve it. */
  limit?: (method: string) => Record<string, string> | undefined;
}

/** `server` is read at each request, so a test may change it. */
export async function startRawHttpServer(server: RawHttpServer = {}) {
  const served: string[] = [];
  const http = createServer((request, response) => {
    if (request.method !== 'POST') return void response.writeHead(405).end();
    void text(request).then((body) => {
      const { method } = JSON.parse(body);
      const refusal = server.limit?.(method);
      if (refusal) return response.writeHead(429, refusal).end('Slow down.');
      served.push(method);
      const answer = respond(body, server);
      if (answer === undefined) return response.writeHead(202).end();
      response.writeHead(200, { 'content-type': server.streams ? 'text/event-stream' : 'application/json' });
      return response.end(server.streams ? `: hello\r\n\r\ndata: ${answer}\r\n\r\n` : answer);
    });
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => closeServer(http));
  const url = `http://127.0.0.1:${(http.address() as AddressInfo).port}/mcp`;
  return { url, served, address: { kind: 'http', url, headers: {} } satisfies McpTransport };
}
