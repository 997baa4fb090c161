import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3ReasoningPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { Message, Part } from '../../core/run/transcript.ts';
import { argumentsToSend, type Question } from './api.ts';

/** A request in the AI SDK's terms. A call's `input` is the text of its arguments, which keeps their numbers exact. */
export function callOptions(question: Question): LanguageModelV3CallOptions {
  const { system, messages, tools = [], jsonSchema, temperature, maxOutputTokens } = question;
  const prompt = messages.flatMap((message) => (message.role === 'log' ? [] : sdkMessage(message)));
  if (system.trim() !== '') prompt.unshift({ role: 'system', content: system });
  return {
    prompt,
    tools:
      tools.length > 0
        ? tools.map(({ name, description, inputSchema }) => ({ type: 'function', name, description, inputSchema }))
        : undefined,
    responseFormat: jsonSchema && { type: 'json', schema: jsonSchema },
    temperature,
    maxOutputTokens,
  };
}

function sdkMessage(message: Exclude<Message, { role: 'log' }>): LanguageModelV3Message {
  switch (message.role) {
    case 'user':
      return { role: 'user', content: [{ type: 'text', text: message.text }] };
    case 'assistant':
      return { role: 'assistant', content: message.parts.map(sdkPart) };
    case 'tool':
      return {
        role: 'tool',
        content: message.results.map(({ callId, name, text, isError }) => ({
          type: 'tool-result',
          toolCallId: callId,
          toolName: name,
          output: { type: isError ? 'error-text' : 'text', value: text },
        })),
      };
  }
}

function sdkPart(part: Part): LanguageModelV3TextPart | LanguageModelV3ReasoningPart | LanguageModelV3ToolCallPart {
  // It came from the SDK as JSON.
  const providerOptions = part.attached as SharedV3ProviderOptions | undefined;
  if (part.type !== 'call') return { type: part.type, text: part.text, providerOptions };
  const input = argumentsToSend(part);
  return { type: 'tool-call', toolCallId: part.id, toolName: part.name, input, providerOptions };
}
