import { createParser } from 'eventsource-parser';
import { isFields } from '../../core/input/fields.ts';
import { sourcesAt } from '../../core/input/json-source.ts';
import type { Part } from '../../core/run/transcript.ts';
import { sizeWatcher, type Listener, type Streamed } from './api.ts';
import { isComplete, parseFinish, worseFinish, type Finish } from './finish.ts';
import { DOCUMENT_CHARS } from './http.ts';
import { parseJson } from './json.ts';
import { outputTooLarge } from './reply.ts';
import { fieldOf } from './server-error.ts';

/**
 * Reads one reply's events beside the AI SDK, for what that drops: a reason for a cut that a later one replaces or that
 * it takes for a normal end, the digits of arguments that come as an object, and the size of what it holds back.
 */
export class RawEvents {
  /** The `max_tokens` that the SDK sent, which it chooses where the agent sets none. */
  cap?: number;
  /** What ended the stream early. The SDK would report it as a fault of the server. */
  failure?: unknown;
  /** By the id of the call. */
  readonly argumentTexts = new Map<string, string>();
  readonly #listener: Listener;
  readonly #watch = sizeWatcher();
  readonly #parser = createParser({
    maxBufferSize: DOCUMENT_CHARS,
    onEvent: ({ data }) => this.#add(data),
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw outputTooLarge();
    },
  });
  #otherChars = 0;
  #cut?: Finish;
  #explanation?: string;

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  feed(piece: string): void {
    try {
      this.#parser.feed(piece);
    } catch (error) {
      this.failure = error;
      throw error;
    }
  }

  correct(streamed: Streamed & { finish: Finish }): Streamed {
    const finish = this.#cut ?? streamed.finish;
    const explained: Part[] = this.#explanation ? [{ type: 'text', text: this.#explanation }] : [];
    const parts = finish.unified === 'content-filter' ? [...streamed.parts, ...explained] : streamed.parts;
    return { ...streamed, parts, finish, cap: this.cap };
  }

  #add(data: string): void {
    const event = parseJson(data);
    if (!isFields(event)) return;
    const { type, delta, response, content_block: block } = event;
    if (type === 'content_block_delta') {
      const text = ['text', 'thinking', 'partial_json'].map((name) => fieldOf(delta, name)).find(isText);
      this.#watch(text === undefined ? 'other' : String(fieldOf(delta, 'type')), (text ?? data).length || 1);
    } else if (isText(delta)) this.#watch(String(type), delta.length || 1);
    // Responses repeats the whole text in several closing events.
    else if ((this.#otherChars += data.length) > DOCUMENT_CHARS) throw outputTooLarge();

    if (type === 'message_start') this.#count(fieldOf(event.message, 'usage'));
    if (type === 'response.failed') this.#count(fieldOf(response, 'usage'));
    if (type === 'response.refusal.delta') this.#end('refusal');
    if (type === 'response.incomplete' || type === 'response.completed') {
      this.#end(fieldOf(fieldOf(response, 'incomplete_details'), 'reason'));
      this.#end(type === 'response.incomplete' ? 'incomplete' : fieldOf(response, 'status'));
    }
    if (type === 'message_delta') {
      this.#end(fieldOf(delta, 'stop_reason'));
      const explanation = fieldOf(fieldOf(delta, 'stop_details'), 'explanation');
      if (isText(explanation)) this.#explanation = explanation;
    }
    if (type === 'content_block_start' && isFields(block) && isFields(block.input)) {
      const [written] = Object.keys(block.input).length > 0 ? sourcesAt(data, ['content_block', 'input']) : [];
      if (written) this.argumentTexts.set(String(block.id), written.source);
    }
  }

  #end(reason: unknown): void {
    const finish = isText(reason) && reason !== '' ? parseFinish(reason) : undefined;
    if (finish && !isComplete(finish)) this.#cut = worseFinish(this.#cut, finish);
  }

  #count(usage: unknown): void {
    const tokens = (name: string): number => Number(fieldOf(usage, name)) || 0;
    const [cacheRead, cacheWrite] = [tokens('cache_read_input_tokens'), tokens('cache_creation_input_tokens')];
    const input = tokens('input_tokens') + cacheRead + cacheWrite;
    this.#listener.onCounts?.({ input, output: tokens('output_tokens'), cacheRead, cacheWrite });
  }
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}
