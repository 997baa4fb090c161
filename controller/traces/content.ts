import { truncate } from '../../core/input/text.ts';
import type { Checkpoint, Message, Part } from '../../core/run/transcript.ts';
import type { Attributes, Span } from './span.ts';

/** A longer text is cut, and ends in an ellipsis. */
export const LONGEST_TEXT = 16_384;
const MOST_WAITING = 20;

const cut = (text: string): string => truncate(text, LONGEST_TEXT);

interface Thread {
  system?: string;
  /** What the model is sent next that it was not sent before. */
  fresh: object[];
  /** The arguments of the latest reply's tool calls, by each call's id. */
  calls: Map<string, unknown>;
}

/** Puts one step's texts on the spans of its calls. A model call has what is new since the last, so the whole grows linearly. */
export class Conversation {
  readonly #threads = new Map<string | undefined, Thread>();

  /** `reply` is the span of the model call that the checkpoint holds the reply of. */
  add({ thread: name, prompt, messages }: Checkpoint, reply: Span | undefined, tools: readonly Span[]): void {
    const thread: Thread = this.#threads.get(name) ?? { fresh: [], calls: new Map() };
    this.#threads.set(name, thread);
    if (prompt) Object.assign(thread, { system: cut(prompt.system), fresh: [userMessage(prompt.user)] });
    const unmatched = [...tools];
    for (const message of messages) {
      if (message.role === 'assistant') Object.assign(reply?.attributes ?? {}, answer(thread, message.parts));
      if (message.role === 'user') thread.fresh.push(userMessage(message.text));
      if (message.role === 'tool') addResults(thread, message, unmatched);
    }
    thread.fresh.splice(0, thread.fresh.length - MOST_WAITING);
  }
}

const textPart = (text: string): object => ({ type: 'text', content: cut(text) });
const userMessage = (text: string): object => ({ role: 'user', parts: [textPart(text)] });

function answer(thread: Thread, parts: readonly Part[]): Attributes {
  const { system, fresh } = thread;
  const calls = new Map(parts.flatMap((part) => (part.type === 'call' ? [[part.id, argumentsOf(part.input)]] : [])));
  Object.assign(thread, { system: undefined, fresh: [], calls });
  const output = { role: 'assistant', parts: parts.map(partOf), finish_reason: calls.size > 0 ? 'tool_call' : 'stop' };
  return {
    'gen_ai.system_instructions': system && JSON.stringify([{ type: 'text', content: system }]),
    'gen_ai.input.messages': JSON.stringify(fresh),
    'gen_ai.output.messages': JSON.stringify([output]),
  };
}

function partOf(part: Part): object {
  if (part.type !== 'call') return { type: part.type, content: cut(part.text) };
  return { type: 'tool_call', id: part.id, name: part.name, arguments: argumentsOf(part.input) };
}

function argumentsOf(input: unknown): unknown {
  const json = JSON.stringify(input ?? {});
  return json.length > LONGEST_TEXT ? cut(json) : (input ?? {});
}

function addResults(thread: Thread, { results }: Extract<Message, { role: 'tool' }>, unmatched: Span[]): void {
  const parts = results.map(({ callId, text }) => ({ type: 'tool_call_response', id: callId, response: cut(text) }));
  thread.fresh.push({ role: 'tool', parts });
  for (const { callId, name, text } of results) {
    const index = unmatched.findIndex(({ attributes }) => attributes['gen_ai.tool.name'] === name);
    const [span] = index < 0 ? [] : unmatched.splice(index, 1);
    Object.assign(span?.attributes ?? {}, {
      'gen_ai.tool.call.id': callId,
      'gen_ai.tool.call.arguments': JSON.stringify(thread.calls.get(callId)),
      'gen_ai.tool.call.result': cut(text),
    });
  }
}
