/** What a model says in one turn. */
export interface Turn {
  text?: string;
  /** An `input` that is a string is sent as it is, so that it can be malformed. */
  calls?: { name: string; input: unknown; id?: string }[];
  reasoning?: string;
  /** Of the reasoning, in Anthropic's API. */
  signature?: string;
  /** Why the model stopped, if it was cut off. */
  finish?: 'length' | 'filter';
  /** Defaults to 10 and 5. `null` sends no usage. */
  usage?: { input: number; output: number } | null;
}

const USUAL_USAGE = { input: 10, output: 5 };

/** Splits even a short text into several chunks, so that every test exercises stream reassembly. */
function splitIntoChunks(text = ''): string[] {
  const size = Math.min(Math.ceil(text.length / 3), 65_536);
  const all: string[] = [];
  for (let at = 0; at < text.length;) {
    const end = at + size + ((text.codePointAt(at + size - 1) ?? 0) > 0xffff ? 1 : 0);
    all.push(text.slice(at, end));
    at = end;
  }
  return all;
}

const formatArguments = (input: unknown) => (typeof input === 'string' ? input : JSON.stringify(input));

/** One event of a Chat Completions stream. */
export function chatChunk(delta: object, finish: string | null = null) {
  return { id: 'chatcmpl-1', object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason: finish }] };
}

/** A stream's events: the content, and those that mark its end. */
export interface Events {
  content: unknown[];
  ending: unknown[];
}

export function chatEvents({ text, calls = [], reasoning, finish, usage = USUAL_USAGE }: Turn, turn: number): Events {
  const reason = finish ? { length: 'length', filter: 'content_filter' }[finish] : calls.length ? 'tool_calls' : 'stop';
  const deltas = [
    { role: 'assistant', content: '' },
    ...splitIntoChunks(reasoning).map((piece) => ({ reasoning_content: piece })),
    ...splitIntoChunks(text).map((piece) => ({ content: piece })),
    ...calls.flatMap(({ name, input, id }, index) => [
      {
        tool_calls: [{ index, id: id ?? `call_${turn}_${index}`, type: 'function', function: { name, arguments: '' } }],
      },
      ...splitIntoChunks(formatArguments(input)).map((piece) => ({
        tool_calls: [{ index, function: { arguments: piece } }],
      })),
    ]),
  ];
  const counts = usage ? [{ choices: [], usage: { prompt_tokens: usage.input, completion_tokens: usage.output } }] : [];
  return { content: deltas.map((delta) => chatChunk(delta)), ending: [chatChunk({}, reason), ...counts, '[DONE]'] };
}

/** The events of one content block in Anthropic's stream. */
export function messageBlock(index: number, block: object, deltas: object[] = []) {
  return [
    { type: 'content_block_start', index, content_block: block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ];
}

export function messageEvents(reply: Turn, turn: number): Events {
  const { text, calls = [], reasoning, signature = 'signature', finish, usage = USUAL_USAGE } = reply;
  const blocks: [object, object[]][] = [];
  if (reasoning) {
    const thoughts = splitIntoChunks(reasoning).map((thinking) => ({ type: 'thinking_delta', thinking }));
    blocks.push([{ type: 'thinking', thinking: '' }, [...thoughts, { type: 'signature_delta', signature }]]);
  }
  if (text)
    blocks.push([{ type: 'text', text: '' }, splitIntoChunks(text).map((text) => ({ type: 'text_delta', text }))]);
  for (const [index, { name, input, id }] of calls.entries()) {
    const json = splitIntoChunks(formatArguments(input)).map((piece) => ({
      type: 'input_json_delta',
      partial_json: piece,
    }));
    blocks.push([{ type: 'tool_use', id: id ?? `call_${turn}_${index}`, name, input: {} }, json]);
  }
  const reason = finish ? { length: 'max_tokens', filter: 'refusal' }[finish] : calls.length ? 'tool_use' : 'end_turn';
  const message = { id: 'msg_1', role: 'assistant', content: [], usage: { input_tokens: usage?.input ?? 0 } };
  return {
    content: [{ type: 'message_start', message }, ...blocks.flatMap((block, index) => messageBlock(index, ...block))],
    ending: [
      { type: 'message_delta', delta: { stop_reason: reason }, usage: { output_tokens: usage?.output ?? 0 } },
      { type: 'message_stop' },
    ],
  };
}
