import type { Agent } from '../../core/catalog/agent.ts';
import { isFields } from '../../core/input/fields.ts';
import { count } from '../../core/input/text.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Part, Usage } from '../../core/run/transcript.ts';
import { checkpointInPassing, StepFailure, type Attempt } from '../attempt.ts';
import type { Streamed } from './api.ts';
import { isComplete } from './finish.ts';
import { separateReasoning } from './inline-reasoning.ts';
import { ContextOverflow, textOf, withConcern, type Reply } from './model.ts';

export const TOOL_CALL_MISSING = 'ToolCallMissing';

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply passes the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.lasting('OutputTooLarge', message);
}

export function passesOutputLimit(parts: readonly Part[]): boolean {
  return Buffer.byteLength(textOf(parts)) > limits.outputBytes;
}

/** What is known of a request beside its reply. */
export interface Exchange {
  agent: Agent;
  usage: Usage;
  /** The cap on output that was sent. */
  cap?: number;
  /** The context window, where the server has told it. */
  window?: number;
  /** Whether the server cut the prompt, or may have. */
  prompt?: ContextOverflow | Cause;
}

/**
 * The reply, if the model read the whole prompt, ended by itself and said something. One that can't be used was still
 * paid for, and its words go to a thread of their own, which people see and no model is sent.
 */
export function acceptReply(streamed: Streamed, exchange: Exchange, attempt: Attempt): Reply {
  const { usage, window, prompt } = exchange;
  const parts = separateReasoning(streamed.parts);
  const flaw = prompt instanceof ContextOverflow ? prompt : flawOf({ ...streamed, parts }, exchange);
  if (flaw) {
    const said = passesOutputLimit(parts) ? [] : parts.map(({ attached: _dropped, ...part }) => part);
    const thread = `unused reply (${flaw.failure.reason})`;
    const kept =
      said.length > 0 ? { thread, messages: [{ role: 'assistant' as const, parts: said }] } : { messages: [] };
    checkpointInPassing(attempt, kept, usage);
    throw flaw;
  }
  const concern = prompt instanceof ContextOverflow ? undefined : (prompt ?? possibleCut(streamed, exchange));
  return { parts: concern ? withConcern(parts, concern) : parts, usage, window };
}

/** Some servers say `stop` at the cap. Some count the token that ends a reply on top of it. */
function isAtCap({ cap = Infinity, usage }: Exchange): boolean {
  return usage.outputTokens === cap || usage.outputTokens === cap + 1;
}

function possibleCut({ finish }: Streamed, exchange: Exchange): Cause | undefined {
  const { agent, usage, window = Infinity } = exchange;
  const used = usage.inputTokens + usage.outputTokens;
  const concern = (what: string, advice: string): Cause => ({
    reason: 'ReplyMayBeCut',
    message: `Model ${usage.model} ${what}, so its reply may be incomplete. ${advice}`,
  });
  if (isAtCap(exchange)) {
    const what = `stopped at exactly its output limit of ${count(exchange.cap ?? 0, 'token')}`;
    return concern(what, `Give agent "${agent.id}" a higher maxOutputTokens.`);
  }
  if (used >= window || used === agent.contextWindow) {
    return concern('filled its context window', "Raise the server's context size, or shorten the step's input.");
  }
  return finish ? undefined : concern('gave no finish_reason', 'Check the server, and any proxy before it.');
}

function flawOf({ parts, finish = { unified: 'stop' } }: Streamed, exchange: Exchange): StepFailure | undefined {
  const { usage } = exchange;
  const model = `Model ${usage.model}`;
  const last = parts.at(-1);
  const isEmpty = textOf(parts).trim() === '' && !parts.some((part) => part.type === 'call');
  const lacksArguments = last?.type === 'call' && (!isFields(last.input) || Object.keys(last.input).length === 0);
  if (finish.unified === 'content-filter') {
    const what = "refused the task, or its provider's content filter stopped the reply.";
    const words = parts.length > 0 ? ' What it said is in the transcript.' : '';
    return StepFailure.lasting('ContentFiltered', `${model} ${what}${words} Reword the task.`);
  }
  if (
    finish.unified === 'length' ||
    (isAtCap(exchange) && ((isEmpty && last?.type === 'reasoning') || lacksArguments))
  ) {
    return outOfRoom(finish.raw, exchange);
  }
  if (!isComplete(finish)) {
    const why = finish.raw?.match(/^[\w-]{1,32}$/)?.[0] ?? 'unknown';
    const what = `broke off its reply, for the reason "${why}". See the server's log.`;
    return StepFailure.passing('ReplyInterrupted', `${model} ${what}`);
  }
  if (finish.unified === 'tool-calls' && !parts.some((part) => part.type === 'call')) {
    const what =
      "ended its reply in order to call a tool, but its server sent no call. Check the server's tool call parser.";
    return StepFailure.passing(TOOL_CALL_MISSING, `${model} ${what}`);
  }
  if (isEmpty) {
    const what = parts.some((part) => part.type === 'reasoning') ? 'reasoning but no answer' : 'an empty reply';
    const mend = 'Say in the step what it should answer, or try another model.';
    return StepFailure.passing('EmptyReply', `${model} gave ${what}. ${mend}`);
  }
  return passesOutputLimit(parts) ? outputTooLarge() : undefined;
}

/** Most servers give one reason for a full window and for a reached cap. Only the counts tell them apart. */
function outOfRoom(reason: string | undefined, { usage, agent, window = Infinity }: Exchange): StepFailure {
  const after = usage.outputTokens > 0 ? ` after ${count(usage.outputTokens, 'token')}` : '';
  const what = `Model ${usage.model} stopped at its output limit${after}, so the reply is incomplete.`;
  const used = usage.inputTokens + usage.outputTokens;
  const full = `${what} Its context window is full: shorten the prompt, or choose a model with a larger one.`;
  if (reason === 'model_context_window_exceeded') return new ContextOverflow(full, used || undefined);
  if (used >= Math.min(window, agent.contextWindow ?? Infinity) && usage.inputTokens > usage.outputTokens)
    return new ContextOverflow(full, used >= window ? window : undefined);
  const verb = agent.maxOutputTokens === undefined ? 'Set a higher' : 'Raise';
  const mend = `${verb} maxOutputTokens of agent "${agent.id}", raise the server's context size, or ask for less.`;
  return StepFailure.lasting('OutputLimit', `${what} ${mend}`);
}
