// The chunks of a Chat Completions stream, and how they are assembled into a reply.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { getField, type UnknownRecord } from '../../core/parse/json.ts';
import type { MessagePart } from '../../core/run/transcript.ts';
import { ModelRequestError } from './errors.ts';
import {
  createContentWatcher,
  isNormalFinish,
  mergeFinishReasons,
  parseCallArguments,
  parseFinishReason,
} from './model.ts';
import type { FinishReason, StreamedReply, StreamListener, TokenCounts } from './model.ts';

const fields = z.record(z.string(), z.unknown());
const text = z.string().nullish();
const tokens = z.number().nullish();

const callSchema = z.object({
  index: z.number().nullish(),
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: fields.nullish(),
});

/** Mistral sends its content in blocks. */
const blockSchema = z.object({ type: z.string(), text, refusal: text, thinking: z.unknown().optional() });

const deltaSchema = z.object({
  content: z.union([z.string(), z.array(blockSchema)]).nullish(),
  refusal: text,
  reasoning: text,
  reasoning_content: text,
  reasoning_details: z.array(fields).nullish(),
  extra_content: fields.nullish(),
  tool_calls: z.array(callSchema).nullish(),
});

const choiceSchema = z.object({
  delta: deltaSchema.nullish(),
  message: deltaSchema.nullish(),
  finish_reason: text,
  native_finish_reason: text.catch(undefined),
});

const usageSchema = z.object({
  prompt_tokens: tokens,
  completion_tokens: tokens,
  total_tokens: tokens,
  prompt_tokens_details: z.object({ cached_tokens: tokens, cache_write_tokens: tokens }).nullish(),
});

/** A stream event or, with `message` in place of `delta`, a whole reply. */
export const chatChunkSchema = z.object({
  choices: z.array(choiceSchema).nullish(),
  usage: usageSchema.nullish(),
  system_fingerprint: text.catch(undefined),
});

export type ChatChunk = z.infer<typeof chatChunkSchema>;
type Delta = z.infer<typeof deltaSchema>;
type CallDelta = z.infer<typeof callSchema>;

type TextPart = Exclude<MessagePart, { type: 'call' }>;

/** Accumulates the chunks of one Chat Completions reply. */
export class ChatReply {
  readonly #listener: StreamListener;
  readonly #watch: ReturnType<typeof createContentWatcher>;
  readonly #textParts: TextPart[] = [];
  readonly #calls = new CallAssembler();
  readonly #extras = new TurnExtras();
  #counts: TokenCounts = {};
  #finish?: FinishReason;
  #hasBegun = false;
  #isRefusal = false;
  #isOllama = false;

  constructor(listener: StreamListener) {
    this.#listener = listener;
    this.#watch = createContentWatcher(listener);
  }

  add({ choices, usage, system_fingerprint: fingerprint }: ChatChunk): void {
    // Some gateways follow the real counts with zeros.
    if (usage?.prompt_tokens || usage?.completion_tokens)
      this.#listener.onCounts?.((this.#counts = toTokenCounts(usage)));
    this.#isOllama ||= fingerprint === 'fp_ollama';
    const choice = choices?.[0];
    if (!choice) return;
    this.#hasBegun = true;
    const { finish_reason: reason, native_finish_reason: nativeReason } = choice;
    if (reason && reason !== 'null') this.#finish = mergeFinishReasons(this.#finish, parseFinishReason(reason));
    // OpenRouter forwards its provider's own reason. An unknown one does not override OpenRouter's.
    const native = nativeReason && parseFinishReason(nativeReason);
    if (native && native.unified !== 'other') this.#finish = mergeFinishReasons(this.#finish, native);
    const delta = choice.delta ?? choice.message;
    if (delta) this.#addDelta(delta);
  }

  /** Some servers send `[DONE]` without a finish reason. A stream with neither was truncated. */
  end(isDone: boolean): StreamedReply {
    if (!this.#finish && !(isDone && this.#hasBegun)) throw new ModelRequestError({ kind: 'truncated' });
    const finish = this.#isRefusal ? parseFinishReason('refusal') : this.#finish;
    // Truncation can occur before a call's name. Report the truncation, not the nameless call.
    const { calls: all } = this.#calls;
    const calls = finish && !isNormalFinish(finish) ? all.filter(({ name }) => name !== '') : all;
    const parts = [...this.#textParts, ...toCallParts(calls)];
    // A transcript has no turn-level metadata, so the first part carries it.
    const turn = this.#extras.toFields(calls);
    if (turn && parts[0]) parts[0].attached = { turn };
    return { parts, finish, counts: this.#counts, isOllama: this.#isOllama, warnings: [] };
  }

  #addDelta(delta: Delta): void {
    const { content, refusal } = delta;
    this.#watch('attached', this.#extras.add(delta));
    this.#write('reasoning', delta.reasoning_content || delta.reasoning);
    if (typeof content === 'string') this.#write('text', content);
    for (const { type, text, thinking, refusal: refused } of Array.isArray(content) ? content : []) {
      if (type === 'text') this.#write('text', text);
      if (type === 'refusal') this.#isRefusal = true;
      this.#write('text', refused);
      for (const thought of Array.isArray(thinking) ? thinking : [])
        this.#write('reasoning', getField(thought, 'text'));
    }
    if (refusal) this.#isRefusal = true;
    this.#write('text', refusal);
    for (const wire of delta.tool_calls ?? []) this.#watch('call', this.#calls.add(wire));
  }

  #write(type: TextPart['type'], text: unknown): void {
    if (typeof text !== 'string' || text === '') return;
    this.#watch(type, text.length);
    const part = this.#textParts.find((each) => each.type === type);
    if (part) part.text += text;
    else this.#textParts.push({ type, text });
  }
}

/** Gives each call a unique id, which pairs it with its result. */
function toCallParts(calls: readonly ChatCall[]): MessagePart[] {
  const taken = new Set(['']);
  return calls.map(({ id, name, input }) => {
    if (name === '') throw new ModelRequestError({ kind: 'malformed', message: 'a tool call without a name' });
    const isUnique = !taken.has(id);
    taken.add(id);
    return { type: 'call', id: isUnique ? id : `call_${randomUUID().slice(-12)}`, name, ...parseCallArguments(input) };
  });
}

function toTokenCounts(usage: ChatChunk['usage']): TokenCounts {
  const input = usage?.prompt_tokens ?? 0;
  // Some servers bill reasoning tokens that appear only in the total.
  const beyondInput = input > 0 ? (usage?.total_tokens ?? 0) - input : 0;
  return {
    input,
    output: Math.max(usage?.completion_tokens ?? 0, beyondInput),
    cacheRead: usage?.prompt_tokens_details?.cached_tokens ?? 0,
    cacheWrite: usage?.prompt_tokens_details?.cache_write_tokens ?? 0,
  };
}

/** A tool call, or a piece of one, as the server sent it. */
interface ChatCall {
  id: string;
  name: string;
  input: string;
  extras?: UnknownRecord;
}

/** Each call counts this much towards the reply's size limit, so that an endless stream of empty calls also ends. */
const CALL_CHARS = 64;

/** Assembles streamed tool calls. Servers omit or reuse both the index and the id. */
class CallAssembler {
  readonly calls: PartialCall[] = [];
  /** The latest call by its index, by its id, and by both. */
  readonly #latest = new Map<string, PartialCall>();

  /** Adds a piece to its call, and returns the number of characters that it adds to the reply. */
  add(wire: CallDelta): number {
    const input = wire.function?.arguments ?? '';
    const piece: ChatCall = {
      id: wire.id ?? '',
      name: wire.function?.name?.trim() ?? '',
      input: typeof input === 'string' ? input : JSON.stringify(input),
    };
    const index = wire.index ?? '';
    let call = (piece.id && this.#latest.get(`${index} ${piece.id}`)) || this.#latest.get(`${index}`);
    let added = piece.input.length + (wire.extra_content ? JSON.stringify(wire.extra_content).length : 0);
    if (!call || startsNewCall(piece, call)) {
      this.calls.push((call = new PartialCall()));
      this.#latest.set(`${index}`, call).set('', call);
      added += CALL_CHARS;
    }
    if (call.id === '' && piece.id !== '') {
      call.id = piece.id;
      this.#latest.set(`${index} ${piece.id}`, call).set(` ${piece.id}`, call);
      added += piece.id.length;
    }
    if (call.name === '') added += (call.name = piece.name).length;
    call.append(piece.input);
    call.extras = wire.extra_content ?? call.extras;
    return added;
  }
}

/** Tracks the braces of its arguments incrementally, because parsing them for each piece would be quadratic. */
class PartialCall implements ChatCall {
  id = '';
  name = '';
  input = '';
  extras?: UnknownRecord;
  /** Whether the arguments' outermost brace is closed. */
  isComplete = false;
  #depth = 0;
  #inString = false;
  #isEscaped = false;

  append(text: string): void {
    this.input += text;
    for (const character of text) {
      if (this.#isEscaped) this.#isEscaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#isEscaped = character === '\\';
      else if (character === '{') this.isComplete = ++this.#depth === 0;
      else if (character === '}') this.isComplete = --this.#depth === 0;
    }
  }
}

/** A name alone does not start a new call: some servers repeat it in every piece, even under a new id. */
function startsNewCall(piece: ChatCall, call: PartialCall): boolean {
  if (piece.name === '' || call.name === '') return false;
  if (piece.name !== call.name) return true;
  const hasNewId = piece.id !== '' && piece.id !== call.id;
  if (call.isComplete) return hasNewId || piece.input.trim() !== '';
  return hasNewId && (call.input === '' || /^\s*(\{|$)/.test(piece.input));
}

/**
 * Collects the fields that servers expect back in later requests: OpenRouter's `reasoning_details`, Gemini's
 * `extra_content` on the message and its calls, and whether the reasoning field was named `reasoning`.
 */
class TurnExtras {
  readonly #turn: UnknownRecord = {};
  readonly #details: UnknownRecord[] = [];

  /** Returns the number of characters that the delta adds. */
  add(delta: Delta): number {
    if (delta.reasoning && !delta.reasoning_content) this.#turn.reasoningField = 'reasoning';
    if (delta.extra_content) this.#turn.extra_content = delta.extra_content;
    let added = delta.extra_content ? JSON.stringify(delta.extra_content).length : 0;
    for (const detail of delta.reasoning_details ?? []) added += addDetail(this.#details, detail);
    return added;
  }

  /** Returns undefined if the server sent none of these fields. */
  toFields(calls: readonly ChatCall[]): UnknownRecord | undefined {
    const turn = { ...this.#turn };
    const callExtras = calls.flatMap(({ extras }, at) => (extras ? [[at, extras] as const] : []));
    if (this.#details.length > 0) turn.reasoning_details = this.#details;
    if (callExtras.length > 0) turn.callExtras = Object.fromEntries(callExtras);
    return Object.keys(turn).length > 0 ? turn : undefined;
  }
}

/** Every piece repeats these fields, so only their length beyond LABEL_CHARS counts towards the size limit. */
const LABELS: ReadonlySet<string> = new Set(['type', 'format', 'index', 'id']);
const LABEL_CHARS = 100;
/** Each block counts this much towards the size limit, so that an endless stream of empty blocks also ends. */
const BLOCK_CHARS = 16;

/** A text or summary block streams in pieces, with its signature in the last. It must be sent back as one block. */
function addDetail(details: UnknownRecord[], detail: UnknownRecord): number {
  const last = details.at(-1);
  const field = detail.type === 'reasoning.text' ? 'text' : detail.type === 'reasoning.summary' ? 'summary' : undefined;
  const isNew = !field || !last || last.type !== detail.type || last.index !== detail.index;
  const block = isNew ? { ...detail } : last;
  if (isNew) details.push(block);
  let added = isNew ? BLOCK_CHARS : 0;
  for (const [key, value] of Object.entries(detail)) {
    if (!value) continue;
    const chars = typeof value === 'string' ? value.length : JSON.stringify(value).length;
    if (LABELS.has(key)) added += Math.max(0, chars - LABEL_CHARS);
    else added += chars + (isNew || !Object.hasOwn(block, key) ? key.length : 0);
    const earlier = block[key];
    // `+` concatenates lazily, whereas `join` would copy all the earlier text.
    if (!isNew)
      block[key] = key === field && typeof earlier === 'string' && typeof value === 'string' ? earlier + value : value;
  }
  return added;
}
