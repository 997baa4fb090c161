import { createOpenAI } from '@ai-sdk/openai';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { ModelApi } from './model.ts';
import type { ModelEndpoint } from './providers.ts';
import { createSdkApi } from './sdk.ts';

/**
 * OpenAI's Responses, which alone carries a model's reasoning from turn to turn. OpenAI is asked to store nothing,
 * so the reasoning comes encrypted and lives in the checkpoints.
 */
export function openApi(endpoint: ModelEndpoint): ModelApi {
  const { baseUrl: baseURL, key: apiKey = '', model } = endpoint;
  const createClient = (send: typeof fetch): LanguageModelV3 =>
    createOpenAI({ baseURL, apiKey, fetch: send }).responses(model);
  return createSdkApi(endpoint, createClient, (options) => ({
    ...options,
    // Strict mode refuses a schema with an optional field.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: { openai: { store: false, strictJsonSchema: false } },
  }));
}
