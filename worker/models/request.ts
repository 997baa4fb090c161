import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3ReasoningPart,
  LanguageModelV3TextPart,
  LanguageModelV3ToolCallPart,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Message, Part } from '../../core/run/transcript.ts';
import type { ModelRequest } from './model.ts';

/** A request in the AI SDK's terms. */
export function callOptions(request: ModelRequest, agent: Agent): LanguageModelV3CallOptions {
  const { system, messages, tools = [], jsonSchema } = request;
  const prompt = messages.flatMap((message) => (message.role === 'log' ? [] : sdkMessage(message)));
  if (system.trim() !== '') prompt.unshift({ role: 'system', content: system });
  return {
    prompt,
    tools:
      tools.length > 0
        ? tools.map(({ name, description, inputSchema }) => ({ type: 'function', name, description, inputSchema }))
        : undefined,
    responseFormat: jsonSchema && { type: 'json', schema: jsonSchema },
    temperature: agent.temperature,
    maxOutputTokens: agent.maxOutputTokens,
  };
}

/** The same request for a server that can't enforce a schema. */
export function withSchemaInPrompt({ jsonSchema, ...request }: ModelRequest): ModelRequest {
  if (!jsonSchema) return request;
  const rule = `Answer with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(jsonSchema)}`;
  return { ...request, system: [request.system, rule].filter(Boolean).join('\n\n') };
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
  // Servers parse the arguments in the history, and would refuse every request after a malformed one.
  const input = typeof part.input === 'string' ? { malformed_arguments: part.input } : part.input;
  return { type: 'tool-call', toolCallId: part.id, toolName: part.name, input, providerOptions };
}
