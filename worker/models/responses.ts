import { createOpenAI } from '@ai-sdk/openai';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { ModelApi } from './model.ts';
import type { ModelEndpoint } from './providers.ts';
import { createSdkApi } from './sdk.ts';

/** OpenAI's Responses API. With `store: false`, reasoning arrives encrypted, and checkpoints keep it between turns. */
export function createResponsesApi(endpoint: ModelEndpoint): ModelApi {
  const { baseUrl: baseURL, key: apiKey = '', model } = endpoint;
  const createClient = (send: typeof fetch): LanguageModelV3 =>
    createOpenAI({ baseURL, apiKey, fetch: send }).responses(model);
  return createSdkApi(endpoint, createClient, (options) => ({
    ...options,
    // Strict mode rejects a schema with an optional field.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: { openai: { store: false, strictJsonSchema: false } },
  }));
}
