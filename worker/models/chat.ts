import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import { findJsonSources, getField, isRecord, tryParseJson, type UnknownRecord } from '../../core/parse/json.ts';
import type { MessagePart, TranscriptMessage } from '../../core/run/transcript.ts';
import { chatChunkSchema, ChatReply, type ChatChunk } from './chat-reply.ts';
import { ModelRequestError, toStreamError } from './errors.ts';
import { MAX_DOCUMENT_CHARS, readBodyChunks, readWholeBody, sendModelRequest } from './http.ts';
import { getReplyText, serializeCallArguments, type ApiRequest, type ModelApi } from './model.ts';
import type { ModelEndpoint } from './providers.ts';

/**
 * Chat Completions, as spoken by the many servers that are almost compatible with OpenAI. No SDK is used: their streams
 * would have to be rewritten for it, at several times the cost of reading them.
 */
export function createChatApi(endpoint: ModelEndpoint): ModelApi {
  const url = `${endpoint.baseUrl}/chat/completions`;
  const headers: Record<string, string> = endpoint.key ? { authorization: `Bearer ${endpoint.key}` } : {};
  return async (request, listener) => {
    const body = JSON.stringify(buildRequestBody(endpoint.model, request));
    const response = await sendModelRequest(endpoint, { url, headers, body, signal: listener.signal });
    const reply = new ChatReply(listener);
    const isDone = await readChatChunks(response, (chunk) => reply.add(chunk));
    return reply.end(isDone);
  };
}

function buildRequestBody(model: string, request: ApiRequest): object {
  const { system, messages, tools = [], jsonSchema, temperature, maxOutputTokens, refused } = request;
  const stream = !refused.has('stream');
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }));
  // Strict mode rejects a schema with an optional field.
  const responseSchema = { name: 'response', schema: jsonSchema, strict: false };
  const systemMessages = system.trim() === '' ? [] : [{ role: 'system', content: system }];
  return {
    model,
    [refused.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: maxOutputTokens,
    temperature,
    response_format: jsonSchema && { type: 'json_schema', json_schema: responseSchema },
    messages: [...systemMessages, ...messages.flatMap(toChatMessages)],
    tools: functions.length > 0 ? functions : undefined,
    stream,
    stream_options: stream && !refused.has('stream_options') ? { include_usage: true } : undefined,
  };
}

function toChatMessages(message: TranscriptMessage): object[] {
  if (message.role === 'user') return [{ role: 'user', content: message.text }];
  if (message.role === 'assistant') return [toAssistantMessage(message.parts)];
  if (message.role !== 'tool') return [];
  return message.results.map(({ callId, text }) => ({ role: 'tool', tool_call_id: callId, content: text }));
}

/** Sends back the fields that `TurnExtras` collected, each in its original place. */
function toAssistantMessage(parts: readonly MessagePart[]): object {
  const { reasoningField, callExtras, ...fields } = parts[0]?.attached?.turn ?? {};
  const extras: UnknownRecord = isRecord(callExtras) ? callExtras : {};
  const reasoning = parts.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  const calls = parts
    .filter((part) => part.type === 'call')
    .map((call, at) => ({
      id: call.id,
      type: 'function',
      function: { name: call.name, arguments: serializeCallArguments(call) },
      extra_content: extras[at],
    }));
  return {
    role: 'assistant',
    // Never null, which some servers reject.
    content: getReplyText(parts),
    [reasoningField === 'reasoning' ? 'reasoning' : 'reasoning_content']: reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    ...fields,
  };
}

const EVENT_START = /^\s*(data|event|id|retry)?:/;

/** A connection is reused only if its response ends. Some proxies hold the response open after the last event. */
const END_TIMEOUT_MS = 500;

/**
 * Passes each chunk of a response to `onChunk`, and returns whether the server marked the reply as done. Some servers
 * ignore `stream` and send one document, and either form may have the wrong content type, so the body's first
 * characters decide.
 */
export async function readChatChunks(response: IncomingMessage, onChunk: (chunk: ChatChunk) => void): Promise<boolean> {
  const pieces = readBodyChunks(response);
  const start = await readStart(pieces);
  const isLabelled = response.headers['content-type']?.includes('text/event-stream') && !/^\s*\{/.test(start);
  if (!isLabelled && !EVENT_START.test(start)) {
    onChunk(parseChunk(start + (await readWholeBody(pieces))));
    return true;
  }
  let closeTimer: NodeJS.Timeout | undefined;
  let hasEnded = false;
  const parser = createParser({
    maxBufferSize: MAX_DOCUMENT_CHARS,
    onEvent({ data }) {
      if (data.trim() === '[DONE]') closeTimer ??= setTimeout(() => response.destroy(), END_TIMEOUT_MS);
      // A partial last event means that the stream was truncated.
      else if (data.trim() !== '' && !(hasEnded && tryParseJson(data) === undefined)) onChunk(parseChunk(data));
    },
    onError({ type, message }) {
      if (type === 'max-buffer-size-exceeded') throw new ModelRequestError({ kind: 'malformed', message });
    },
  });
  try {
    parser.feed(start);
    for await (const piece of pieces) parser.feed(piece);
    // Some servers omit the blank line after their last event.
    hasEnded = true;
    parser.feed('\n\n');
  } catch (error) {
    if (!closeTimer) throw error;
  } finally {
    clearTimeout(closeTimer);
  }
  return closeTimer !== undefined;
}

/** Reads enough to recognise an event's field name. Drops leading whitespace, which is sent as a keep-alive. */
async function readStart(pieces: AsyncGenerator<string>): Promise<string> {
  let start = '';
  while (start.length < 'event:'.length) {
    const next = await pieces.next();
    if (next.done) break;
    start = (start + next.value).trimStart();
  }
  return start;
}

function parseChunk(data: string): ChatChunk {
  const value = tryParseJson(data);
  const error = getField(value, 'error');
  if (error) throw new ModelRequestError(toStreamError(error));
  const chunk = chatChunkSchema.safeParse(value).data;
  if (getField(value, 'type') === 'ping') return {};
  if (!chunk?.choices && !chunk?.usage) throw new ModelRequestError({ kind: 'malformed', message: data });
  keepArgumentTexts(chunk, data);
  return chunk;
}

/** Replaces arguments that arrived as an object with their source text, because parsing rounded their numbers. */
function keepArgumentTexts({ choices }: ChatChunk, data: string): void {
  const field = choices?.[0]?.delta ? 'delta' : 'message';
  const calls = choices?.[0]?.[field]?.tool_calls ?? [];
  if (!calls.some((call) => isRecord(call.function?.arguments))) return;
  const sources = findJsonSources(data, ['choices', 0, field, 'tool_calls', '*', 'function', 'arguments']);
  for (const { path, source } of sources) {
    const wire = calls[Number(path[4])]?.function;
    if (isRecord(wire?.arguments)) wire.arguments = source;
  }
}
