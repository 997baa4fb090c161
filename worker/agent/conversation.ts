import type { Checkpoint, Message, Part, Prompt, ToolCall } from '../../core/run/transcript.ts';

/** A step's prompt, and all that has been said since. */
export interface Conversation {
  prompt: Prompt;
  messages: readonly Message[];
  /** With what hand-offs have taken out of `messages`. */
  history?: readonly Message[];
}

/** Where earlier attempts got to. Undefined where none committed a prompt. */
export function conversationIn(checkpoints: readonly Checkpoint[]): Conversation | undefined {
  const start = checkpoints.findLastIndex(({ prompt, thread }) => prompt !== undefined && thread === undefined);
  const prompt = checkpoints[start]?.prompt;
  return prompt && { prompt, messages: saidIn(checkpoints.slice(start)) };
}

/** The messages to and from the step's own agent, without what commands printed. */
export function saidIn(checkpoints: readonly Checkpoint[]): Message[] {
  return checkpoints
    .flatMap(({ messages, thread }) => (thread === undefined ? messages : []))
    .filter(({ role }) => role !== 'log');
}

export function callsIn(parts: readonly Part[]): ToolCall[] {
  return parts.filter((part) => part.type === 'call');
}

/** The turns that count towards `maxTurns`. An answer that a check sent back does not: retries bound those. */
export function turnsIn(messages: readonly Message[]): number {
  return messages.filter((message) => message.role === 'assistant' && callsIn(message.parts).length > 0).length;
}

/** The reply that ended the conversation, if it has ended. */
export function finalReply(messages: readonly Message[]): Part[] | undefined {
  const last = messages.at(-1);
  return last?.role === 'assistant' && callsIn(last.parts).length === 0 ? last.parts : undefined;
}

/** A turn's results are in the order of its calls. Ids would not do, as some servers repeat them. */
export function succeededCalls(messages: readonly Message[]): ToolCall[] {
  return messages.flatMap((message, position) => {
    const next = messages[position + 1];
    if (message.role !== 'assistant' || next?.role !== 'tool') return [];
    return callsIn(message.parts).filter((_, at) => next.results[at]?.isError === false);
  });
}
