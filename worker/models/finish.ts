/** Why a reply ended. `raw` is the server's own word. */
export interface Finish {
  unified: 'stop' | 'tool-calls' | 'length' | 'content-filter' | 'error' | 'other';
  raw?: string;
}

/** Any reason that is not known to be harmless, such as vLLM's `abort`, may hide a cut. */
const REASONS: readonly [Finish['unified'], RegExp][] = [
  ['stop', /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|completed)$/i],
  ['tool-calls', /^(tool_calls?|tool_use|function_call|malformed_function_call)$/i],
  ['length', /^(length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded)$/i],
  ['content-filter', /^(content_filter|refusal|safety|recitation|blocklist|prohibited_content|spii)$/i],
];

export function parseFinish(raw: string): Finish {
  return { unified: REASONS.find(([, words]) => words.test(raw))?.[0] ?? 'other', raw };
}

export function isComplete({ unified }: Finish): boolean {
  return unified === 'stop' || unified === 'tool-calls';
}

/** Gateways end a stream with a `stop` of their own, which must not hide the reason before it. */
export function worseFinish(earlier: Finish | undefined, later: Finish): Finish {
  return earlier && (later.unified === 'stop' || !isComplete(earlier)) ? earlier : later;
}
