// The two MCP transports. Both pass every message through the codec, and limit its size.
import {
  deserializeMessage,
  isJSONRPCRequest,
  serializeMessage,
  StreamableHTTPClientTransport,
  type JSONRPCMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { restoreNumbers } from '../../core/parse/exact-json.ts';
import { MAX_RETRY_AFTER_MS, parseRetryAfterMs, retryDelayMs } from '../models/http.ts';
import { describeExit, type OperationHandle } from '../runner/client.ts';
import { HeadAndTail } from '../tools/page.ts';
import type { Sandbox } from '../tools/shell.ts';
import type { MessageCodec } from './codec.ts';

const MAX_MESSAGE_BYTES = 16 * MiB;

type StdioAddress = Extract<McpTransport, { kind: 'stdio' }>;

/** Starts a stdio server through the runner. The SDK's transport would start it where the model's key is. */
export class RunnerTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  failedToStart = false;

  readonly #sandbox: Sandbox;
  readonly #address: StdioAddress;
  readonly #codec: MessageCodec;
  readonly #stderr = new HeadAndTail(500, 1000);
  /** The bytes received of the current line. */
  #line = { chunks: [] as Buffer[], bytes: 0 };
  #running?: OperationHandle;
  #ended?: Promise<void>;
  #exitDescription?: string;
  #closing = false;

  constructor(sandbox: Sandbox, address: StdioAddress, codec: MessageCodec) {
    this.#sandbox = sandbox;
    this.#address = address;
    this.#codec = codec;
  }

  /** Describes how the server exited, or uses `otherwise` if it has not, and appends its standard error. */
  explain(otherwise: string): string {
    const written = this.#stderr.text().trim();
    return `${this.#exitDescription ?? otherwise}${written && `; it wrote: ${written}`}`;
  }

  async start(): Promise<void> {
    const { runner, roots, mask } = this.#sandbox;
    const { command, args } = this.#address;
    const env = { ...this.#sandbox.env, ...this.#address.env };
    const stderr = mask.stream();
    this.#running = runner.start({ kind: 'process', command, args, env, cwd: roots.workspace }, (data, channel) =>
      channel === 'stderr' ? this.#stderr.add(stderr.write(data)) : this.#receive(data),
    );
    this.#ended = this.#running.ended
      .then((ending) => {
        this.failedToStart = ending.error !== undefined;
        return `it ${describeExit(ending)}`;
      }, getErrorMessage)
      .then((how) => {
        this.#stderr.add(stderr.end());
        if (!this.#closing) this.#exitDescription ??= how;
        this.onclose?.();
      });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#codec.track(message);
    this.#running?.write(restoreNumbers(serializeMessage(message)));
  }

  async close(): Promise<void> {
    this.#closing = true;
    this.#running?.stop();
    await this.#ended;
  }

  #receive(data: Buffer): 'enough' | void {
    for (let start = 0; start < data.length;) {
      const end = data.indexOf('\n', start);
      const chunk = data.subarray(start, end < 0 ? undefined : end);
      this.#line.chunks.push(chunk);
      this.#line.bytes += chunk.length;
      if (this.#line.bytes > MAX_MESSAGE_BYTES) {
        this.#exitDescription = `it sent a message of more than ${formatBytes(MAX_MESSAGE_BYTES)}`;
        return 'enough';
      }
      if (end < 0) break;
      this.#onLine(Buffer.concat(this.#line.chunks).toString());
      this.#line = { chunks: [], bytes: 0 };
      start = end + 1;
    }
  }

  #onLine(line: string): void {
    try {
      this.onmessage?.(deserializeMessage(this.#codec.decode(line)));
    } catch (error) {
      // Servers also log to standard output. Skip such lines.
      if (!(error instanceof SyntaxError)) this.onerror?.(new Error(getErrorMessage(error)));
    }
  }
}

/** The error message for a request whose stream ended without a response. */
export const STREAM_ENDED = 'the connection broke before its answer';

type Send = StreamableHTTPClientTransport['send'];

/** Waits after a 429. Returns early on abort. */
type Wait = (ms: number, signal: AbortSignal | null | undefined) => Promise<void>;

/** Adds to the SDK's transport a size limit, retries after a 429, and immediate failure when a stream breaks. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #codec: MessageCodec;

  constructor({ url, headers }: Extract<McpTransport, { kind: 'http' }>, codec: MessageCodec, wait: Wait) {
    const fetch = async (to: string | URL, init: RequestInit = {}): Promise<Response> =>
      decodeResponse(await fetchRetrying(to, init, codec, wait), codec);
    super(new URL(url), { requestInit: { headers }, fetch });
    this.#codec = codec;
  }

  override send(message: Parameters<Send>[0], options?: Parameters<Send>[1]): Promise<void> {
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // This is harmless if the request was answered: the client ignores a second response.
      if (!isJSONRPCRequest(message)) return;
      this.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32_000, message: STREAM_ENDED } });
    };
    this.#codec.track(message);
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** A request that got 429 did not run. Only that request is resent, because a new handshake costs several. */
async function fetchRetrying(url: string | URL, init: RequestInit, codec: MessageCodec, wait: Wait): Promise<Response> {
  if (typeof init.body !== 'string') return fetch(url, init);
  const body = restoreNumbers(init.body);
  for (let tries = 1, waitedMs = 0; ; tries++) {
    const response = await fetch(url, { ...init, body });
    if (response.status !== 429) return response;
    const retryAfterMs = parseRetryAfterMs(Object.fromEntries(response.headers), Date.now());
    // Back off anyway if the server keeps sending `Retry-After: 0`.
    const minMs = retryAfterMs === 0 ? retryDelayMs(tries, undefined, 0) : 0;
    const ms = Math.max(minMs, retryDelayMs(tries, retryAfterMs, Math.random()));
    if (waitedMs + (retryAfterMs ?? ms) > MAX_RETRY_AFTER_MS) return response;
    await response.body?.cancel();
    await wait(ms, init.signal);
    waitedMs += ms;
    if (codec.isCancelled(init.body)) throw new Error('the request was cancelled');
  }
}

function decodeResponse(response: Response, codec: MessageCodec): Response {
  if (!response.body) return response;
  const isStream = /^\s*text\/event-stream/i.test(response.headers.get('content-type') ?? '');
  const body = response.body
    .pipeThrough(limitSize())
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(isStream ? decodeEvents(codec) : decodeWhole(codec))
    .pipeThrough(new TextEncoderStream());
  return new Response(body, response);
}

function limitSize(): TransformStream<Uint8Array<ArrayBuffer>, Uint8Array<ArrayBuffer>> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MAX_MESSAGE_BYTES) throw new Error(`its answer has more than ${formatBytes(MAX_MESSAGE_BYTES)}`);
      controller.enqueue(chunk);
    },
  });
}

function decodeWhole(codec: MessageCodec): TransformStream<string, string> {
  const chunks: string[] = [];
  return new TransformStream({
    transform: (chunk) => void chunks.push(chunk),
    flush: (controller) => controller.enqueue(codec.decode(chunks.join(''))),
  });
}

function decodeEvents(codec: MessageCodec): TransformStream<string, string> {
  let parser: EventSourceParser;
  return new TransformStream({
    start(controller) {
      parser = createParser({
        onRetry: (ms) => controller.enqueue(`retry: ${ms}\n`),
        onEvent({ id, event = 'message', data }) {
          const lines = (event === 'message' ? codec.decode(data) : data).split('\n').map((line) => `data: ${line}`);
          const head = [`event: ${event}`, ...(id === undefined ? [] : [`id: ${id}`])];
          controller.enqueue(`${[...head, ...lines].join('\n')}\n\n`);
        },
      });
    },
    transform: (chunk) => parser.feed(chunk),
  });
}
