// Estimates how full a context window is. Estimates are calibrated with the server's token counts and overflow errors.
import type { Agent } from '../../core/catalog/agent.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { TokenEstimate, TranscriptMessage } from '../../core/run/transcript.ts';
import type { ModelReply, ModelRequest } from './model.ts';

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
export function calibrateAfterReply(
  gauge: TokenEstimate,
  request: ModelRequest,
  { usage, window = gauge.window }: ModelReply,
): TokenEstimate {
  const { scale } = gauge;
  const estimate = estimateRequest(request);
  if (usage.unknown || usage.inputTokens < estimate / 3) return { window, scale };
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
  return {
    window: reportedWindow,
    scale: Math.max(gauge.scale, (1.4 * Math.min(reportedWindow, agent.contextWindow ?? reportedWindow)) / estimate),
  };
}
