import type { Api } from './api.ts';
import { ChatReply } from './chat-reply.ts';
import { chatBody } from './chat-request.ts';
import { readChunks } from './chat-stream.ts';
import type { Endpoint } from './endpoint.ts';
import { post } from './http.ts';

/**
 * Chat Completions, as the many servers that are almost compatible with OpenAI speak it. It uses no SDK: their streams
 * would have to be rewritten for one, at several times the cost of reading them.
 */
export function openApi(endpoint: Endpoint): Api {
  const url = `${endpoint.baseUrl}/chat/completions`;
  const headers: Record<string, string> = endpoint.key ? { authorization: `Bearer ${endpoint.key}` } : {};
  return async (question, listener) => {
    const body = JSON.stringify(chatBody(endpoint.model, question));
    const response = await post(endpoint, { url, headers, body, signal: listener.signal });
    const reply = new ChatReply(listener);
    const isDone = await readChunks(response, (chunk) => reply.add(chunk));
    return reply.end(isDone);
  };
}
