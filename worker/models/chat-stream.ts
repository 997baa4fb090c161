import { EventSourceParserStream } from 'eventsource-parser/stream';
import { z } from 'zod';
import { limits } from '../../core/limits.ts';
import { parseJson } from './json.ts';
import { BrokenStream } from './stream.ts';

const callSchema = z.object({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.unknown().optional() }).nullish(),
  extra_content: z.unknown().optional(),
});

const messageSchema = z.looseObject({ tool_calls: z.array(callSchema).nullish() });

const chunkSchema = z.looseObject({
  choices: z.array(z.looseObject({ delta: messageSchema.nullish(), message: messageSchema.nullish() })).nullish(),
});

/** An event may hold a whole reply, with every character escaped. */
const EVENT_CHARS = 8 * limits.outputBytes;

/** A server's answer as the stream that OpenAI would have sent, which is the one that the SDK reads right. */
export async function asOpenAiStream(response: Response): Promise<Response> {
  if (!response.ok || !response.body) return response;
  const label = response.headers.get('content-type') ?? '';
  if (label.includes('text/event-stream')) return tidyEvents(response.body);
  // Some servers ignore `stream` and send one document. Others stream. Either may be mislabelled.
  const [start, body] = response.body.tee();
  const isDocument = (await startsWithBrace(start)) || label.includes('application/json');
  if (!isDocument) return tidyEvents(body);
  const text = await new Response(body).text();
  if (/^\s*(data|event)?:/.test(text)) return tidyEvents(new Blob([text]).stream());
  const document = chunkSchema.safeParse(parseJson(text)).data;
  if (!document) throw new BrokenStream('nonsense', text);
  const choices = document.choices?.map(({ message, finish_reason }) => ({
    delta: message,
    finish_reason: finish_reason ?? 'stop',
  }));
  return new Response(tidyEvent(JSON.stringify({ ...document, choices }), { calls: [] }));
}

async function startsWithBrace(branch: ReadableStream<Uint8Array>): Promise<boolean> {
  const reader = branch.getReader();
  const { value } = await reader.read();
  // Not awaited: cancelling a branch settles only when the other has ended.
  reader.cancel().catch(() => {});
  return new TextDecoder().decode(value).trimStart().startsWith('{');
}

/** What a stream has sent so far. */
interface Seen {
  calls: Call[];
  /** A reply has begun, and has no `finish_reason` yet. */
  isOpen?: boolean;
}

function tidyEvents(body: ReadableStream<Uint8Array>): Response {
  const seen: Seen = { calls: [] };
  const encoder = new TextEncoder();
  const tidy = new TransformStream<{ data: string }, Uint8Array>({
    transform({ data }, controller) {
      if (data.trim() !== '') controller.enqueue(encoder.encode(tidyEvent(data, seen)));
    },
  });
  const events = new EventSourceParserStream({ maxBufferSize: EVENT_CHARS });
  return new Response(body.pipeThrough(new TextDecoderStream()).pipeThrough(events).pipeThrough(tidy));
}

function tidyEvent(data: string, seen: Seen): string {
  // Some servers give no reason. A stream that was cut has no [DONE] either.
  if (data.trim() === '[DONE]' && seen.isOpen) return tidyEvent('{"choices": [{"finish_reason": "stop"}]}', seen);
  const chunk = chunkSchema.safeParse(parseJson(data)).data;
  // An error, or whatever else is no chunk, is left for the SDK to report.
  if (!chunk || chunk.error || !(chunk.choices || chunk.usage)) return `data: ${data.replaceAll('\n', ' ')}\n\n`;
  const choices = (chunk.choices ?? []).map(({ delta, ...choice }) => ({
    ...choice,
    delta: { ...delta, tool_calls: delta?.tool_calls?.map((piece) => renumber(piece, seen.calls)) },
  }));
  for (const { finish_reason } of chunk.choices ?? []) seen.isOpen = (seen.isOpen ?? true) && !finish_reason;
  return `data: ${JSON.stringify({ ...chunk, error: undefined, choices })}\n\n`;
}

/** A call, or a piece of one, as the server labelled it. */
interface Call {
  index?: number;
  id: string;
  name: string;
  input: string;
}

/** Gives each call an index of its own. Servers leave the index out, or reuse it, and do the same with the id. */
function renumber(wire: z.infer<typeof callSchema>, calls: Call[]): object {
  const input = wire.function?.arguments ?? '';
  const piece: Call = {
    index: wire.index ?? undefined,
    id: wire.id ?? '',
    name: wire.function?.name?.trim() ?? '',
    input: typeof input === 'string' ? input : JSON.stringify(input),
  };
  const alike = calls.filter(({ index }) => piece.index === undefined || index === piece.index);
  let call = alike.findLast(({ id }) => id !== '' && id === piece.id) ?? alike.at(-1);
  if (!call || startsAnother(piece, call)) calls.push((call = { index: piece.index, id: '', name: '', input: '' }));

  const labels = call.name === '' ? piece : undefined;
  call.id ||= piece.id;
  call.name ||= piece.name;
  call.input += piece.input;
  return {
    index: calls.indexOf(call),
    id: labels?.id || undefined,
    function: { name: labels?.name || undefined, arguments: piece.input },
    // Under a name that the SDK ignores, as it would keep only a part of it. See chat-extras.ts.
    extras: wire.extra_content,
  };
}

/** A name alone is no sign of a new call: some servers repeat it with every piece, even under a new id. */
function startsAnother(piece: Call, call: Call): boolean {
  if (piece.name === '' || call.name === '') return false;
  if (piece.name !== call.name) return true;
  const isWhole = /}\s*$/.test(call.input) && parseJson(call.input) !== undefined;
  const hasNewId = piece.id !== '' && piece.id !== call.id;
  if (isWhole) return hasNewId || piece.input.trim() !== '';
  return hasNewId && (call.input === '' || /^\s*(\{|$)/.test(piece.input));
}
