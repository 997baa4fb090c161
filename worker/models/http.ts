// Requests go by node:http and not by `fetch`, whose code and wasm parser would be a third of a worker's start.
import { request as httpRequest, type ClientRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { codeOf, messageOf } from '../../core/input/problem.ts';
import { limits } from '../../core/limits.ts';
import type { Endpoint } from './endpoint.ts';
import { answered, RequestError } from './server-error.ts';

/** A document or an event may hold a whole reply, with every character escaped. */
export const DOCUMENT_CHARS = 8 * limits.outputBytes;

const CONNECT_MS = 10_000;

export interface Post {
  /** Without the endpoint's query. */
  url: string;
  headers: Record<string, string>;
  /** Without one, the request is a GET. */
  body?: string;
  /** Of this request alone. */
  signal: AbortSignal;
}

/**
 * Sends JSON on a kept connection, and gives a response of success, whose body the caller reads or destroys. Anything
 * else is a RequestError. It follows no redirect, since the key would go along.
 */
export async function post(endpoint: Endpoint, sent: Post): Promise<IncomingMessage> {
  sent.signal.throwIfAborted();
  const response = await send(endpoint, sent);
  const { statusCode = 0 } = response;
  if (statusCode < 300) return response;
  const body = await wholeText(piecesOf(response)).catch(() => '');
  throw new RequestError(answered(statusCode, body, headersOf(response)));
}

function send({ query, connections }: Endpoint, { url, headers, body, signal }: Post): Promise<IncomingMessage> {
  const isSecure = url.startsWith('https:');
  return new Promise((resolve, reject) => {
    const request = (isSecure ? httpsRequest : httpRequest)(url + query, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { 'content-type': 'application/json', 'user-agent': 'skillwave', ...headers },
      agent: connections,
    });
    // Node's own `signal` destroys with an error, which nothing catches on a socket that is going back to its pool.
    signal.addEventListener('abort', () => request.destroy());
    let isConnected = false;
    request.once('socket', (socket) => whenConnected(request, socket, isSecure, () => (isConnected = true)));
    request.once('response', resolve).on('error', (error) => reject(failureOf(error, request, isConnected)));
    request.end(body);
  });
}

function whenConnected(request: ClientRequest, socket: Socket, isSecure: boolean, connected: () => void): void {
  if (!socket.connecting) return connected();
  const timer = setTimeout(() => request.destroy(new Error(`no connection in ${CONNECT_MS / 1000}s`)), CONNECT_MS);
  request.once('close', () => clearTimeout(timer));
  socket.once(isSecure ? 'secureConnect' : 'connect', () => {
    clearTimeout(timer);
    connected();
  });
}

function failureOf(error: Error, { reusedSocket }: ClientRequest, isConnected: boolean): RequestError {
  const root: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const [code, said] = [String(codeOf(root)), messageOf(root)];
  if (!isConnected) return new RequestError({ kind: 'unreachable', code, said });
  return new RequestError(code.startsWith('HPE_') ? { kind: 'nonsense', said } : { kind: 'cut', stale: reusedSocket });
}

export function headersOf({ headers }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
}

/** A body's text as it comes. Leaving early hangs up. */
export async function* piecesOf(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* response.setEncoding('utf8') as AsyncIterable<string>;
  } catch {
    throw new RequestError({ kind: 'cut' });
  }
}

export async function wholeText(pieces: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const piece of pieces) {
    text += piece;
    if (text.length > DOCUMENT_CHARS) throw new RequestError({ kind: 'nonsense', said: text });
  }
  return text;
}
