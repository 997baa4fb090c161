// How full a context is. Sizes are estimated, and scaled by what the server has counted or refused.
import type { Agent } from '../../core/catalog/agent.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { TokenEstimate, TranscriptMessage } from '../../core/run/transcript.ts';
import type { ModelReply, ModelRequest } from './model.ts';

/** What a chat template adds to each message. */
const TOKENS_PER_MESSAGE = 4;

/** A context that is sent again and again is estimated once. */
const sizes = new WeakMap<object, number>();

function estimateCached<T extends object>(value: T, text: (value: T) => string): number {
  const size = sizes.get(value) ?? estimateTokens(text(value)) + TOKENS_PER_MESSAGE;
  sizes.set(value, size);
  return size;
}

function getMessageText(message: TranscriptMessage): string {
  if (message.role === 'tool') return message.results.map(({ text }) => text).join('\n');
  if (message.role !== 'assistant') return message.text;
  return message.parts
    .map((part) => (part.type === 'call' ? part.name + (part.json ?? JSON.stringify(part.input)) : part.text))
    .join('\n');
}

export function estimateMessages(messages: readonly TranscriptMessage[]): number {
  return messages.reduce((sum, message) => sum + estimateCached(message, getMessageText), 0);
}

export function estimateRequest({ system, messages, tools = [] }: ModelRequest): number {
  const toolTokens = tools.reduce((sum, tool) => sum + estimateCached(tool, JSON.stringify), 0);
  return estimateTokens(system) + toolTokens + estimateMessages(messages);
}

/** In the server's tokens. Infinite while nothing is known. */
export function getContextWindow(agent: Agent, gauge: TokenEstimate): number {
  return Math.min(agent.contextWindow ?? Infinity, gauge.window ?? Infinity);
}

/** The window in estimated tokens. */
export function getEstimatedWindow(agent: Agent, gauge: TokenEstimate): number {
  return Math.floor(getContextWindow(agent, gauge) / gauge.scale);
}

/** The window that tools cut their pages for. It moves only by halves, so that page numbers hold from turn to turn. */
export function getPagingWindow(agent: Agent, gauge: TokenEstimate): number | undefined {
  const window = getContextWindow(agent, gauge);
  return window === Infinity ? undefined : Math.ceil(window / 2 ** Math.round(Math.log2(gauge.scale)));
}

/** The server's count up to the latest reply, and an estimate of what came after. */
export function countContextTokens(request: ModelRequest, { tokens, scale }: TokenEstimate): number {
  if (tokens === undefined) return estimateRequest(request) * scale;
  const reply = request.messages.findLastIndex(({ role }) => role === 'assistant');
  return tokens + estimateMessages(request.messages.slice(reply + 1)) * scale;
}

/** A count far below the estimate is not the whole context's: some servers leave out what they had cached. */
export function calibrateAfterReply(
  gauge: TokenEstimate,
  request: ModelRequest,
  { usage, window = gauge.window }: ModelReply,
): TokenEstimate {
  const { scale } = gauge;
  const estimate = estimateRequest(request);
  if (usage.unknown || usage.inputTokens < estimate / 3) return { window, scale };
  // The allowance keeps a template's own tokens from setting the scale of a short request.
  const measured = Math.round((100 * usage.inputTokens) / (estimate + 100)) / 100;
  return { window, scale: Math.max(1, measured), tokens: Math.round(usage.inputTokens + usage.outputTokens) };
}

/** The room is then always less than the refused request, so that each overflow leads to a shorter one. */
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
  return {
    window: reportedWindow,
    scale: Math.max(gauge.scale, (1.4 * Math.min(reportedWindow, agent.contextWindow ?? reportedWindow)) / estimate),
  };
}
