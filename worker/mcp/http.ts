import { isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createParser, type EventSourceParser } from 'eventsource-parser';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { formatBytes } from '../../core/limits.ts';
import { delayMs, LONGEST_RETRY_AFTER_MS, retryAfterMs } from '../models/backoff.ts';
import type { MessageCodec } from './messages.ts';
import { MESSAGE_BYTES } from './stdio.ts';

/** The error of a request whose stream ended without an answer. */
export const STREAM_ENDED = 'the connection broke before its answer';

type Send = StreamableHTTPClientTransport['send'];

/** Waits after a 429. It ends early on abort. */
export type WaitForServer = (ms: number, signal: AbortSignal | null | undefined) => Promise<void>;

/**
 * The SDK's transport, with bounded answers, with waits after a 429, and without its wait for a time-out after a
 * stream has broken.
 */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #codec: MessageCodec;

  constructor({ url, headers }: Extract<McpTransport, { kind: 'http' }>, codec: MessageCodec, wait: WaitForServer) {
    const fetch = async (to: string | URL, init: RequestInit = {}): Promise<Response> =>
      decodeResponse(await fetchWithRetries(to, init, codec, wait), codec);
    super(new URL(url), { requestInit: { headers }, fetch });
    this.#codec = codec;
  }

  override send(message: Parameters<Send>[0], options?: Parameters<Send>[1]): Promise<void> {
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // The client ignores a second answer to a request.
      if (!isJSONRPCRequest(message)) return;
      this.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32_000, message: STREAM_ENDED } });
    };
    this.#codec.track(message);
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** A request that got 429 has not run. Only that one is sent again, since a new handshake would count as several. */
async function fetchWithRetries(
  url: string | URL,
  init: RequestInit,
  codec: MessageCodec,
  wait: WaitForServer,
): Promise<Response> {
  if (typeof init.body !== 'string') return fetch(url, init);
  const body = codec.encode(init.body);
  for (let tries = 1, waitedMs = 0; ; tries++) {
    const response = await fetch(url, { ...init, body });
    if (response.status !== 429) return response;
    const askedMs = retryAfterMs(Object.fromEntries(response.headers), Date.now());
    // A server that keeps asking for no wait at all gets longer ones.
    const ms = Math.max(delayMs(tries, askedMs, Math.random()), askedMs === 0 ? delayMs(tries, undefined, 0) : 0);
    if (waitedMs + (askedMs ?? ms) > LONGEST_RETRY_AFTER_MS) return response;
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
    .pipeThrough(bounded())
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(isStream ? decodeEvents(codec) : decodeWhole(codec))
    .pipeThrough(new TextEncoderStream());
  return new Response(body, response);
}

function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MESSAGE_BYTES) throw new Error(`its answer has more than ${formatBytes(MESSAGE_BYTES)}`);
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
