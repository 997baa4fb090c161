import { request as httpRequest } from 'node:http';
import type { IncomingMessage } from 'node:http';
import { Agent } from 'node:https';
import type { RequestOptions } from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { urlToHttpOptions } from 'node:url';
import type { KubeConfig } from '@kubernetes/client-node';

export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly status: number;
  /** The Status object's, such as `AlreadyExists`. */
  readonly reason?: string;

  constructor(status: number, body: string) {
    const { message, reason } = explain(status, body);
    super(message ?? body);
    this.status = status;
    this.reason = reason;
  }
}

function explain(status: number, body: string): { message?: string; reason?: string } {
  try {
    return { ...(JSON.parse(body) as object) };
  } catch {
    return { message: `the API server answered ${status}: ${body.slice(0, 200).trim()}` };
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export interface Call {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  signal: AbortSignal;
  /** How long the connection may be silent. */
  timeoutMs?: number;
}

const CREDENTIALS_KEPT_MS = 30_000;

/**
 * The API server, over kept connections. The Kubernetes client supplies the address and the credentials;
 * its own requests open a TLS connection each, which costs five times the request.
 */
export class Api {
  readonly server: string;
  readonly #config: KubeConfig;
  readonly #pool = new Agent({ keepAlive: true, maxSockets: 32 });
  /** A watch holds its connection, so those of many namespaces would leave no other call one. */
  readonly #watches = new Agent({ keepAlive: true });
  #credentials?: { options: Promise<RequestOptions>; until: number };

  readonly #onFailure?: (status?: number) => void;

  /** `onFailure` is told of each request that is refused or, without a status, not answered. */
  constructor(config: KubeConfig, onFailure?: (status?: number) => void) {
    this.#onFailure = onFailure;
    this.#config = config;
    this.server = config.getCurrentCluster()?.server.replace(/\/$/, '') ?? '';
  }

  async call<T>(call: Call): Promise<T> {
    return JSON.parse(await readText(await this.open(call))) as T;
  }

  /** Resolves with the response's body as a stream, once the server has accepted the request. */
  async open({
    method = 'GET',
    path,
    query = {},
    body,
    headers,
    signal,
    timeoutMs = 30_000,
  }: Call): Promise<IncomingMessage> {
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
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = httpRequest(options, resolve).on('error', reject);
      request.on('timeout', () =>
        request.destroy(new Error(`the API server at ${this.server} did not answer in time`)),
      );
      request.end(payload);
    }).catch((error: unknown) => {
      if (!signal.aborted) this.#onFailure?.();
      throw error;
    });
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) return response;
    this.#onFailure?.(status);
    if (status === 401) this.#credentials = undefined;
    throw new ApiError(status, await readText(response));
  }

  close(): void {
    this.#pool.destroy();
    this.#watches.destroy();
  }

  #authenticate(): Promise<RequestOptions> {
    if (!this.#credentials || Date.now() > this.#credentials.until) {
      const options: RequestOptions = { headers: {} };
      const pooled = this.server.startsWith('https:') && !this.#config.getCurrentCluster()?.proxyUrl;
      const loading = this.#config
        .applyToHTTPSOptions(options)
        .then(() => (pooled ? { ...options, agent: this.#pool } : options));
      this.#credentials = { options: loading, until: Date.now() + CREDENTIALS_KEPT_MS };
    }
    return this.#credentials.options;
  }
}
