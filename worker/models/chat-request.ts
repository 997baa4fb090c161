import { isFields, type Fields } from '../../core/input/fields.ts';
import type { Message, Part } from '../../core/run/transcript.ts';
import { argumentsToSend, type Question } from './api.ts';
import { textOf } from './model.ts';

export function chatBody(model: string, question: Question): object {
  const { system, messages, tools = [], jsonSchema, temperature, maxOutputTokens, refused } = question;
  const stream = !refused.has('stream');
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }));
  return {
    model,
    [refused.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: maxOutputTokens,
    temperature,
    // Strict mode refuses a schema with an optional field.
    response_format: jsonSchema && {
      type: 'json_schema',
      json_schema: { name: 'response', schema: jsonSchema, strict: false },
    },
    messages: [
      ...(system.trim() === '' ? [] : [{ role: 'system', content: system }]),
      ...messages.flatMap(chatMessages),
    ],
    tools: functions.length > 0 ? functions : undefined,
    stream,
    stream_options: stream && !refused.has('stream_options') ? { include_usage: true } : undefined,
  };
}

function chatMessages(message: Message): object[] {
  if (message.role === 'user') return [{ role: 'user', content: message.text }];
  if (message.role === 'assistant') return [assistantMessage(message.parts)];
  if (message.role !== 'tool') return [];
  return message.results.map(({ callId, text }) => ({ role: 'tool', tool_call_id: callId, content: text }));
}

/** With what the server attached to the turn, back where it came from. See chat-extras.ts. */
function assistantMessage(parts: readonly Part[]): object {
  const { reasoningField, callExtras, ...fields } = parts[0]?.attached?.turn ?? {};
  const extras: Fields = isFields(callExtras) ? callExtras : {};
  const reasoning = parts.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  const calls = parts
    .filter((part) => part.type === 'call')
    .map((call, at) => ({
      id: call.id,
      type: 'function',
      function: { name: call.name, arguments: argumentsToSend(call) },
      extra_content: extras[at],
    }));
  return {
    role: 'assistant',
    // Never null, which some servers refuse.
    content: textOf(parts),
    [reasoningField === 'reasoning' ? 'reasoning' : 'reasoning_content']: reasoning || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    ...fields,
  };
}
