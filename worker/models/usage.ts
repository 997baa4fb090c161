import type { Agent } from '../../core/catalog/agent.ts';
import { computeCost, computeMaxCost } from '../../core/pricing/cost.ts';
import type { PlannedCall } from '../../core/run/report.ts';
import type { ModelUsage } from '../../core/run/transcript.ts';
import type { Attempt } from '../attempt/attempt.ts';
import type { ApiRequest, StreamedReply, TokenCounts } from './model.ts';
import type { ModelEndpoint } from './providers.ts';

/** The output limit to use when one is needed and the agent sets none. Nearly every model accepts it. */
const DEFAULT_OUTPUT_TOKENS = 4096;

/** Allowances for what a server adds to a prompt: its chat template, default system prompt and tool instructions. */
const TEMPLATE_TOKENS = 256;
const TOOL_RULES_TOKENS = 768;
/** No tokenizer averages more. A server that reports fewer tokens has omitted some, such as cached ones. */
const MAX_BYTES_PER_TOKEN = 10;

/** The upper bound on a request's cost, computed before it is sent. */
interface RequestEstimate {
  call: PlannedCall;
  /** The prompt as JSON: first everything but the messages, then each message. */
  pieces: string[];
}

/** Computes the maximum cost of an agent's requests beforehand, and their actual cost afterwards. */
export class UsageMeter {
  readonly #agent: Agent;
  readonly #model: string;
  readonly #limit: PlannedCall['limit'];
  /** The latest prompt that the server counted. */
  #counted?: { pieces: string[]; tokens: number };

  constructor(agent: Agent, { provider, baseUrl, model }: ModelEndpoint) {
    this.#agent = agent;
    this.#model = model;
    this.#limit = agent.rateLimit && { key: `${provider}/${new URL(baseUrl).host}/${model}`, ...agent.rateLimit };
  }

  /** Returns the output token limit to send. Without one, a call's cost is unbounded. */
  outputCap(attempt: Attempt): number | undefined {
    const { maxOutputTokens, contextWindow = Infinity } = this.#agent;
    if (maxOutputTokens !== undefined || !this.#isBounded(attempt)) return maxOutputTokens;
    return Math.min(DEFAULT_OUTPUT_TOKENS, Math.ceil(contextWindow / 4));
  }

  estimate({ system, tools = [], jsonSchema, messages, maxOutputTokens }: ApiRequest): RequestEstimate {
    const { price } = this.#agent;
    const offered = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    const sent = messages.filter(({ role }) => role !== 'log');
    const pieces = [[system, offered, jsonSchema], ...sent].map((piece) => JSON.stringify(piece));
    const input = this.#inputBound(pieces, tools.length > 0 || jsonSchema !== undefined);
    // If no limit is sent, nothing depends on the bound.
    const output = maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
    const usd = price && computeMaxCost(price, input, output);
    return { pieces, call: { tokens: input + output, usd, limit: this.#limit } };
  }

  recordUsage({ counts, parts }: StreamedReply, { call, pieces }: RequestEstimate, attempt: Attempt): ModelUsage {
    const [input, output] = [toTokenCount(counts.input), toTokenCount(counts.output)];
    // No prompt or reply has zero tokens, so the server omitted the count.
    const isUnknown = input === 0 || (output === 0 && parts.length > 0);
    const usage = this.price(counts, isUnknown);
    if (input * MAX_BYTES_PER_TOKEN >= countBytes(pieces)) this.#counted = { pieces, tokens: input };

    if (isUnknown) {
      const budget = attempt.assignment.budgeted ? ' The budget is charged the most that each call could cost.' : '';
      attempt.warn(`The token usage of model ${this.#model} is unknown: its server left counts out.${budget}`);
    }
    if (input + output > call.tokens && this.#isBounded(attempt)) {
      attempt.warn(
        `The server of model ${this.#model} counted more tokens than a request and its cap on output can have, so a budget or a rate limit may be passed. Check that it obeys max_tokens and adds no prompt of its own.`,
      );
    }
    return usage;
  }

  /** Incomplete counts give no cost, unless the model is free. */
  price(counts: TokenCounts, isUnknown: boolean): ModelUsage {
    const [input, output] = [toTokenCount(counts.input), toTokenCount(counts.output)];
    const usage: ModelUsage = { model: this.#model, inputTokens: input, outputTokens: output };
    const { price } = this.#agent;
    if (price && (!isUnknown || computeMaxCost(price, Number.MAX_SAFE_INTEGER, 1) === 0)) {
      const cache = { cachedInput: toTokenCount(counts.cacheRead), cacheWrite: toTokenCount(counts.cacheWrite) };
      usage.usd = computeCost(price, { input, output, ...cache });
    }
    return isUnknown ? { ...usage, unknown: true } : usage;
  }

  #isBounded({ assignment }: Attempt): boolean {
    return assignment.budgeted === true || this.#limit?.tokensPerMinute !== undefined;
  }

  /** A token is at least one byte. A prefix that the server has already counted uses that count instead. */
  #inputBound(pieces: string[], hasTools: boolean): number {
    const byBytes = countBytes(pieces) + TEMPLATE_TOKENS + (hasTools ? TOOL_RULES_TOKENS : 0);
    const counted = this.#counted;
    if (!counted?.pieces.every((piece, at) => piece === pieces[at])) return byBytes;
    return counted.tokens + countBytes(pieces.slice(counted.pieces.length)) + TEMPLATE_TOKENS;
  }
}

function countBytes(pieces: readonly string[]): number {
  return pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
}

function toTokenCount(tokens = 0): number {
  return Number.isFinite(tokens) && tokens > 0 ? Math.round(tokens) : 0;
}
