import { createOpenAI } from '@ai-sdk/openai';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Api } from './api.ts';
import type { Endpoint } from './endpoint.ts';
import { sdkApi } from './sdk.ts';

/**
 * OpenAI's Responses, which alone carries a model's reasoning from turn to turn. OpenAI is asked to store nothing,
 * so the reasoning comes encrypted and lives in the checkpoints.
 */
export function openApi(endpoint: Endpoint): Api {
  const { baseUrl: baseURL, key: apiKey = '', model } = endpoint;
  const openClient = (send: typeof fetch): LanguageModelV3 =>
    createOpenAI({ baseURL, apiKey, fetch: send }).responses(model);
  return sdkApi(endpoint, openClient, (options) => ({
    ...options,
    // Strict mode refuses a schema with an optional field.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: { openai: { store: false, strictJsonSchema: false } },
  }));
}
