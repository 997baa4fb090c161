// How full a context is. Sizes are estimated, and scaled by what the server has counted or refused.
import type { Agent } from '../../core/catalog/agent.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { Gauge, Message } from '../../core/run/transcript.ts';
import type { ModelRequest, Reply } from '../models/model.ts';

/** What a chat template adds to each message. */
const FRAME_TOKENS = 4;

/** A context that is sent again and again is estimated once. */
const sizes = new WeakMap<object, number>();

function sizeOf<T extends object>(value: T, text: (value: T) => string): number {
  const size = sizes.get(value) ?? estimateTokens(text(value)) + FRAME_TOKENS;
  sizes.set(value, size);
  return size;
}

function wordsOf(message: Message): string {
  if (message.role === 'tool') return message.results.map(({ text }) => text).join('\n');
  if (message.role !== 'assistant') return message.text;
  return message.parts
    .map((part) => (part.type === 'call' ? part.name + (part.json ?? JSON.stringify(part.input)) : part.text))
    .join('\n');
}

export function estimateMessages(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + sizeOf(message, wordsOf), 0);
}

export function estimateRequest({ system, messages, tools = [] }: ModelRequest): number {
  const offered = tools.reduce((sum, tool) => sum + sizeOf(tool, JSON.stringify), 0);
  return estimateTokens(system) + offered + estimateMessages(messages);
}

/** In the server's tokens. Infinite while nothing is known. */
export function windowOf(agent: Agent, gauge: Gauge): number {
  return Math.min(agent.contextWindow ?? Infinity, gauge.window ?? Infinity);
}

/** The window in estimated tokens. */
export function roomOf(agent: Agent, gauge: Gauge): number {
  return Math.floor(windowOf(agent, gauge) / gauge.scale);
}

/** The window that tools cut their pages for. It moves only by halves, so that page numbers hold from turn to turn. */
export function pageWindowOf(agent: Agent, gauge: Gauge): number | undefined {
  const window = windowOf(agent, gauge);
  return window === Infinity ? undefined : Math.ceil(window / 2 ** Math.round(Math.log2(gauge.scale)));
}

/** The server's count up to the latest reply, and an estimate of what came after. */
export function tokensOf(request: ModelRequest, { tokens, scale }: Gauge): number {
  if (tokens === undefined) return estimateRequest(request) * scale;
  const reply = request.messages.findLastIndex(({ role }) => role === 'assistant');
  return tokens + estimateMessages(request.messages.slice(reply + 1)) * scale;
}

/** A count far below the estimate is not the whole context's: some servers leave out what they had cached. */
export function afterReply(gauge: Gauge, request: ModelRequest, { usage, window = gauge.window }: Reply): Gauge {
  const { scale } = gauge;
  const estimate = estimateRequest(request);
  if (usage.unknown || usage.inputTokens < estimate / 3) return { window, scale };
  // The allowance keeps a template's own tokens from setting the scale of a short request.
  const measured = Math.round((100 * usage.inputTokens) / (estimate + 100)) / 100;
  return { window, scale: Math.max(1, measured), tokens: Math.round(usage.inputTokens + usage.outputTokens) };
}

/** The room is then always less than the refused request, so that each overflow leads to a shorter one. */
export function afterOverflow(agent: Agent, gauge: Gauge, request: ModelRequest, said?: number): Gauge {
  const estimate = estimateRequest(request);
  if (said === undefined) {
    const guess = Math.ceil(0.7 * estimate * gauge.scale);
    return { window: Math.min(windowOf(agent, gauge), guess), scale: gauge.scale };
  }
  return { window: said, scale: Math.max(gauge.scale, (1.4 * Math.min(said, agent.contextWindow ?? said)) / estimate) };
}
