import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { fetchFor, type Api, type Feature } from './api.ts';
import { extrasExtractor, restoreExtras } from './chat-extras.ts';
import { asOpenAiStream } from './chat-stream.ts';
import type { Endpoint } from './endpoint.ts';

/** Chat Completions, as the many servers that are almost compatible with OpenAI speak it. */
export function openApi(endpoint: Endpoint, refused: ReadonlySet<Feature>): Api {
  const send = fetchFor(endpoint);
  const provider = createOpenAICompatible({
    name: 'chat',
    baseURL: endpoint.baseUrl,
    apiKey: endpoint.key,
    includeUsage: true,
    supportsStructuredOutputs: true,
    metadataExtractor: extrasExtractor,
    fetch: async (input, init) => asOpenAiStream(await send(input, init)),
    transformRequestBody: ({ max_tokens, stream_options, ...body }: Record<string, unknown>) => ({
      ...body,
      [refused.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: max_tokens,
      stream: !refused.has('stream'),
      stream_options: refused.has('stream_options') || refused.has('stream') ? undefined : stream_options,
    }),
  });
  return {
    client: provider.chatModel(endpoint.model),
    adapt: (options) => ({
      ...options,
      prompt: options.prompt.map(adaptMessage),
      // Strict mode refuses a schema with an optional field.
      providerOptions: { chat: { strictJsonSchema: false } },
    }),
  };
}

function adaptMessage(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  const { content, fields } = restoreExtras(message.content);
  // The SDK sends null beside calls, which some servers refuse.
  const text = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return { role: 'assistant', content, providerOptions: { openaiCompatible: { ...fields, content: text } } };
}
