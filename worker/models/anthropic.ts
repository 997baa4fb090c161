import { createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV3, LanguageModelV3Message } from '@ai-sdk/provider';
import { parseExact } from '../../core/input/exact-json.ts';
import type { Api } from './api.ts';
import type { Endpoint } from './endpoint.ts';
import { sdkApi } from './sdk.ts';

const cached = { anthropic: { cacheControl: { type: 'ephemeral' } } };

/** Anthropic's Messages. It caches only where asked: after the system prompt, and after the latest message. */
export function openApi(endpoint: Endpoint): Api {
  const { baseUrl: baseURL, key: apiKey = '', model } = endpoint;
  const openClient = (send: typeof fetch): LanguageModelV3 =>
    createAnthropic({ baseURL, apiKey, fetch: send }).messages(model);
  return sdkApi(endpoint, openClient, (options) => ({
    ...options,
    prompt: options.prompt.map(forMessages).map((message, at, all) => {
      return message.role === 'system' || at === all.length - 1 ? { ...message, providerOptions: cached } : message;
    }),
  }));
}

/** The API takes arguments as an object. It refuses a block of white space, though its models write them before a call. */
function forMessages(message: LanguageModelV3Message): LanguageModelV3Message {
  if (message.role !== 'assistant') return message;
  const content = message.content
    .filter((part) => part.type !== 'text' || part.text.trim() !== '')
    .map((part) => (part.type === 'tool-call' ? { ...part, input: parseExact(String(part.input)) } : part));
  return { ...message, content };
}
