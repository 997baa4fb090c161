import { isFields } from '../../core/input/fields.ts';
import { limits } from '../../core/limits.ts';
import type { Part } from '../../core/run/transcript.ts';
import type { Endpoint } from './endpoint.ts';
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
  /** `raw` is the server's own word. */
  finish: { unified: 'stop' | 'tool-calls' | 'length' | 'content-filter' | 'error' | 'other'; raw?: string };
  counts: Counts;
  warnings: string[];
}

/** One wire protocol. It makes one request, and rejects with a RequestError where no whole reply comes. */
export type Api = (question: Question, listener: Listener) => Promise<Streamed>;

export type OpenApi = (endpoint: Endpoint) => Api;

/** What a client calls with each piece of a reply. It ends a stream that would not end by itself. */
export function contentWatcher(listener: Listener): (type: Part['type'], piece: string) => void {
  // In UTF-16 units, which are never more than the bytes.
  const length = { text: 0, reasoning: 0, call: 0 };
  return (type, piece) => {
    if (piece === '') return;
    length[type] += piece.length;
    if (length[type] > limits.outputBytes) throw outputTooLarge();
    listener.onContent();
  };
}

/** A call's arguments as an object, or else the text as it came. */
export function parseInput(text: string): unknown {
  if (text.trim() === '') return {};
  const value = parseJson(text);
  return isFields(value) ? value : text;
}

/** Servers parse the arguments in the history, and would refuse every request after a malformed one. */
export function inputToSend(input: unknown): unknown {
  return typeof input === 'string' ? { malformed_arguments: input } : input;
}
