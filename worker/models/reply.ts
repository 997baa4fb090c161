import type { Agent } from '../../core/catalog/agent.ts';
import { limits } from '../../core/limits.ts';
import { isRecord } from '../../core/parse/json.ts';
import { extractLaterReasoning, splitReasoning } from '../../core/parse/reasoning.ts';
import type { Cause } from '../../core/run/report.ts';
import type { MessagePart, ModelUsage, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { checkpointInBackground, StepFailure, type Attempt } from '../attempt/attempt.ts';
import { ContextOverflow, getReplyText, isNormalFinish, outputTooLarge, withReplyConcern } from './model.ts';
import type { ModelReply, StreamedReply } from './model.ts';

export function exceedsOutputLimit(parts: readonly MessagePart[]): boolean {
  return Buffer.byteLength(getReplyText(parts)) > limits.outputBytes;
}

/** What is known about a request besides its reply. */
interface ReplyContext {
  agent: Agent;
  usage: ModelUsage;
  /** The output token limit that was sent. */
  cap?: number;
  /** The context window, if the server has reported it. */
  window?: number;
  /** Set if the server truncated the prompt, or may have. */
  prompt?: ContextOverflow | Cause;
}

/**
 * Returns the reply if the model read the whole prompt, finished normally and produced content. Otherwise it records
 * the usage, stores the reply in a separate thread that users can read but no model receives, and throws.
 */
export function acceptReply(streamed: StreamedReply, context: ReplyContext, attempt: Attempt): ModelReply {
  const { usage, window, prompt } = context;
  const parts = separateReasoning(streamed.parts);
  const failure = prompt instanceof ContextOverflow ? prompt : findReplyFailure({ ...streamed, parts }, context);
  if (failure) {
    const recorded = exceedsOutputLimit(parts) ? [] : parts.map(({ attached: _dropped, ...part }) => part);
    const thread = `unused reply (${failure.failure.reason})`;
    const messages: TranscriptMessage[] = [{ role: 'assistant', parts: recorded }];
    checkpointInBackground(attempt, recorded.length > 0 ? { thread, messages } : { messages: [] }, usage);
    throw failure;
  }
  const concern = prompt instanceof ContextOverflow ? undefined : (prompt ?? findTruncationConcern(streamed, context));
  return { parts: concern ? withReplyConcern(parts, concern) : parts, usage, window };
}

/** Some servers report `stop` at the limit. Some count the end-of-sequence token on top of it. */
function isAtCap({ cap = Infinity, usage }: ReplyContext): boolean {
  return usage.outputTokens === cap || usage.outputTokens === cap + 1;
}

function findTruncationConcern({ finish }: StreamedReply, context: ReplyContext): Cause | undefined {
  const { agent, usage, window = Infinity } = context;
  const used = usage.inputTokens + usage.outputTokens;
  const concern = (what: string, advice: string): Cause => ({
    reason: 'ReplyMayBeCut',
    message: `Model ${usage.model} ${what}, so its reply may be incomplete. ${advice}`,
  });
  if (isAtCap(context)) {
    const what = `stopped at exactly its output limit of ${formatCount(context.cap ?? 0, 'token')}`;
    return concern(what, `Give agent "${agent.id}" a higher maxOutputTokens.`);
  }
  if (used >= window || used === agent.contextWindow) {
    return concern('filled its context window', "Raise the server's context size, or shorten the step's input.");
  }
  return finish ? undefined : concern('gave no finish_reason', 'Check the server, and any proxy before it.');
}

function findReplyFailure(reply: StreamedReply, context: ReplyContext): StepFailure | undefined {
  const { parts, finish = { unified: 'stop' } } = reply;
  const model = `Model ${context.usage.model}`;
  const last = parts.at(-1);
  const isEmpty = getReplyText(parts).trim() === '' && !parts.some((part) => part.type === 'call');
  const lacksArguments = last?.type === 'call' && (!isRecord(last.input) || Object.keys(last.input).length === 0);
  if (finish.unified === 'content-filter') {
    const what = "refused the task, or its provider's content filter stopped the reply.";
    const words = parts.length > 0 ? ' What it said is in the transcript.' : '';
    return StepFailure.permanent('ContentFiltered', `${model} ${what}${words} Reword the task.`);
  }
  const looksTruncated = isAtCap(context) && ((isEmpty && last?.type === 'reasoning') || lacksArguments);
  if (finish.unified === 'length' || looksTruncated) return buildLimitFailure(finish.raw, context);
  if (!isNormalFinish(finish)) {
    const why = finish.raw?.match(/^[\w-]{1,32}$/)?.[0] ?? 'unknown';
    const what = `broke off its reply, for the reason "${why}". See the server's log.`;
    return StepFailure.retryable('ReplyInterrupted', `${model} ${what}`);
  }
  if (finish.unified === 'tool-calls' && !parts.some((part) => part.type === 'call')) {
    const what =
      "ended its reply in order to call a tool, but its server sent no call. Check the server's tool call parser.";
    return StepFailure.retryable('ToolCallMissing', `${model} ${what}`);
  }
  if (isEmpty) {
    const what = parts.some((part) => part.type === 'reasoning') ? 'reasoning but no answer' : 'an empty reply';
    const advice = 'Say in the step what it should answer, or try another model.';
    return StepFailure.retryable('EmptyReply', `${model} gave ${what}. ${advice}`);
  }
  return exceedsOutputLimit(parts) ? outputTooLarge() : undefined;
}

/** Most servers give the same reason for a full window and for the output limit. Only the counts distinguish them. */
function buildLimitFailure(reason: string | undefined, { usage, agent, window = Infinity }: ReplyContext): StepFailure {
  const after = usage.outputTokens > 0 ? ` after ${formatCount(usage.outputTokens, 'token')}` : '';
  const what = `Model ${usage.model} stopped at its output limit${after}, so the reply is incomplete.`;
  const used = usage.inputTokens + usage.outputTokens;
  const full = `${what} Its context window is full: shorten the prompt, or choose a model with a larger one.`;
  if (reason === 'model_context_window_exceeded') return new ContextOverflow(full, used || undefined);
  if (used >= Math.min(window, agent.contextWindow ?? Infinity) && usage.inputTokens > usage.outputTokens)
    return new ContextOverflow(full, used >= window ? window : undefined);
  const verb = agent.maxOutputTokens === undefined ? 'Set a higher' : 'Raise';
  const advice = `${verb} maxOutputTokens of agent "${agent.id}", raise the server's context size, or ask for less.`;
  return StepFailure.permanent('OutputLimit', `${what} ${advice}`);
}

/** Moves reasoning that is tagged inside a reply's text into a reasoning part. `restoreReasoning` reverses this. */
function separateReasoning(parts: MessagePart[]): MessagePart[] {
  const text = getReplyText(parts);
  const leading = splitReasoning(text);
  const { blocks, answer } = extractLaterReasoning(leading?.answer ?? text);
  if (!leading && blocks.length === 0) return parts;
  const { open, close } = leading ?? { open: '<think>', close: '</think>' };
  const reasoning = (leading ? [leading.reasoning, ...blocks] : blocks).join('\n');
  const first = parts.findIndex(({ type }) => type === 'text');
  return parts.flatMap((part, at): MessagePart[] => {
    if (at !== first) return part.type === 'text' ? [] : [part];
    const attached = { ...part.attached, tags: { open, close } };
    const thought: MessagePart = { type: 'reasoning', text: reasoning, attached };
    return answer === '' ? [thought] : [thought, { type: 'text', text: answer }];
  });
}

/** Puts reasoning back inside its tags, because a server that never sent a reasoning field may reject one. */
export function restoreReasoning(message: TranscriptMessage): TranscriptMessage {
  if (message.role !== 'assistant') return message;
  const thought = message.parts.find(({ attached }) => attached?.tags);
  if (thought?.type !== 'reasoning') return message;
  const { tags = {}, ...attached } = thought.attached ?? {};
  const text = [tags.open, thought.text, tags.close, getReplyText(message.parts)].join('');
  const parts = message.parts.flatMap((part): MessagePart[] => {
    if (part === thought) return [{ type: 'text', text, attached }];
    return part.type === 'text' ? [] : [part];
  });
  return { ...message, parts };
}
