import { createOpenAI } from '@ai-sdk/openai';
import type { Api } from './api.ts';
import type { Endpoint } from './endpoint.ts';
import { fetchFor, sdkApi } from './sdk.ts';

/**
 * OpenAI's Responses, which alone carries a model's reasoning from turn to turn. OpenAI is asked to store nothing,
 * so the reasoning comes encrypted and lives in the checkpoints.
 */
export function openApi(endpoint: Endpoint): Api {
  const provider = createOpenAI({ baseURL: endpoint.baseUrl, apiKey: endpoint.key ?? '', fetch: fetchFor(endpoint) });
  return sdkApi(provider.responses(endpoint.model), (options) => ({
    ...options,
    // Strict mode refuses a schema with an optional field.
    tools: options.tools?.map((tool) => ({ ...tool, strict: false })),
    providerOptions: { openai: { store: false, strictJsonSchema: false } },
  }));
}
