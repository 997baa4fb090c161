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
  pending: object[];
  /** The arguments of the latest reply's tool calls, by call id. */
  calls: Map<string, unknown>;
}

/** Adds a step's prompts and replies to its calls' spans. Each gets only the new messages, so the total is linear. */
export class SpanContentRecorder {
  readonly #threads = new Map<string | undefined, Thread>();

  /** `reply` is the span of the model call whose reply is in the checkpoint. */
  add({ thread: name, prompt, messages }: Checkpoint, reply: TraceSpan | undefined, tools: readonly TraceSpan[]): void {
    const thread: Thread = this.#threads.get(name) ?? { pending: [], calls: new Map() };
    this.#threads.set(name, thread);
    if (prompt) Object.assign(thread, { system: capText(prompt.system), pending: [userMessage(prompt.user)] });
    const unmatched = [...tools];
    for (const message of messages) {
      if (message.role === 'assistant') Object.assign(reply?.attributes ?? {}, recordReply(thread, message.parts));
      if (message.role === 'user') thread.pending.push(userMessage(message.text));
      if (message.role === 'tool') addResults(thread, message.results, unmatched);
    }
    thread.pending.splice(0, thread.pending.length - MAX_PENDING_MESSAGES);
  }
}

const textPart = (text: string): object => ({ type: 'text', content: capText(text) });
const userMessage = (text: string): object => ({ role: 'user', parts: [textPart(text)] });

function recordReply(thread: Thread, parts: readonly MessagePart[]): SpanAttributes {
  const { system, pending } = thread;
  const calls = new Map(parts.flatMap((part) => (part.type === 'call' ? [[part.id, capArguments(part.input)]] : [])));
  Object.assign(thread, { system: undefined, pending: [], calls });
  const finishReason = calls.size > 0 ? 'tool_call' : 'stop';
  const output = { role: 'assistant', parts: parts.map(toMessagePart), finish_reason: finishReason };
  return {
    'gen_ai.system_instructions': system && JSON.stringify([{ type: 'text', content: system }]),
    'gen_ai.input.messages': JSON.stringify(pending),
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

type ToolResults = Extract<TranscriptMessage, { role: 'tool' }>['results'];

function addResults(thread: Thread, results: ToolResults, unmatched: TraceSpan[]): void {
  const type = 'tool_call_response';
  const parts = results.map(({ callId, text }) => ({ type, id: callId, response: capText(text) }));
  thread.pending.push({ role: 'tool', parts });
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
