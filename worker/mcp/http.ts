import { isJSONRPCRequest, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { McpTransport } from '../../core/catalog/catalog.ts';
import { formatBytes } from '../../core/limits.ts';
import { MESSAGE_BYTES } from './stdio.ts';

/** The error of a request whose stream ended without an answer. */
export const STREAM_ENDED = 'the connection broke before its answer';

type Send = StreamableHTTPClientTransport['send'];

/** The SDK's transport, with bounded answers, and without its wait for a time-out after a stream has broken. */
export class HttpTransport extends StreamableHTTPClientTransport {
  constructor({ url, headers }: Extract<McpTransport, { kind: 'http' }>) {
    super(new URL(url), { requestInit: { headers }, fetch: boundedFetch });
  }

  override send(message: Parameters<Send>[0], options?: Parameters<Send>[1]): Promise<void> {
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // The client ignores a second answer to a request.
      if (!isJSONRPCRequest(message)) return;
      this.onmessage?.({ jsonrpc: '2.0', id: message.id, error: { code: -32_000, message: STREAM_ENDED } });
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

async function boundedFetch(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  if (!response.body) return response;
  let bytes = 0;
  const bound = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      bytes += chunk.length;
      if (bytes > MESSAGE_BYTES) throw new Error(`its answer has more than ${formatBytes(MESSAGE_BYTES)}`);
      controller.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(bound), response);
}
