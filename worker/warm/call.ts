import { once } from 'node:events';
import { Agent as Connections, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createSecureContext } from 'node:tls';
import type { Streamed } from '../models/api.ts';
import type { Endpoint } from '../models/endpoint.ts';
import { loadApi } from '../models/open.ts';

/** The shortest whole reply in each protocol. */
const REPLIES: Readonly<Record<Endpoint['api'], object[]>> = {
  chat: [
    { choices: [{ delta: { content: 'ok' } }] },
    { choices: [{ delta: {}, finish_reason: 'stop' }], usage: { prompt_tokens: 1, completion_tokens: 1 } },
  ],
  anthropic: [
    { type: 'message_start', message: { id: 'm', role: 'assistant', usage: { input_tokens: 1 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'ok' } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { output_tokens: 1 } },
    { type: 'message_stop' },
  ],
  responses: [
    { type: 'response.created', response: { id: 'r', created_at: 1, model: 'm' } },
    { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } },
    { type: 'response.output_text.delta', item_id: 'm', output_index: 0, delta: 'ok' },
    { type: 'response.completed', response: { usage: { input_tokens: 1, output_tokens: 1 } } },
  ],
};

/** Makes one call in the endpoint's protocol to a server of this process's own, with no key and past any proxy. */
export async function rehearseCall(real: Endpoint, signal: AbortSignal): Promise<Streamed> {
  const openApi = await loadApi(real.api);
  // The first one parses every root certificate.
  if (real.baseUrl.startsWith('https:')) createSecureContext();
  const stream = REPLIES[real.api].map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(stream);
  });
  const connections = new Connections({ keepAlive: true });
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const api = openApi({ ...real, baseUrl, query: '', key: 'none', connections });
    const messages = [{ role: 'user', text: 'Say ok.' } as const];
    return await api({ system: 'Be brief.', messages, refused: new Set() }, { signal, onContent() {} });
  } finally {
    connections.destroy();
    server.close();
  }
}
