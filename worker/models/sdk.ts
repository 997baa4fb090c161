import type { LanguageModelV3, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { restoreNumbers } from '../../core/input/exact-json.ts';
import { StepFailure } from '../attempt.ts';
import type { Api } from './api.ts';
import type { Endpoint } from './endpoint.ts';
import { headersOf, piecesOf, post, wholeText } from './http.ts';
import { serverErrorOf } from './sdk-error.ts';
import { RawEvents } from './sdk-events.ts';
import { callOptions } from './sdk-request.ts';
import { collect } from './sdk-stream.ts';
import { RequestError } from './server-error.ts';

/** A protocol that the AI SDK speaks. Its clients, called directly, neither retry nor print. */
export function sdkApi(
  endpoint: Endpoint,
  openClient: (send: typeof fetch) => LanguageModelV3,
  adapt: (options: LanguageModelV3CallOptions) => LanguageModelV3CallOptions,
): Api {
  return async (question, listener) => {
    const raw = new RawEvents(listener);
    const client = openClient(fetchFor(endpoint, raw));
    try {
      const { stream } = await client.doStream({ ...adapt(callOptions(question)), abortSignal: listener.signal });
      return await collect(stream, listener, raw);
    } catch (error) {
      if (raw.failure instanceof StepFailure) throw raw.failure;
      throw error instanceof StepFailure ? error : new RequestError(serverErrorOf(error));
    }
  };
}

/** The `fetch` of an SDK's client, which only ever posts JSON to an address that it gives as text. */
function fetchFor(endpoint: Endpoint, raw: RawEvents): typeof fetch {
  return async (url, init) => {
    if (typeof url !== 'string' || typeof init?.body !== 'string' || !init.signal) {
      throw new Error("The model's client made a request of an unknown form.");
    }
    const headers = Object.fromEntries(new Headers(init.headers));
    raw.cap = Number(/^\{"model":"[^"]*","max_tokens":(\d+)/.exec(init.body)?.[1]) || undefined;
    const response = await post(endpoint, { url, headers, body: restoreNumbers(init.body), signal: init.signal });
    const pieces = piecesOf(response);
    // The SDK would read a login page as a stream without events, and so as a cut one.
    if (/html|json/.test(response.headers['content-type'] ?? '')) {
      throw new RequestError({ kind: 'nonsense', said: await wholeText(pieces) });
    }
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const next = await pieces.next();
        if (next.done) return controller.close();
        raw.feed(next.value);
        controller.enqueue(Buffer.from(next.value));
      },
    });
    return new Response(body, { headers: headersOf(response) });
  };
}
