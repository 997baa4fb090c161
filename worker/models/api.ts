import { isFields } from '../../core/input/fields.ts';
import { parseStrictly } from '../../core/input/json-source.ts';
import { limits } from '../../core/limits.ts';
import type { Part, ToolCall } from '../../core/run/transcript.ts';
import type { Endpoint } from './endpoint.ts';
import type { Finish } from './finish.ts';
import { parseJson } from './json.ts';
import type { ModelRequest } from './model.ts';
import { outputTooLarge } from './reply.ts';

/** Something in a request that some servers refuse, and that a call can do without. */
export type Feature = 'schema' | 'stream' | 'stream_options' | 'max_tokens';

/** All that goes into one HTTP request. */
export interface Question extends ModelRequest {
  temperature?: number;
  maxOutputTokens?: number;
  refused: ReadonlySet<Feature>;
}

export interface Listener {
  signal: AbortSignal;
  /** Text, reasoning or a part of a call has come. A keep-alive or an empty event is none of them. */
  onContent(): void;
  /** The counts so far, which are all that is known of a stream that breaks off. */
  onCounts?(counts: Counts): void;
}

/** As the server gave them. `input` includes what was read from a cache, and what was written to one. */
export interface Counts {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** A stream that was read to its end. */
export interface Streamed {
  parts: Part[];
  /** Absent where the server only said that it was done. */
  finish?: Finish;
  counts: Counts;
  /** The cap on output that was sent, where the client chose it. */
  cap?: number;
  /** The server said that it is Ollama, whatever the agent's type. */
  isOllama?: boolean;
  warnings: string[];
}

/** One wire protocol. It makes one request, and rejects with a RequestError where no whole reply comes. */
export type Api = (question: Question, listener: Listener) => Promise<Streamed>;

export type OpenApi = (endpoint: Endpoint) => Api;

/** Sums the characters of each kind of content in a reply. It ends a stream that would not end by itself. */
export function sizeWatcher(): (kind: string, chars: number) => void {
  // In UTF-16 units, which are never more than the bytes.
  const sizes = new Map<string, number>();
  return (kind, chars) => {
    const size = (sizes.get(kind) ?? 0) + chars;
    if (size > limits.outputBytes) throw outputTooLarge();
    sizes.set(kind, size);
  };
}

/** What a client calls with the size of each piece of a reply. */
export function contentWatcher(listener: Listener): (kind: Part['type'] | 'attached', chars: number) => void {
  const watch = sizeWatcher();
  return (kind, chars) => {
    if (chars === 0) return;
    watch(kind, chars);
    listener.onContent();
  };
}

/**
 * A call's arguments as an object, or else the text as it came. `json` keeps the text of an object that would not
 * be written the same again, as with `1.10` or a long id.
 */
export function parseArguments(text: string): Pick<ToolCall, 'input' | 'json'> {
  if (text.trim() === '') return { input: {} };
  const parsed = parseStrictly(text);
  if (!('value' in parsed && isFields(parsed.value))) return { input: text };
  return JSON.stringify(parsed.value) === text ? { input: parsed.value } : { input: parsed.value, json: text };
}

/** Always a JSON object: servers parse the arguments in the history, and would refuse every request after a malformed one. */
export function argumentsToSend({ input, json }: ToolCall): string {
  // Masking a stored call can break its text.
  if (json !== undefined && isFields(parseJson(json))) return json;
  return JSON.stringify(typeof input === 'string' ? { malformed_arguments: input } : (input ?? {}));
}
