// Requests go by node:http and not by `fetch`, whose code and wasm parser would be a third of a worker's start.
import { request as httpRequest, type ClientRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../../core/clock.ts';
import { limits } from '../../core/limits.ts';
import { getErrorCode, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { ModelRequestError, toResponseError } from './errors.ts';
import type { ModelEndpoint } from './providers.ts';

/** A document or an event may hold a whole reply, with every character escaped. */
export const MAX_DOCUMENT_CHARS = 8 * limits.outputBytes;

const CONNECT_TIMEOUT_MS = 10_000;

export interface HttpRequest {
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
export async function sendModelRequest(endpoint: ModelEndpoint, sent: HttpRequest): Promise<IncomingMessage> {
  sent.signal.throwIfAborted();
  const response = await send(endpoint, sent);
  const { statusCode = 0 } = response;
  if (statusCode < 300) return response;
  const body = await readWholeBody(readBodyChunks(response)).catch(() => '');
  throw new ModelRequestError(toResponseError(statusCode, body, flattenHeaders(response)));
}

function send(
  { query, connections }: ModelEndpoint,
  { url, headers, body, signal }: HttpRequest,
): Promise<IncomingMessage> {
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
    request.once('response', resolve).on('error', (error) => reject(toRequestError(error, request, isConnected)));
    request.end(body);
  });
}

function whenConnected(request: ClientRequest, socket: Socket, isSecure: boolean, connected: () => void): void {
  if (!socket.connecting) return connected();
  const timer = setTimeout(
    () => request.destroy(new Error(`no connection in ${CONNECT_TIMEOUT_MS / 1000}s`)),
    CONNECT_TIMEOUT_MS,
  );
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
  return new ModelRequestError(
    code.startsWith('HPE_') ? { kind: 'nonsense', message } : { kind: 'cut', stale: reusedSocket },
  );
}

export function flattenHeaders({ headers }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
}

/** A body's text as it comes. Leaving early hangs up. */
export async function* readBodyChunks(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* response.setEncoding('utf8') as AsyncIterable<string>;
  } catch {
    throw new ModelRequestError({ kind: 'cut' });
  }
}

export async function readWholeBody(pieces: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const piece of pieces) {
    text += piece;
    if (text.length > MAX_DOCUMENT_CHARS) throw new ModelRequestError({ kind: 'nonsense', message: text });
  }
  return text;
}

/** How a model's client waits. Tests pass their own. */
export interface RetryPolicy {
  sleep(ms: number, signal: AbortSignal): Promise<void>;
  random(): number;
}

export const defaultRetryPolicy: Readonly<RetryPolicy> = {
  sleep: (ms, signal) => sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted()),
  random: Math.random,
};

/** A server that asks for a longer wait fails the step, which would otherwise hold a pod to do nothing. */
export const MAX_RETRY_AFTER_MS = 300_000;

const INITIAL_DELAY_MS = 500;
const MAX_DELAY_MS = 32_000;

/** The wait after so many failed requests. Jitter only ever adds to what a server asked for. */
export function retryDelayMs(failed: number, retryAfterMs: number | undefined, random: number): number {
  const base = backoff(failed, INITIAL_DELAY_MS, MAX_DELAY_MS);
  if (retryAfterMs === undefined) return base * (0.75 + random / 2);
  return retryAfterMs + Math.max(retryAfterMs / 5, INITIAL_DELAY_MS / 2) * random + 10;
}

/** The wait that a response asks for, in seconds, in milliseconds or as a date. */
export function parseRetryAfterMs(headers: Record<string, string>, now: number): number | undefined {
  const number = /^\d+(\.\d+)?$/;
  const { 'retry-after-ms': ms = '', 'retry-after': after = '', date = '' } = headers;
  if (number.test(ms)) return Number(ms);
  if (number.test(after)) return Number(after) * 1000;
  if (!/[a-z]{3}/i.test(after) || Number.isNaN(Date.parse(after))) return undefined;
  // By the server's own clock where it shows one, since ours may differ.
  return Math.max(0, Date.parse(after) - (Date.parse(date) || now));
}
