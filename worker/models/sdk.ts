// What all clients that use the AI SDK share. Only lazily loaded files may import this one.
import { APICallError, InvalidResponseDataError } from '@ai-sdk/provider';
import type * as sdk from '@ai-sdk/provider';
import { createParser } from 'eventsource-parser';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { restoreNumbers } from '../../core/parse/exact-json.ts';
import { findJsonSources, getField, isRecord, tryParseJson } from '../../core/parse/json.ts';
import type { MessagePart, TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { ModelRequestError, toStreamError, type ServerError } from './errors.ts';
import { flattenHeaders, MAX_DOCUMENT_CHARS, readBodyChunks, readWholeBody, sendModelRequest } from './http.ts';
import {
  createContentWatcher,
  createSizeLimiter,
  isNormalFinish,
  mergeFinishReasons,
  outputTooLarge,
  parseCallArguments,
  parseFinishReason,
  serializeCallArguments,
} from './model.ts';
import type { ApiRequest, FinishReason, ModelApi, StreamedReply, StreamListener } from './model.ts';
import type { ModelEndpoint } from './providers.ts';

/** Adapts an AI SDK client to ModelApi. The client is called directly, so the SDK neither retries nor logs. */
export function createSdkApi(
  endpoint: ModelEndpoint,
  createClient: (send: typeof fetch) => sdk.LanguageModelV3,
  adapt: (options: sdk.LanguageModelV3CallOptions) => sdk.LanguageModelV3CallOptions,
): ModelApi {
  return async (request, listener) => {
    const raw = new RawEventReader(listener);
    const client = createClient(createFetch(endpoint, raw));
    try {
      const { stream } = await client.doStream({ ...adapt(toSdkCallOptions(request)), abortSignal: listener.signal });
      return await collectReply(stream, raw);
    } catch (error) {
      if (raw.failure instanceof StepFailure) throw raw.failure;
      throw error instanceof StepFailure ? error : new ModelRequestError(toServerError(error));
    }
  };
}

/** Creates the `fetch` for an SDK client, which only ever posts JSON to a string URL. */
function createFetch(endpoint: ModelEndpoint, raw: RawEventReader): typeof fetch {
  return async (url, init) => {
    if (typeof url !== 'string' || typeof init?.body !== 'string' || !init.signal) {
      throw new Error("The model's client made a request of an unknown form.");
    }
    const headers = Object.fromEntries(new Headers(init.headers));
    raw.cap = Number(/^\{"model":"[^"]*","max_tokens":(\d+)/.exec(init.body)?.[1]) || undefined;
    const json = restoreNumbers(init.body);
    const response = await sendModelRequest(endpoint, { url, headers, body: json, signal: init.signal });
    const pieces = readBodyChunks(response);
    // The SDK would read a login page as a stream with no events, and report it as truncated.
    if (/html|json/.test(response.headers['content-type'] ?? '')) {
      throw new ModelRequestError({ kind: 'malformed', message: await readWholeBody(pieces) });
    }
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const next = await pieces.next();
        if (next.done) return controller.close();
        raw.feed(next.value);
        controller.enqueue(Buffer.from(next.value));
      },
    });
    return new Response(body, { headers: flattenHeaders(response) });
  };
}

/** Converts a request for the AI SDK. A call's `input` is its arguments' text, which keeps their numbers exact. */
export function toSdkCallOptions(request: ApiRequest): sdk.LanguageModelV3CallOptions {
  const { system, messages, tools = [], jsonSchema, temperature, maxOutputTokens } = request;
  const prompt = messages.flatMap((message) => (message.role === 'log' ? [] : toSdkMessage(message)));
  if (system.trim() !== '') prompt.unshift({ role: 'system', content: system });
  const functions = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
  return {
    prompt,
    tools: functions.length > 0 ? functions.map((tool) => ({ type: 'function', ...tool })) : undefined,
    responseFormat: jsonSchema && { type: 'json', schema: jsonSchema },
    temperature,
    maxOutputTokens,
  };
}

function toSdkMessage(message: Exclude<TranscriptMessage, { role: 'log' }>): sdk.LanguageModelV3Message {
  switch (message.role) {
    case 'user':
      return { role: 'user', content: [{ type: 'text', text: message.text }] };
    case 'assistant':
      return { role: 'assistant', content: message.parts.map(toSdkPart) };
    case 'tool':
      return {
        role: 'tool',
        content: message.results.map(({ callId, name, text, isError }) => ({
          type: 'tool-result',
          toolCallId: callId,
          toolName: name,
          output: { type: isError ? 'error-text' : 'text', value: text },
        })),
      };
  }
}

function toSdkPart(part: MessagePart): Extract<sdk.LanguageModelV3Message, { role: 'assistant' }>['content'][number] {
  // The SDK produced this as JSON.
  const providerOptions = part.attached as sdk.SharedV3ProviderOptions | undefined;
  if (part.type !== 'call') return { type: part.type, text: part.text, providerOptions };
  const input = serializeCallArguments(part);
  return { type: 'tool-call', toolCallId: part.id, toolName: part.name, input, providerOptions };
}

type StreamEvent = sdk.LanguageModelV3StreamPart;
type TextEvent = { type: string; id: string; delta?: string; providerMetadata?: sdk.SharedV3ProviderMetadata };
type TextPart = Extract<MessagePart, { type: 'text' | 'reasoning' }>;

async function collectReply(stream: ReadableStream<StreamEvent>, raw: RawEventReader): Promise<StreamedReply> {
  const collector = new PartCollector(raw.listener, raw.argumentTexts);
  let warnings: string[] = [];
  let finish: Extract<StreamEvent, { type: 'finish' }> | undefined;
  for await (const event of stream) {
    if (event.type === 'error') throw new ModelRequestError(toServerError(event.error));
    if (event.type === 'stream-start') warnings = event.warnings.map(describeWarning);
    else if (event.type === 'finish') finish = event;
    else collector.add(event);
  }
  // The SDK synthesizes a finish event, with no raw reason, for some truncated streams.
  if (!finish || (finish.finishReason.unified === 'other' && !finish.finishReason.raw)) {
    throw new ModelRequestError({ kind: 'truncated' });
  }
  const parts = collector.parts.filter((part) => part.type === 'call' || part.text !== '' || part.attached);
  const { total: input, cacheRead, cacheWrite } = finish.usage.inputTokens;
  const counts = { input, cacheRead, cacheWrite, output: finish.usage.outputTokens.total };
  const { unified, raw: reason } = finish.finishReason;
  const ending = unified === 'other' && reason ? parseFinishReason(reason) : finish.finishReason;
  return raw.correct({ parts, warnings, finish: ending, counts });
}

function describeWarning(warning: sdk.SharedV3Warning): string {
  if (warning.type === 'other') return warning.message;
  return warning.details ?? `${warning.feature} is not supported as it was given.`;
}

class PartCollector {
  readonly parts: MessagePart[] = [];
  readonly #open = new Map<string, TextPart>();
  readonly #watch: ReturnType<typeof createContentWatcher>;
  readonly #argumentTexts: ReadonlyMap<string, string>;

  constructor(listener: StreamListener, argumentTexts: ReadonlyMap<string, string>) {
    this.#argumentTexts = argumentTexts;
    this.#watch = createContentWatcher(listener);
  }

  add(event: StreamEvent): void {
    switch (event.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return this.#write('text', event);
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#write('reasoning', event);
      case 'tool-input-start':
        return this.#watch('call', event.toolName.length);
      case 'tool-input-delta':
        return this.#watch('call', event.delta.length);
      case 'tool-call': {
        const { toolCallId: id, toolName: name, input } = event;
        const written = this.#argumentTexts.get(id);
        const text = written && JSON.stringify(JSON.parse(written)) === input ? written : input;
        const call: MessagePart = { type: 'call', id, name, ...parseCallArguments(text) };
        attach(call, event.providerMetadata);
        this.parts.push(call);
        return;
      }
      default:
    }
  }

  #write(type: TextPart['type'], event: TextEvent): void {
    const key = `${type} ${event.id}`;
    let part = this.#open.get(key);
    if (!part) {
      part = type === 'text' ? { type: 'text', text: '' } : { type: 'reasoning', text: '' };
      this.#open.set(key, part);
      this.parts.push(part);
    }
    this.#watch(type, event.delta?.length ?? 0);
    part.text += event.delta ?? '';
    attach(part, event.providerMetadata);
    if (event.type.endsWith('-end')) this.#open.delete(key);
  }
}

function attach(part: MessagePart, metadata: sdk.SharedV3ProviderMetadata = {}): void {
  for (const [provider, fields] of Object.entries(metadata)) {
    part.attached = { ...part.attached, [provider]: { ...part.attached?.[provider], ...fields } };
  }
}

/**
 * Reads a reply's events alongside the AI SDK, to recover what the SDK drops: an abnormal finish reason that it
 * overwrites or treats as normal, the exact numbers in arguments that arrive as an object, and the size of what it
 * buffers.
 */
class RawEventReader {
  /** The `max_tokens` that the SDK sent. It chooses one if the agent sets none. */
  cap?: number;
  /** The error that this reader threw. The SDK would report it as a server error. */
  failure?: unknown;
  /** The source text of each call's arguments, by call id. */
  readonly argumentTexts = new Map<string, string>();
  readonly listener: StreamListener;
  readonly #watch = createSizeLimiter();
  readonly #parser = createParser({
    maxBufferSize: MAX_DOCUMENT_CHARS,
    onEvent: ({ data }) => this.#add(data),
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw outputTooLarge();
    },
  });
  #otherChars = 0;
  #cut?: FinishReason;
  #explanation?: string;

  constructor(listener: StreamListener) {
    this.listener = listener;
  }

  feed(piece: string): void {
    try {
      this.#parser.feed(piece);
    } catch (error) {
      this.failure = error;
      throw error;
    }
  }

  correct(streamed: StreamedReply & { finish: FinishReason }): StreamedReply {
    const finish = this.#cut ?? streamed.finish;
    const explained: MessagePart[] = this.#explanation ? [{ type: 'text', text: this.#explanation }] : [];
    const parts = finish.unified === 'content-filter' ? [...streamed.parts, ...explained] : streamed.parts;
    return { ...streamed, parts, finish, cap: this.cap };
  }

  #add(data: string): void {
    const event = tryParseJson(data);
    if (!isRecord(event)) return;
    const { type, delta, response, content_block: block } = event;
    if (type === 'content_block_delta') {
      const text = ['text', 'thinking', 'partial_json'].map((name) => getField(delta, name)).find(isText);
      this.#watch(text === undefined ? 'other' : String(getField(delta, 'type')), (text ?? data).length || 1);
    } else if (isText(delta)) this.#watch(String(type), delta.length || 1);
    // The Responses API repeats the whole text in several closing events.
    else if ((this.#otherChars += data.length) > MAX_DOCUMENT_CHARS) throw outputTooLarge();

    if (type === 'message_start') this.#count(getField(event.message, 'usage'));
    if (type === 'response.failed') this.#count(getField(response, 'usage'));
    if (type === 'response.refusal.delta') this.#end('refusal');
    if (type === 'response.incomplete' || type === 'response.completed') {
      this.#end(getField(getField(response, 'incomplete_details'), 'reason'));
      this.#end(type === 'response.incomplete' ? 'incomplete' : getField(response, 'status'));
    }
    if (type === 'message_delta') {
      this.#end(getField(delta, 'stop_reason'));
      const explanation = getField(getField(delta, 'stop_details'), 'explanation');
      if (isText(explanation)) this.#explanation = explanation;
    }
    if (type === 'content_block_start' && isRecord(block) && isRecord(block.input)) {
      const [written] = Object.keys(block.input).length > 0 ? findJsonSources(data, ['content_block', 'input']) : [];
      if (written) this.argumentTexts.set(String(block.id), written.source);
    }
  }

  #end(reason: unknown): void {
    const finish = isText(reason) && reason !== '' ? parseFinishReason(reason) : undefined;
    if (finish && !isNormalFinish(finish)) this.#cut = mergeFinishReasons(this.#cut, finish);
  }

  #count(usage: unknown): void {
    const tokens = (name: string): number => Number(getField(usage, name)) || 0;
    const [cacheRead, cacheWrite] = [tokens('cache_read_input_tokens'), tokens('cache_creation_input_tokens')];
    const input = tokens('input_tokens') + cacheRead + cacheWrite;
    this.listener.onCounts?.({ input, output: tokens('output_tokens'), cacheRead, cacheWrite });
  }
}

const isText = (value: unknown): value is string => typeof value === 'string';

/** Converts an error that the AI SDK threw or put in its stream. */
function toServerError(thrown: unknown): ServerError {
  if (thrown instanceof ModelRequestError) return thrown.error;
  if (InvalidResponseDataError.isInstance(thrown) && thrown.message.includes('without a finish reason')) {
    return { kind: 'truncated' };
  }
  // An event that the SDK could not parse may still be an error from the server.
  if (/^AI_(JSONParse|TypeValidation)Error$/.test(String(getField(thrown, 'name')))) {
    const value = getField(thrown, 'value') ?? getField(thrown, 'text');
    if (getField(value, 'error')) return toStreamError(value);
    return { kind: 'malformed', message: JSON.stringify(value) ?? '' };
  }
  // The SDK synthesizes a response for an error in a stream's first event.
  const event = APICallError.isInstance(thrown) && tryParseJson(thrown.responseBody ?? '');
  if (event) return toServerError(event);
  if (!(thrown instanceof Error)) return toStreamError(thrown);
  if (thrown.cause instanceof Error) return toServerError(thrown.cause);
  return { kind: 'malformed', message: getErrorMessage(thrown) };
}
