// Requests use node:http, because loading `fetch` and its wasm parser would be a third of a worker's startup time.
import { request as httpRequest, type ClientRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../../core/clock.ts';
import { limits } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { ModelRequestError, toResponseError } from './errors.ts';
import type { ModelEndpoint } from './providers.ts';

/** One document or event may hold a whole reply, with every character escaped. */
export const MAX_DOCUMENT_CHARS = 8 * limits.outputBytes;

const CONNECT_TIMEOUT_MS = 10_000;

interface HttpRequest {
  /** Without the endpoint's query. */
  url: string;
  headers: Record<string, string>;
  /** Without a body, the request is a GET. */
  body?: string;
  /** Must belong to this request alone. */
  signal: AbortSignal;
}

/**
 * Sends JSON on a keep-alive connection, and returns a successful response, whose body the caller must read or destroy.
 * Any other outcome is a ModelRequestError. Redirects are not followed, because that would forward the key.
 */
export async function sendModelRequest(endpoint: ModelEndpoint, sent: HttpRequest): Promise<IncomingMessage> {
  sent.signal.throwIfAborted();
  const response = await send(endpoint, sent);
  const { statusCode = 0 } = response;
  if (statusCode < 300) return response;
  const body = await readWholeBody(readBodyChunks(response)).catch(() => '');
  throw new ModelRequestError(toResponseError(statusCode, body, flattenHeaders(response)));
}

function send(endpoint: ModelEndpoint, { url, headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
  const isSecure = url.startsWith('https:');
  return new Promise((resolve, reject) => {
    const request = (isSecure ? httpsRequest : httpRequest)(url + endpoint.query, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { 'content-type': 'application/json', 'user-agent': 'skillwave', ...headers },
      agent: endpoint.connections,
    });
    // Node's `signal` option destroys with an error, which goes unhandled on a socket that is returning to its pool.
    signal.addEventListener('abort', () => request.destroy());
    let isConnected = false;
    request.once('socket', (socket) => whenConnected(request, socket, isSecure, () => (isConnected = true)));
    request.once('response', resolve).on('error', (error) => reject(toRequestError(error, request, isConnected)));
    request.end(body);
  });
}

function whenConnected(request: ClientRequest, socket: Socket, isSecure: boolean, connected: () => void): void {
  if (!socket.connecting) return connected();
  const timeOut = (): void => void request.destroy(new Error(`no connection in ${CONNECT_TIMEOUT_MS / 1000}s`));
  const timer = setTimeout(timeOut, CONNECT_TIMEOUT_MS);
  request.once('close', () => clearTimeout(timer));
  socket.once(isSecure ? 'secureConnect' : 'connect', () => {
    clearTimeout(timer);
    connected();
  });
}

function toRequestError(error: Error, { reusedSocket }: ClientRequest, isConnected: boolean): ModelRequestError {
  const root: unknown = error instanceof AggregateError ? error.errors[0] : error;
  const [code, message] = [String(getErrorCode(root)), getErrorMessage(root)];
  if (!isConnected) return new ModelRequestError({ kind: 'unreachable', code, message });
  if (code.startsWith('HPE_')) return new ModelRequestError({ kind: 'malformed', message });
  return new ModelRequestError({ kind: 'truncated', stale: reusedSocket });
}

export function flattenHeaders({ headers }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
}

/** Yields the body's text as it arrives. Ending the iteration early closes the connection. */
export async function* readBodyChunks(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* response.setEncoding('utf8') as AsyncIterable<string>;
  } catch {
    throw new ModelRequestError({ kind: 'truncated' });
  }
}

export async function readWholeBody(pieces: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const piece of pieces) {
    text += piece;
    if (text.length > MAX_DOCUMENT_CHARS) throw new ModelRequestError({ kind: 'malformed', message: text });
  }
  return text;
}

/** How a model client waits between tries. Tests supply their own. */
export interface RetryPolicy {
  sleep(ms: number, signal: AbortSignal): Promise<void>;
  random(): number;
}

export const defaultRetryPolicy: Readonly<RetryPolicy> = {
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted()),
  random: Math.random,
};

/** A longer Retry-After fails the step, which would otherwise hold an idle pod. */
export const MAX_RETRY_AFTER_MS = 300_000;

const INITIAL_DELAY_MS = 500;
const MAX_DELAY_MS = 32_000;

/** Returns the delay after `failed` failed requests. Jitter only ever adds to a server's Retry-After. */
export function retryDelayMs(failed: number, retryAfterMs: number | undefined, random: number): number {
  const base = backoff(failed, INITIAL_DELAY_MS, MAX_DELAY_MS);
  if (retryAfterMs === undefined) return base * (0.75 + random / 2);
  return retryAfterMs + Math.max(retryAfterMs / 5, INITIAL_DELAY_MS / 2) * random + 10;
}

/** Parses Retry-After, which may be in seconds, in milliseconds or a date. */
export function parseRetryAfterMs(headers: Record<string, string>, now: number): number | undefined {
  const number = /^\d+(\.\d+)?$/;
  const { 'retry-after-ms': ms = '', 'retry-after': after = '', date = '' } = headers;
  if (number.test(ms)) return Number(ms);
  if (number.test(after)) return Number(after) * 1000;
  if (!/[a-z]{3}/i.test(after) || Number.isNaN(Date.parse(after))) return undefined;
  // Use the server's clock if it sends a date, because ours may differ.
  return Math.max(0, Date.parse(after) - (Date.parse(date) || now));
}
