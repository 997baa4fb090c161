import type { LanguageModelV3, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { Endpoint } from './endpoint.ts';

/** Something in a request that some servers refuse, and that a call can do without. */
export type Feature = 'schema' | 'stream_options' | 'max_tokens';

/** One wire protocol: the AI SDK's client for it, and what that client must be told. */
export interface Api {
  client: LanguageModelV3;
  adapt(options: LanguageModelV3CallOptions): LanguageModelV3CallOptions;
}

/** `refused` grows as the server turns things down, and is read anew for each request. */
export type OpenApi = (endpoint: Endpoint, refused: ReadonlySet<Feature>) => Api;

/** The `fetch` of an endpoint's client. It follows no redirect, since the key would go along. */
export function fetchFor({ query }: Endpoint): typeof fetch {
  return (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    url.search = query;
    return fetch(url, { ...init, redirect: 'manual' });
  };
}
