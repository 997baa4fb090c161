import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { chatEvents, messageEvents, type Turn } from './model-events.ts';
import { closeServer } from './ports.ts';

type Content = string | null | undefined | { text?: string; content?: Content; [field: string]: unknown }[];

export interface RequestBody {
  model: string;
  system?: Content;
  messages: { role: string; content: Content; [field: string]: unknown }[];
  [field: string]: unknown;
}

export interface SeenRequest {
  /** From `performance.now()`, like `repliedAt`. */
  at: number;
  repliedAt?: number;
  /** The response has ended, or the client has hung up. */
  isClosed?: boolean;
  /** The client's port, which identifies its connection. */
  port?: number;
  path: string;
  headers: IncomingHttpHeaders;
  body: RequestBody;
  model: string;
  system: string;
  /** The first user message. */
  prompt: string;
  /** Every message, the system prompt and tool results included. */
  text: string;
  /** The assistant messages so far, plus one. */
  turn: number;
}

export type Reply =
  | string
  /** With a fault, the stream has its content and no ending: it is closed, reset or left open. */
  | (Turn & { fault?: 'cut' | 'reset' | 'hang' })
  | { status: number; body?: unknown; headers?: Record<string, string> }
  /** The connection is closed with no response. */
  | { drop: true }
  /** A stream of exactly these events. A string is sent as it is. */
  | { events: unknown[] };

export interface ModelServerOptions {
  host?: string;
  /** Defaults to replying `ok`. */
  reply?: (request: SeenRequest) => Reply | Promise<Reply>;
}

export interface ModelServer {
  /** Without `/v1`. */
  url: string;
  requests: SeenRequest[];
  close(): Promise<void>;
}

/**
 * A scripted model that streams Chat Completions and Anthropic's Messages, and records its requests. For OpenAI's
 * Responses, the script must supply the events itself.
 */
export async function startModelServer(options: ModelServerOptions = {}): Promise<ModelServer> {
  const { host = '127.0.0.1', reply = () => 'ok' } = options;
  const requests: SeenRequest[] = [];

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const seen = await see(request);
    requests.push(seen);
    response.once('close', () => (seen.isClosed = true));
    const known = /\/(chat\/completions|messages|responses)(\?|$)/.test(seen.path);
    const answer = known ? await reply(seen) : { status: 404, body: 'Not Found' };
    send(response, typeof answer === 'string' ? { text: answer } : answer, seen);
    seen.repliedAt = performance.now();
  }

  const server = createServer((request, response) => {
    serve(request, response).catch((error: unknown) => {
      response.writeHead(400).end(`The test's model server failed: ${String(error)}`);
    });
  });
  await once(server.listen(0, host), 'listening');
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}`,
    requests,
    close: () => closeServer(server),
  };
}

function flatten(content: Content): string {
  if (!Array.isArray(content)) return content ?? '';
  return content.map((block) => block.text ?? flatten(block.content)).join('\n');
}

async function see(request: IncomingMessage): Promise<SeenRequest> {
  const at = performance.now();
  const body = (await json(request)) as RequestBody;
  const messages = [...(body.system ? [{ role: 'system', content: body.system }] : []), ...(body.messages ?? [])];
  const said = (role: string) => messages.filter((message) => message.role === role).map((m) => flatten(m.content));
  return {
    at,
    port: request.socket.remotePort,
    path: request.url ?? '',
    headers: request.headers,
    body,
    model: body.model,
    system: said('system').join('\n'),
    prompt: said('user')[0] ?? '',
    text: messages.map((message) => flatten(message.content)).join('\n'),
    turn: said('assistant').length + 1,
  };
}

function frame(event: unknown): string {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  const { type } = event as { type?: string };
  return `${type ? `event: ${type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}

function send(response: ServerResponse, reply: Exclude<Reply, string>, seen: SeenRequest) {
  if ('drop' in reply) {
    response.destroy();
    return;
  }
  if ('status' in reply) {
    const { status, headers, body = { error: { message: `Scripted status ${status}` } } } = reply;
    const isText = typeof body === 'string';
    response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json', ...headers });
    response.end(isText ? body : JSON.stringify(body));
    return;
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if ('events' in reply) {
    response.end(reply.events.map(frame).join(''));
    return;
  }
  const { content, ending } = (/\/messages(\?|$)/.test(seen.path) ? messageEvents : chatEvents)(reply, seen.turn);
  const stream = [...content, ...(reply.fault ? [] : ending)].map(frame).join('');
  if (reply.fault === 'hang') response.write(stream);
  else if (reply.fault === 'reset') response.write(stream, () => response.destroy());
  else response.end(stream);
}
