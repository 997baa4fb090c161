import { request as httpRequest, type IncomingMessage } from 'node:http';
import { Agent, type RequestOptions } from 'node:https';
import type { Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { urlToHttpOptions } from 'node:url';
import type { KubeConfig } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { KubeClock } from './clock.ts';

export interface KubeRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  signal: AbortSignal;
  /** Idle timeout of the connection. */
  timeoutMs?: number;
}

/** The API server's address and credentials. `KubeConfig` implements it. */
export interface KubeConnection extends Pick<KubeConfig, 'getCurrentCluster' | 'applyToHTTPSOptions'> {
  /** When the most recently applied credentials expire. */
  credentialsExpireAt?(): number | undefined;
  /** Called when the server rejects the credentials. */
  forgetCredentials?(): void;
}

/** What every controller depends on. It stops when `signal` aborts. */
export interface ControllerContext<Clock extends KubeClock = KubeClock> {
  api: KubeClient;
  clock: Clock;
  signal: AbortSignal;
  logger: Logger;
}

const CREDENTIALS_TTL_MS = 30_000;
/** The same as in client-go. */
const MAX_RETRIES = 10;

/**
 * An HTTP client for the API server, with keep-alive connections. `@kubernetes/client-node` supplies only the address
 * and the credentials: its own requests open a TLS connection each, which costs five times as much as the request.
 */
export class KubeClient {
  readonly server: string;
  readonly #config: KubeConnection;
  readonly #pool = new Agent({ keepAlive: true, maxSockets: 32 });
  /** Each watch holds a connection, so in the shared pool, watches on many namespaces would starve other requests. */
  readonly #watches = new Agent({ keepAlive: true });
  readonly #onFailure?: (status?: number) => void;
  #credentials?: { options: Promise<RequestOptions>; until: number };

  /** `onFailure` is called for each failed request, without a status if the server did not respond. */
  constructor(config: KubeConnection, onFailure?: (status?: number) => void) {
    this.#onFailure = onFailure;
    this.#config = config;
    this.server = config.getCurrentCluster()?.server.replace(/\/$/, '') ?? '';
  }

  async call<T>(request: KubeRequest): Promise<T> {
    return JSON.parse(await readText(await this.open(request))) as T;
  }

  /** Resolves with the response body once the server has returned a 2xx status. Every request goes through this. */
  async open(request: KubeRequest): Promise<Readable> {
    for (let retries = 0; ; retries++) {
      const response = await this.#send(request);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      this.#onFailure?.(status);
      if (status === 401) {
        this.#credentials = undefined;
        this.#config.forgetCredentials?.();
      }
      const error = new ApiError(status, await readText(response));
      const delayMs = getRetryDelayMs(response, request.method);
      if (delayMs === undefined || retries === MAX_RETRIES) throw error;
      await delay(delayMs, undefined, { signal: request.signal }).catch(() => {});
      request.signal.throwIfAborted();
    }
  }

  close(): void {
    this.#pool.destroy();
    this.#watches.destroy();
  }

  async #send(request: KubeRequest): Promise<IncomingMessage> {
    const { method = 'GET', path, query = {}, body, headers, signal, timeoutMs = 30_000 } = request;
    const url = new URL(this.server + path);
    for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
    const credentials = await this.#authenticate();
    const payload = body === undefined ? undefined : JSON.stringify(body);
    const options = {
      ...urlToHttpOptions(url),
      ...credentials,
      ...(query.watch && credentials.agent === this.#pool && { agent: this.#watches }),
      method,
      signal,
      timeout: timeoutMs,
      headers: {
        'user-agent': 'skillwave',
        accept: 'application/json',
        ...(payload && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) }),
        ...Object.fromEntries(Object.entries(credentials.headers ?? {})),
        ...headers,
      },
    };
    return new Promise<IncomingMessage>((resolve, reject) => {
      const sent = httpRequest(options, resolve).on('error', reject);
      sent.on('timeout', () => sent.destroy(new Error(`the API server at ${this.server} did not answer in time`)));
      sent.end(payload);
    }).catch((error: unknown) => {
      if (!signal.aborted) this.#onFailure?.();
      throw error;
    });
  }

  /** Concurrent requests share one login, however long it takes. A failed login is not cached. */
  #authenticate(): Promise<RequestOptions> {
    if (this.#credentials && Date.now() < this.#credentials.until) return this.#credentials.options;
    const credentials = { options: this.#loadCredentials(), until: Infinity };
    this.#credentials = credentials;
    const getExpiry = (): number => this.#config.credentialsExpireAt?.() ?? Infinity;
    credentials.options.then(
      () => (credentials.until = Math.min(Date.now() + CREDENTIALS_TTL_MS, getExpiry())),
      () => (credentials.until = 0),
    );
    return credentials.options;
  }

  async #loadCredentials(): Promise<RequestOptions> {
    const options: RequestOptions = { headers: {} };
    await this.#config.applyToHTTPSOptions(options);
    const pooled = this.server.startsWith('https:') && !this.#config.getCurrentCluster()?.proxyUrl;
    return pooled ? { ...options, agent: this.#pool } : options;
  }
}

/** Returns the server's Retry-After delay, or `undefined` if a write may have happened, so that a retry is unsafe. */
function getRetryDelayMs({ statusCode = 0, headers }: IncomingMessage, method = 'GET'): number | undefined {
  const repeatable = statusCode === 429 || statusCode === 503 || (statusCode >= 500 && method === 'GET');
  const seconds = headers['retry-after'] ?? '';
  return repeatable && /^\d+$/.test(seconds) ? Number(seconds) * 1000 : undefined;
}

export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly status: number;
  /** The `reason` of the Status object, such as `AlreadyExists`. */
  readonly reason?: string;

  constructor(status: number, body: string) {
    const { message, reason } = parseStatusBody(status, body);
    super(message ?? body);
    this.status = status;
    this.reason = reason;
  }
}

function parseStatusBody(status: number, body: string): { message?: string; reason?: string } {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return { message: `the API server answered ${status}: ${body.slice(0, 200).trim()}` };
  }
}

export const toErrorText = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function hasHttpStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Resolves to undefined if the API server answers with this status. */
export function ignoreHttpStatus<T>(status: number, call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (hasHttpStatus(error, status) ? undefined : Promise.reject(error)));
}

export const ignoreForbidden = <T>(call: Promise<T>): Promise<T | undefined> => ignoreHttpStatus(403, call);
