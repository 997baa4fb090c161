import type { IncomingMessage } from 'node:http';
import { createParser } from 'eventsource-parser';
import { isFields } from '../../core/input/fields.ts';
import { sourcesAt } from '../../core/input/json-source.ts';
import { chunkSchema, type Chunk } from './chat-chunk.ts';
import { DOCUMENT_CHARS, piecesOf, wholeText } from './http.ts';
import { parseJson } from './json.ts';
import { fieldOf, inStream, RequestError } from './server-error.ts';

const EVENT_START = /^\s*(data|event|id|retry)?:/;

/** A connection is kept only if its body ends. Some proxies hold one open after the last event. */
const END_WAITS_MS = 500;

/**
 * Hands on each chunk of a server's answer, and tells whether the server said that it was done. Some servers ignore
 * `stream` and send one document. Others stream. Either may be mislabelled, so the answer's start decides.
 */
export async function readChunks(response: IncomingMessage, onChunk: (chunk: Chunk) => void): Promise<boolean> {
  const pieces = piecesOf(response);
  const start = await startOf(pieces);
  const isLabelled = response.headers['content-type']?.includes('text/event-stream') && !/^\s*\{/.test(start);
  if (!isLabelled && !EVENT_START.test(start)) {
    onChunk(chunkOf(start + (await wholeText(pieces))));
    return true;
  }
  return readEvents(response, start, pieces, onChunk);
}

async function readEvents(
  response: IncomingMessage,
  start: string,
  pieces: AsyncIterable<string>,
  onChunk: (chunk: Chunk) => void,
): Promise<boolean> {
  let hangingUp: NodeJS.Timeout | undefined;
  let hasEnded = false;
  const parser = createParser({
    maxBufferSize: DOCUMENT_CHARS,
    onEvent({ data }) {
      if (data.trim() === '[DONE]') hangingUp ??= setTimeout(() => response.destroy(), END_WAITS_MS);
      // Half an event is where the stream was cut.
      else if (data.trim() !== '' && !(hasEnded && parseJson(data) === undefined)) onChunk(chunkOf(data));
    },
    onError({ type, message }) {
      if (type === 'max-buffer-size-exceeded') throw new RequestError({ kind: 'nonsense', said: message });
    },
  });
  try {
    parser.feed(start);
    for await (const piece of pieces) parser.feed(piece);
    // Some servers leave out the blank line after their last event.
    hasEnded = true;
    parser.feed('\n\n');
  } catch (error) {
    if (!hangingUp) throw error;
  } finally {
    clearTimeout(hangingUp);
  }
  return hangingUp !== undefined;
}

/** Enough to tell an event's first word. The white space that keeps a document's connection alive is dropped. */
async function startOf(pieces: AsyncGenerator<string>): Promise<string> {
  let start = '';
  while (start.length < 'event:'.length) {
    const next = await pieces.next();
    if (next.done) break;
    start = (start + next.value).trimStart();
  }
  return start;
}

function chunkOf(data: string): Chunk {
  const value = parseJson(data);
  const error = fieldOf(value, 'error');
  if (error) throw new RequestError(inStream(error));
  const chunk = chunkSchema.safeParse(value).data;
  if (fieldOf(value, 'type') === 'ping') return {};
  if (!chunk?.choices && !chunk?.usage) throw new RequestError({ kind: 'nonsense', said: data });
  keepArgumentTexts(chunk, data);
  return chunk;
}

/** Arguments that came as an object are replaced by their text, since parsing the event has rounded their numbers. */
function keepArgumentTexts({ choices }: Chunk, data: string): void {
  const field = choices?.[0]?.delta ? 'delta' : 'message';
  const calls = choices?.[0]?.[field]?.tool_calls ?? [];
  if (!calls.some((call) => isFields(call.function?.arguments))) return;
  for (const { path, source } of sourcesAt(data, ['choices', 0, field, 'tool_calls', '*', 'function', 'arguments'])) {
    const wire = calls[Number(path[4])]?.function;
    if (isFields(wire?.arguments)) wire.arguments = source;
  }
}
