// The two interfaces of this folder. Agents call a `Model`. `RemoteModel` implements it on top of a `ModelApi`, which
// speaks one wire protocol.
import { formatBytes, limits } from '../../core/limits.ts';
import { isRecord, parseStrictJson, tryParseJson } from '../../core/parse/json.ts';
import { causeSchema, type Cause } from '../../core/run/report.ts';
import type { MessagePart, ModelUsage, ToolCall, TranscriptMessage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { ModelEndpoint } from './providers.ts';

/** What a model is told about a tool. */
export interface ToolDefinition {
  /** Must be valid for every provider: at most 64 letters, digits, `_` and `-`. */
  name: string;
  description: string;
  /** The JSON Schema of an object. */
  inputSchema: Record<string, unknown>;
}

export interface ModelRequest {
  system: string;
  messages: readonly TranscriptMessage[];
  tools?: readonly ToolDefinition[];
  /** Requests JSON of this shape. Not every server enforces it, so the caller must still validate the reply. */
  jsonSchema?: Record<string, unknown>;
}

/** A complete reply, with text or a tool call. A call's input is an object, or its raw text if that was malformed. */
export interface ModelReply {
  parts: MessagePart[];
  usage: ModelUsage;
  /** The context window in tokens, if the server has reported it. */
  window?: number;
}

export interface Model {
  name: string;
  /**
   * Requests its own permits and retries transient errors. The caller must checkpoint the reply's usage before the next
   * call. On a StepFailure, a StepPause or an abort, any usage has already been reported.
   */
  call(request: ModelRequest, attempt: Attempt): Promise<ModelReply>;
}

/** The request, or the request plus its reply, does not fit the model's context window. A shorter request may. */
export class ContextOverflow extends StepFailure {
  /** In tokens, if the server reported it. */
  readonly window?: number;

  constructor(message: string, window?: number) {
    super({ reason: 'ContextOverflow', message, retryable: false });
    this.window = window;
  }
}

/** Returns a reply's text, without its reasoning and tool calls. */
export function getReplyText(parts: readonly MessagePart[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Marks a usable reply that may be incomplete. The mark is stored with it, so later attempts see it too. */
export function withReplyConcern(parts: readonly MessagePart[], concern: Cause): MessagePart[] {
  const last = parts.length - 1;
  return parts.map((part, at) => (at === last ? { ...part, attached: { ...part.attached, concern } } : part));
}

export function findReplyConcern(parts: readonly MessagePart[] = []): Cause | undefined {
  return causeSchema.safeParse(parts.at(-1)?.attached?.concern).data;
}

/** A request feature that some servers reject, and that a call can do without. */
export type OptionalFeature = 'schema' | 'stream' | 'stream_options' | 'max_tokens';

/** Everything that goes into one HTTP request. */
export interface ApiRequest extends ModelRequest {
  temperature?: number;
  maxOutputTokens?: number;
  refused: ReadonlySet<OptionalFeature>;
}

export interface StreamListener {
  signal: AbortSignal;
  /** Called for text, reasoning or part of a tool call, but not for a keep-alive or an empty event. */
  onContent(): void;
  /** Reports the token counts so far, which are all that is known if the stream breaks. */
  onCounts?(counts: TokenCounts): void;
}

/** Token counts as the server reported them. `input` includes cache reads and cache writes. */
export interface TokenCounts {
  input?: number;
  output?: number;
  cacheRead?: number;
  cacheWrite?: number;
}

/** A reply whose stream was read to the end. */
export interface StreamedReply {
  parts: MessagePart[];
  /** Absent if the server ended the stream without giving a reason. */
  finish?: FinishReason;
  counts: TokenCounts;
  /** The output token limit that was sent, if the SDK chose it. */
  cap?: number;
  /** The server identified itself as Ollama, whatever the agent's type. */
  isOllama?: boolean;
  warnings: string[];
}

/** One wire protocol. It makes one request, and rejects with a ModelRequestError unless the reply is complete. */
export type ModelApi = (request: ApiRequest, listener: StreamListener) => Promise<StreamedReply>;

export type ModelApiFactory = (endpoint: ModelEndpoint) => ModelApi;

/** Stops an endless stream: the returned function sums each kind of content, and throws at the output limit. */
export function createSizeLimiter(): (kind: string, chars: number) => void {
  // Sizes are in UTF-16 units, which never exceed the UTF-8 bytes.
  const sizes = new Map<string, number>();
  return (kind, chars) => {
    const size = (sizes.get(kind) ?? 0) + chars;
    if (size > limits.outputBytes) throw outputTooLarge();
    sizes.set(kind, size);
  };
}

/** Returns the function that an API client calls with the size of each piece of a reply. */
export function createContentWatcher(listener: StreamListener): (kind: string, chars: number) => void {
  const watch = createSizeLimiter();
  return (kind, chars) => {
    if (chars === 0) return;
    watch(kind, chars);
    listener.onContent();
  };
}

/** Keeps malformed arguments as text. `json` is the original if serializing would change it, as with `1.10`. */
export function parseCallArguments(text: string): Pick<ToolCall, 'input' | 'json'> {
  if (text.trim() === '') return { input: {} };
  const parsed = parseStrictJson(text);
  if (!('value' in parsed && isRecord(parsed.value))) return { input: text };
  return JSON.stringify(parsed.value) === text ? { input: parsed.value } : { input: parsed.value, json: text };
}

/** Always a JSON object: servers parse the history, and would reject every request after a malformed call. */
export function serializeCallArguments({ input, json }: ToolCall): string {
  // Masking a stored call can make its text invalid.
  if (json !== undefined && isRecord(tryParseJson(json))) return json;
  return JSON.stringify(typeof input === 'string' ? { malformed_arguments: input } : (input ?? {}));
}

/** Why a reply ended. `raw` is the server's own value. */
export interface FinishReason {
  unified: 'stop' | 'tool-calls' | 'length' | 'content-filter' | 'error' | 'other';
  raw?: string;
}

/** Any reason that is not known to be normal, such as vLLM's `abort`, may mean that the reply is truncated. */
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

/** Gateways end a stream with their own `stop`, which must not hide an earlier reason. */
export function mergeFinishReasons(earlier: FinishReason | undefined, later: FinishReason): FinishReason {
  return earlier && (later.unified === 'stop' || !isNormalFinish(earlier)) ? earlier : later;
}

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply exceeds the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.permanent('OutputTooLarge', message);
}
