import type { Checkpoint, MessagePart, TranscriptMessage } from '../../core/run/transcript.ts';
import { truncate } from '../../core/text.ts';
import type { SpanAttributes, TraceSpan } from './span.ts';

/** Longer text is truncated with an ellipsis. */
export const MAX_SPAN_TEXT_LENGTH = 16_384;
const MAX_PENDING_MESSAGES = 20;

const capText = (text: string): string => truncate(text, MAX_SPAN_TEXT_LENGTH);

interface Thread {
  system?: string;
  /** Messages that the next model call sends for the first time. */
  fresh: object[];
  /** The arguments of the latest reply's tool calls, by call id. */
  calls: Map<string, unknown>;
}

/**
 * Adds one step's prompts and replies to the spans of its calls. Each model call gets only the new messages, so the
 * total grows linearly.
 */
export class SpanContentRecorder {
  readonly #threads = new Map<string | undefined, Thread>();

  /** `reply` is the span of the model call whose reply is in the checkpoint. */
  add({ thread: name, prompt, messages }: Checkpoint, reply: TraceSpan | undefined, tools: readonly TraceSpan[]): void {
    const thread: Thread = this.#threads.get(name) ?? { fresh: [], calls: new Map() };
    this.#threads.set(name, thread);
    if (prompt) Object.assign(thread, { system: capText(prompt.system), fresh: [userMessage(prompt.user)] });
    const unmatched = [...tools];
    for (const message of messages) {
      if (message.role === 'assistant') Object.assign(reply?.attributes ?? {}, recordReply(thread, message.parts));
      if (message.role === 'user') thread.fresh.push(userMessage(message.text));
      if (message.role === 'tool') addResults(thread, message, unmatched);
    }
    thread.fresh.splice(0, thread.fresh.length - MAX_PENDING_MESSAGES);
  }
}

const textPart = (text: string): object => ({ type: 'text', content: capText(text) });
const userMessage = (text: string): object => ({ role: 'user', parts: [textPart(text)] });

function recordReply(thread: Thread, parts: readonly MessagePart[]): SpanAttributes {
  const { system, fresh } = thread;
  const calls = new Map(parts.flatMap((part) => (part.type === 'call' ? [[part.id, capArguments(part.input)]] : [])));
  Object.assign(thread, { system: undefined, fresh: [], calls });
  const output = {
    role: 'assistant',
    parts: parts.map(toMessagePart),
    finish_reason: calls.size > 0 ? 'tool_call' : 'stop',
  };
  return {
    'gen_ai.system_instructions': system && JSON.stringify([{ type: 'text', content: system }]),
    'gen_ai.input.messages': JSON.stringify(fresh),
    'gen_ai.output.messages': JSON.stringify([output]),
  };
}

function toMessagePart(part: MessagePart): object {
  if (part.type !== 'call') return { type: part.type, content: capText(part.text) };
  return { type: 'tool_call', id: part.id, name: part.name, arguments: capArguments(part.input) };
}

function capArguments(input: unknown): unknown {
  const json = JSON.stringify(input ?? {});
  return json.length > MAX_SPAN_TEXT_LENGTH ? capText(json) : (input ?? {});
}

function addResults(
  thread: Thread,
  { results }: Extract<TranscriptMessage, { role: 'tool' }>,
  unmatched: TraceSpan[],
): void {
  const parts = results.map(({ callId, text }) => ({
    type: 'tool_call_response',
    id: callId,
    response: capText(text),
  }));
  thread.fresh.push({ role: 'tool', parts });
  for (const { callId, name, text } of results) {
    const index = unmatched.findIndex(({ attributes }) => attributes['gen_ai.tool.name'] === name);
    const [span] = index < 0 ? [] : unmatched.splice(index, 1);
    Object.assign(span?.attributes ?? {}, {
      'gen_ai.tool.call.id': callId,
      'gen_ai.tool.call.arguments': JSON.stringify(thread.calls.get(callId)),
      'gen_ai.tool.call.result': capText(text),
    });
  }
}
