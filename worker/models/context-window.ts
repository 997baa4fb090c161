// Estimates how full a context window is, calibrated by the server's token counts and overflow errors, and detects
// servers, notably Ollama, that silently truncate a prompt which exceeds it.
import { z } from 'zod';
import type { Agent } from '../../core/catalog/agent.ts';
import { tryParseJson } from '../../core/parse/json.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { Cause } from '../../core/run/report.ts';
import type { TokenEstimate, ToolCall, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { readBodyChunks, readWholeBody, sendModelRequest } from './http.ts';
import { ContextOverflow, type ModelReply, type ModelRequest, type StreamedReply } from './model.ts';
import type { ModelEndpoint } from './providers.ts';

/** The tokens that a chat template adds to each message. */
const TOKENS_PER_MESSAGE = 4;

/** Messages are resent on every turn, so their estimates are cached. */
const sizes = new WeakMap<object, number>();

function estimateCached<T extends object>(value: T, text: (value: T) => string): number {
  const size = sizes.get(value) ?? estimateTokens(text(value)) + TOKENS_PER_MESSAGE;
  sizes.set(value, size);
  return size;
}

function getMessageText(message: TranscriptMessage): string {
  if (message.role === 'tool') return message.results.map(({ text }) => text).join('\n');
  if (message.role !== 'assistant') return message.text;
  const formatCall = (call: ToolCall): string => call.name + (call.json ?? JSON.stringify(call.input));
  return message.parts.map((part) => (part.type === 'call' ? formatCall(part) : part.text)).join('\n');
}

export function estimateMessages(messages: readonly TranscriptMessage[]): number {
  return messages.reduce((sum, message) => sum + estimateCached(message, getMessageText), 0);
}

export function estimateRequest({ system, messages, tools = [] }: ModelRequest): number {
  const toolTokens = tools.reduce((sum, tool) => sum + estimateCached(tool, JSON.stringify), 0);
  return estimateTokens(system) + toolTokens + estimateMessages(messages);
}

/** The context window in the server's tokens. Infinity if it is unknown. */
export function getContextWindow(agent: Agent, gauge: TokenEstimate): number {
  return Math.min(agent.contextWindow ?? Infinity, gauge.window ?? Infinity);
}

/** The context window in estimated tokens. */
export function getEstimatedWindow(agent: Agent, gauge: TokenEstimate): number {
  return Math.floor(getContextWindow(agent, gauge) / gauge.scale);
}

/** The window that tools size pages for. It changes only by factors of two, which keeps page numbers stable. */
export function getPagingWindow(agent: Agent, gauge: TokenEstimate): number | undefined {
  const window = getContextWindow(agent, gauge);
  return window === Infinity ? undefined : Math.ceil(window / 2 ** Math.round(Math.log2(gauge.scale)));
}

/** The server's count up to the latest reply, plus an estimate of the later messages. */
export function countContextTokens(request: ModelRequest, { tokens, scale }: TokenEstimate): number {
  if (tokens === undefined) return estimateRequest(request) * scale;
  const reply = request.messages.findLastIndex(({ role }) => role === 'assistant');
  return tokens + estimateMessages(request.messages.slice(reply + 1)) * scale;
}

/** Ignores a count far below the estimate, because some servers leave out cached tokens. */
export function calibrateAfterReply(gauge: TokenEstimate, request: ModelRequest, reply: ModelReply): TokenEstimate {
  const { usage, window = gauge.window } = reply;
  const estimate = estimateRequest(request);
  if (usage.unknown || usage.inputTokens < estimate / 3) return { window, scale: gauge.scale };
  // The extra 100 keeps a chat template's own tokens from skewing the scale of a short request.
  const measured = Math.round((100 * usage.inputTokens) / (estimate + 100)) / 100;
  return { window, scale: Math.max(1, measured), tokens: Math.round(usage.inputTokens + usage.outputTokens) };
}

/** The new estimated window is smaller than the rejected request, so each overflow leads to a shorter one. */
export function calibrateAfterOverflow(
  agent: Agent,
  gauge: TokenEstimate,
  request: ModelRequest,
  reportedWindow?: number,
): TokenEstimate {
  const estimate = estimateRequest(request);
  if (reportedWindow === undefined) {
    const guess = Math.ceil(0.7 * estimate * gauge.scale);
    return { window: Math.min(getContextWindow(agent, gauge), guess), scale: gauge.scale };
  }
  const window = Math.min(reportedWindow, agent.contextWindow ?? reportedWindow);
  return { window: reportedWindow, scale: Math.max(gauge.scale, (1.4 * window) / estimate) };
}

/** Half of Ollama's smallest default window ever. A shorter prompt needs no lookup. */
const SHORT_TOKENS = 1024;
/** A server's window is almost never smaller, so a lower count does not indicate truncation. */
const MIN_WINDOW = 2000;
const LOOKUP_TIMEOUT_MS = 5000;

const tokens = z.int().positive();
const label = z.string().optional();
const loadedModelSchema = z.object({ name: label, model: label, context_length: tokens.optional().catch(undefined) });
const loadedSchema = z.object({ models: z.array(loadedModelSchema) });
const modelInfoSchema = z.record(z.string(), z.unknown());
const shownSchema = z.object({ parameters: z.string().nullish(), model_info: modelInfoSchema.nullish() });

/** Learns a server's context window, and detects whether the server truncated a prompt to fit it. */
export class ContextWindowGuard {
  /** The window as the server reported it. Until `#isConfirmed`, the real one may be smaller. */
  size?: number;
  readonly #endpoint: ModelEndpoint;
  #isOllama: boolean;
  #isConfirmed = false;
  #hasLookedUp = false;

  constructor(endpoint: ModelEndpoint) {
    this.#endpoint = endpoint;
    this.#isOllama = endpoint.provider === 'ollama';
  }

  /** Throws if the request is certain to be truncated, so that it is never sent. */
  async checkRequest(request: ModelRequest, signal: AbortSignal): Promise<void> {
    if (!this.#isOllama) return;
    const estimate = estimateRequest(request);
    if (!this.#hasLookedUp && estimate > SHORT_TOKENS) {
      this.#hasLookedUp = true;
      await this.#readLoaded(signal);
      if (!this.#isConfirmed) await this.#readShown(signal);
    }
    // Ollama drops old messages, which its counts don't reveal. A single message may fit despite its estimate.
    const allowed = (this.size ?? Infinity) * (request.messages.length > 1 ? 1 : 2);
    if (estimate > allowed) throw this.#overflow('would cut', estimate, this.size);
  }

  /** Returns a ContextOverflow if the server truncated the prompt, and a concern if it may have. */
  async checkReply(
    request: ModelRequest,
    { counts, isOllama = false }: StreamedReply,
    signal: AbortSignal,
  ): Promise<ContextOverflow | Cause | undefined> {
    this.#isOllama ||= isOllama;
    const { input = 0, cacheRead = 0 } = counts;
    // Some servers report cached tokens separately from the prompt's count.
    const counted = cacheRead > input ? input + cacheRead : input;
    if (!this.#isOllama && (counted < MIN_WINDOW || this.#endpoint.api === 'responses')) return undefined;
    const suspected = inferWindow(counted);
    const estimate = estimateRequest(request);
    if (this.#isOllama && (estimate > SHORT_TOKENS || suspected !== undefined)) await this.#readLoaded(signal);

    const window = this.#findTruncatedWindow(counted, estimate, request.messages.length > 1);
    if (window !== undefined) return this.#overflow('cut', estimate, window);
    const isRound = counted % 512 === 0 || (counted % 500 === 0 && counted >= MIN_WINDOW);
    const isInDoubt = this.#isOllama
      ? !this.#isConfirmed && isRound && estimate > Math.max(counted, 2 * SHORT_TOKENS)
      : (counted === suspected && estimate > 1.2 * counted) || isUndercounted(request, estimate, input + cacheRead);
    if (!isInDoubt) return undefined;
    const evidence =
      counted === 0
        ? 'gave neither its context window nor a count for'
        : `counted only ${formatCount(counted, 'token')} of`;
    const message = `The server of model ${this.#endpoint.model} ${evidence} a prompt of about ${formatCount(estimate, 'token')}, so it may have cut it. Check the server's context size.`;
    return { reason: 'PromptMayBeCut', message };
  }

  /** Returns the window that the prompt was truncated to, if any. The estimate errs high, by up to about half. */
  #findTruncatedWindow(counted: number, estimate: number, hasHistory: boolean): number | undefined {
    const suspected = inferWindow(counted);
    if (!this.#isOllama) return estimate > 2 * counted ? suspected : undefined;
    const { size = Infinity } = this;
    const isHalved = Math.abs(counted - size / 2) <= 4 && estimate > 0.75 * size;
    const isTooLong = estimate > size && (hasHistory || counted < estimate / 2);
    const isFull = counted >= size - 1 && counted <= size + 4;
    if (isFull || isHalved || (isTooLong && this.#isConfirmed)) return size;
    if (this.#isConfirmed) return undefined;
    if (suspected !== undefined && estimate > 0.8 * suspected) return suspected;
    if (isTooLong) return size;
    return counted >= MIN_WINDOW && estimate > 2.5 * counted ? counted : undefined;
  }

  #overflow(verb: string, estimate: number, window = 0): ContextOverflow {
    const { model, baseUrl } = this.#endpoint;
    const setting = this.#isOllama
      ? "OLLAMA_CONTEXT_LENGTH on the server, or the model's num_ctx"
      : "the server's context size";
    const message = `Model ${model} at ${baseUrl} ${verb} a prompt of about ${formatCount(estimate, 'token')} to its context window of ${formatCount(window, 'token')}. Raise ${setting}, or shorten the step's input.`;
    return new ContextOverflow(message, window);
  }

  /** The server reports the window that it chose only for a loaded model. */
  async #readLoaded(signal: AbortSignal): Promise<void> {
    const withTag = (name = ''): string => (/:[^/]*$/.test(name) ? name : `${name}:latest`).toLowerCase();
    const wanted = withTag(this.#endpoint.model);
    const { models = [] } = loadedSchema.safeParse(await this.#lookUp('ps', undefined, signal)).data ?? {};
    const loaded = models.find(({ name, model }) => withTag(name) === wanted || withTag(model) === wanted);
    if (loaded?.context_length !== undefined) [this.size, this.#isConfirmed] = [loaded.context_length, true];
  }

  /** The model's `num_ctx` and its trained length are both upper bounds. */
  async #readShown(signal: AbortSignal): Promise<void> {
    const shown = shownSchema.safeParse(await this.#lookUp('show', { model: this.#endpoint.model }, signal)).data;
    const set = Number(/^num_ctx\s+(\d+)/m.exec(shown?.parameters ?? '')?.[1]);
    const trained = Object.entries(shown?.model_info ?? {}).find(([key]) => /^[\w-]+\.context_length$/.test(key))?.[1];
    const sizes = [set, trained].flatMap((size) => tokens.safeParse(size).data ?? []);
    if (sizes.length > 0) this.size = Math.min(...sizes);
  }

  /** Returns undefined if the server does not answer, as behind a proxy that forwards only `/v1`. */
  async #lookUp(route: string, body: object | undefined, signal: AbortSignal): Promise<unknown> {
    const { baseUrl, key } = this.#endpoint;
    const request = new AbortController();
    const abort = (): void => request.abort();
    const timer = setTimeout(abort, LOOKUP_TIMEOUT_MS);
    signal.addEventListener('abort', abort);
    try {
      const response = await sendModelRequest(this.#endpoint, {
        url: `${baseUrl.replace(/\/v1$/, '')}/api/${route}`,
        headers: key ? { authorization: `Bearer ${key}` } : {},
        body: body && JSON.stringify(body),
        signal: request.signal,
      });
      return tryParseJson(await readWholeBody(readBodyChunks(response)));
    } catch {
      return undefined;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', abort);
    }
  }
}

/** Whether the count is too low for any tokenizer, even if the server counts only the latest turn. */
function isUndercounted({ system, messages }: ModelRequest, estimate: number, counted: number): boolean {
  if (estimate <= 2.5 * counted) return false;
  const lastReply = messages.findLastIndex(({ role }) => role === 'assistant');
  if (lastReply >= 0 && counted < 1.5 * estimateMessages(messages.slice(lastReply))) return false;
  // The estimate errs most for digits and non-Latin scripts, so also check the characters: prose has four per token.
  return system.length + JSON.stringify(messages).length > 6 * counted;
}

/** Windows are mostly powers of two. Ollama truncates to the window, to one token less, or to half plus two. */
function inferWindow(counted: number): number | undefined {
  const power = 2 ** Math.round(Math.log2(counted));
  const window = counted === power + 2 ? 2 * power : power;
  return window < MIN_WINDOW || counted < power - 1 || counted > power + 2 ? undefined : window;
}
