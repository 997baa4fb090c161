import type { Agent } from '../../core/catalog/agent.ts';
import { costOf, greatestCostOf } from '../../core/money/price.ts';
import type { PlannedCall } from '../../core/run/policy.ts';
import type { Usage } from '../../core/run/transcript.ts';
import type { Attempt } from '../attempt.ts';
import type { Counts, Question, Streamed } from './api.ts';
import type { Endpoint } from './endpoint.ts';

/** The cap on a reply where one is needed and the agent sets none. Nearly every model accepts it. */
const DEFAULT_OUTPUT_TOKENS = 4096;

/** What a server may add to a prompt: its chat template and default system prompt, and its instructions for tools. */
const TEMPLATE_TOKENS = 256;
const TOOL_RULES_TOKENS = 768;
/** No tokenizer averages more over a prompt. A server that reports fewer tokens has left some out, such as cached ones. */
const MOST_BYTES_A_TOKEN = 10;

/** A request before it is made. */
export interface Estimate {
  call: PlannedCall;
  /** The prompt as JSON: all but its messages, then each of those. */
  pieces: string[];
}

/** Bounds what an agent's requests can cost, and prices what they did cost. */
export class Meter {
  readonly #agent: Agent;
  readonly #model: string;
  readonly #limit: PlannedCall['limit'];
  /** The latest prompt that the server counted. */
  #counted?: { pieces: string[]; tokens: number };

  constructor(agent: Agent, { provider, baseUrl, model }: Endpoint) {
    this.#agent = agent;
    this.#model = model;
    this.#limit = agent.rateLimit && { key: `${provider}/${new URL(baseUrl).host}/${model}`, ...agent.rateLimit };
  }

  /** The cap to send. Without one, a call has no greatest cost. */
  outputCap(attempt: Attempt): number | undefined {
    const { maxOutputTokens, contextWindow = Infinity } = this.#agent;
    if (maxOutputTokens !== undefined || !this.#isBounded(attempt)) return maxOutputTokens;
    return Math.min(DEFAULT_OUTPUT_TOKENS, Math.ceil(contextWindow / 4));
  }

  estimate({ system, tools = [], jsonSchema, messages, maxOutputTokens }: Question): Estimate {
    const { price } = this.#agent;
    const offered = tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema }));
    const sent = messages.filter(({ role }) => role !== 'log');
    const pieces = [[system, offered, jsonSchema], ...sent].map((piece) => JSON.stringify(piece));
    const input = this.#inputBound(pieces, tools.length > 0 || jsonSchema !== undefined);
    // Without a cap nothing depends on the bound.
    const output = maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS;
    const usd = price && greatestCostOf(price, input, output);
    return { pieces, call: { tokens: input + output, usd, limit: this.#limit } };
  }

  usageOf({ counts, parts }: Streamed, { call, pieces }: Estimate, attempt: Attempt): Usage {
    const [input, output] = [whole(counts.input), whole(counts.output)];
    // No prompt or reply is that short, so the count was null or absent.
    const isUnknown = input === 0 || (output === 0 && parts.length > 0);
    const usage = this.price(counts, isUnknown);
    if (input * MOST_BYTES_A_TOKEN >= bytesOf(pieces)) this.#counted = { pieces, tokens: input };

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

  /** Counts that are not whole give no cost, unless the model is free. */
  price(counts: Counts, isUnknown: boolean): Usage {
    const [input, output] = [whole(counts.input), whole(counts.output)];
    const usage: Usage = { model: this.#model, inputTokens: input, outputTokens: output };
    const { price } = this.#agent;
    if (price && (!isUnknown || greatestCostOf(price, Number.MAX_SAFE_INTEGER, 1) === 0)) {
      const cache = { cachedInput: whole(counts.cacheRead), cacheWrite: whole(counts.cacheWrite) };
      usage.usd = costOf(price, { input, output, ...cache });
    }
    return isUnknown ? { ...usage, unknown: true } : usage;
  }

  #isBounded({ assignment }: Attempt): boolean {
    return assignment.budgeted === true || this.#limit?.tokensPerMinute !== undefined;
  }

  /** A token is at least a byte. Where a prompt only adds to one that the server has counted, that count holds. */
  #inputBound(pieces: string[], hasTools: boolean): number {
    const byBytes = bytesOf(pieces) + TEMPLATE_TOKENS + (hasTools ? TOOL_RULES_TOKENS : 0);
    const counted = this.#counted;
    if (!counted?.pieces.every((piece, at) => piece === pieces[at])) return byBytes;
    return counted.tokens + bytesOf(pieces.slice(counted.pieces.length)) + TEMPLATE_TOKENS;
  }
}

function bytesOf(pieces: readonly string[]): number {
  return pieces.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
}

function whole(tokens = 0): number {
  return Number.isFinite(tokens) && tokens > 0 ? Math.round(tokens) : 0;
}
