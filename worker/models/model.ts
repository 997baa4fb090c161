import { formatBytes, limits } from '../../core/limits.ts';
import { isRecord, parseStrictJson, tryParseJson } from '../../core/parse/json.ts';
import { causeSchema, type Cause } from '../../core/run/report.ts';
import type { MessagePart, ModelUsage, ToolCall, TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { Tool } from '../tools/tool.ts';
import type { ModelEndpoint } from './providers.ts';

export interface ModelRequest {
  system: string;
  messages: readonly TranscriptMessage[];
  tools?: readonly Tool[];
  /** Asks for JSON of this shape. Not every server enforces it, so the caller still checks the reply. */
  jsonSchema?: Record<string, unknown>;
}

/** A whole reply, with some text or a call. A call's input is an object, or the text that failed to be one. */
export interface ModelReply {
  parts: MessagePart[];
  usage: ModelUsage;
  /** The context window in tokens, where the server has told it. */
  window?: number;
}

export interface Model {
  name: string;
  /**
   * Gets its permits and rides out passing errors by itself. The caller reports a reply's usage with a checkpoint before
   * the attempt's next call. It rejects with a StepFailure, a Pause or the signal's reason, and then has reported its own.
   */
  call(request: ModelRequest, attempt: Attempt): Promise<ModelReply>;
}

/** The request, or the request with its reply, does not fit the model's context window. A shorter one may. */
export class ContextOverflow extends StepFailure {
  /** In tokens, where the server said it. */
  readonly window?: number;

  constructor(message: string, window?: number) {
    super({ reason: 'ContextOverflow', message, retryable: false });
    this.window = window;
  }
}

/** What a reply says, without its reasoning and calls. */
export function getReplyText(parts: readonly MessagePart[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Marks a reply that can be used but may be incomplete. The mark is stored with it, so a later attempt knows too. */
export function withReplyConcern(parts: readonly MessagePart[], concern: Cause): MessagePart[] {
  return parts.map((part, at) =>
    at === parts.length - 1 ? { ...part, attached: { ...part.attached, concern } } : part,
  );
}

export function findReplyConcern(parts: readonly MessagePart[] = []): Cause | undefined {
  return causeSchema.safeParse(parts.at(-1)?.attached?.concern).data;
}

/** Something in a request that some servers refuse, and that a call can do without. */
export type OptionalFeature = 'schema' | 'stream' | 'stream_options' | 'max_tokens';

/** All that goes into one HTTP request. */
export interface ApiRequest extends ModelRequest {
  temperature?: number;
  maxOutputTokens?: number;
  refused: ReadonlySet<OptionalFeature>;
}

export interface StreamListener {
  signal: AbortSignal;
  /** Text, reasoning or a part of a call has come. A keep-alive or an empty event is none of them. */
  onContent(): void;
  /** The counts so far, which are all that is known of a stream that breaks off. */
  onCounts?(counts: TokenCounts): void;
}

/** As the server gave them. `input` includes what was read from a cache, and what was written to one. */
export interface TokenCounts {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** A stream that was read to its end. */
export interface StreamedReply {
  parts: MessagePart[];
  /** Absent where the server only said that it was done. */
  finish?: FinishReason;
  counts: TokenCounts;
  /** The cap on output that was sent, where the client chose it. */
  cap?: number;
  /** The server said that it is Ollama, whatever the agent's type. */
  isOllama?: boolean;
  warnings: string[];
}

/** One wire protocol. It makes one request, and rejects with a RequestError where no whole reply comes. */
export type ModelApi = (question: ApiRequest, listener: StreamListener) => Promise<StreamedReply>;

export type ModelApiFactory = (endpoint: ModelEndpoint) => ModelApi;

/** Sums the characters of each kind of content in a reply. It ends a stream that would not end by itself. */
export function createSizeLimiter(): (kind: string, chars: number) => void {
  // In UTF-16 units, which are never more than the bytes.
  const sizes = new Map<string, number>();
  return (kind, chars) => {
    const size = (sizes.get(kind) ?? 0) + chars;
    if (size > limits.outputBytes) throw outputTooLarge();
    sizes.set(kind, size);
  };
}

/** What a client calls with the size of each piece of a reply. */
export function createContentWatcher(
  listener: StreamListener,
): (kind: MessagePart['type'] | 'attached', chars: number) => void {
  const watch = createSizeLimiter();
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
export function parseCallArguments(text: string): Pick<ToolCall, 'input' | 'json'> {
  if (text.trim() === '') return { input: {} };
  const parsed = parseStrictJson(text);
  if (!('value' in parsed && isRecord(parsed.value))) return { input: text };
  return JSON.stringify(parsed.value) === text ? { input: parsed.value } : { input: parsed.value, json: text };
}

/** Always a JSON object: servers parse the arguments in the history, and would refuse every request after a malformed one. */
export function serializeCallArguments({ input, json }: ToolCall): string {
  // Masking a stored call can break its text.
  if (json !== undefined && isRecord(tryParseJson(json))) return json;
  return JSON.stringify(typeof input === 'string' ? { malformed_arguments: input } : (input ?? {}));
}

/** Why a reply ended. `raw` is the server's own word. */
export interface FinishReason {
  unified: 'stop' | 'tool-calls' | 'length' | 'content-filter' | 'error' | 'other';
  raw?: string;
}

/** Any reason that is not known to be harmless, such as vLLM's `abort`, may hide a cut. */
const FINISH_REASONS: readonly [FinishReason['unified'], RegExp][] = [
  ['stop', /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|completed)$/i],
  ['tool-calls', /^(tool_calls?|tool_use|function_call|malformed_function_call)$/i],
  ['length', /^(length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded)$/i],
  ['content-filter', /^(content_filter|refusal|safety|recitation|blocklist|prohibited_content|spii)$/i],
];

export function parseFinishReason(raw: string): FinishReason {
  return { unified: FINISH_REASONS.find(([, words]) => words.test(raw))?.[0] ?? 'other', raw };
}

export function isNormalFinish({ unified }: FinishReason): boolean {
  return unified === 'stop' || unified === 'tool-calls';
}

/** Gateways end a stream with a `stop` of their own, which must not hide the reason before it. */
export function mergeFinishReasons(earlier: FinishReason | undefined, later: FinishReason): FinishReason {
  return earlier && (later.unified === 'stop' || !isNormalFinish(earlier)) ? earlier : later;
}

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply passes the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.permanent('OutputTooLarge', message);
}
