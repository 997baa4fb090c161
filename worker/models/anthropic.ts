import { createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV3, LanguageModelV3Message } from '@ai-sdk/provider';
import { parseExactJson } from '../../core/parse/exact-json.ts';
import type { ModelApi } from './model.ts';
import type { ModelEndpoint } from './providers.ts';
import { createSdkApi } from './sdk.ts';

const cached = { anthropic: { cacheControl: { type: 'ephemeral' } } };

/** Anthropic's Messages API. It caches only where asked: after the system prompt and the latest message. */
export function createAnthropicApi(endpoint: ModelEndpoint): ModelApi {
  const { baseUrl: baseURL, key: apiKey = '', model } = endpoint;
  const createClient = (send: typeof fetch): LanguageModelV3 =>
    createAnthropic({ baseURL, apiKey, fetch: send }).messages(model);
  return createSdkApi(endpoint, createClient, (options) => ({
    ...options,
    prompt: options.prompt.map(adaptMessage).map((message, at, all) => {
      return message.role === 'system' || at === all.length - 1 ? { ...message, providerOptions: cached } : message;
    }),
  }));
}

/** The API takes arguments as an object. It rejects blank text blocks, although its models emit them. */
function adaptMessage(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  const content = message.content
    .filter((part) => part.type !== 'text' || part.text.trim() !== '')
    .map((part) => (part.type === 'tool-call' ? { ...part, input: parseExactJson(String(part.input)) } : part));
  return { ...message, content };
}
