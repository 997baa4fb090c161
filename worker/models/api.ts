import type { LanguageModelV3, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { Endpoint } from './endpoint.ts';
import { BrokenStream } from './stream.ts';

/** Something in a request that some servers refuse, and that a call can do without. */
export type Feature = 'schema' | 'stream' | 'stream_options' | 'max_tokens';

/** One wire protocol: the AI SDK's client for it, and what that client must be told. */
export interface Api {
  client: LanguageModelV3;
  adapt(options: LanguageModelV3CallOptions): LanguageModelV3CallOptions;
}

/** `refused` grows as the server turns things down, and is read anew for each request. */
export type OpenApi = (endpoint: Endpoint, refused: ReadonlySet<Feature>) => Api;

/** The `fetch` of an endpoint's client. It follows no redirect, since the key would go along. */
export function fetchFor({ api, query }: Endpoint): typeof fetch {
  const noStream = api === 'chat' ? /html/ : /html|json/;
  return async (input, init) => {
    const url = new URL(input instanceof Request ? input.url : input);
    url.search = query;
    const response = await fetch(url, { ...init, redirect: 'manual' });
    // The SDK would read a login page as a stream without events, and so as a cut one.
    if (response.ok && noStream.test(response.headers.get('content-type') ?? '')) {
      throw new BrokenStream('nonsense', await response.text());
    }
    return response;
  };
}
