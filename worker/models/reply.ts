import type { Agent } from '../../core/catalog/agent.ts';
import { count } from '../../core/input/text.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { Part, Usage } from '../../core/run/transcript.ts';
import { checkpointInPassing, StepFailure, type Attempt } from '../attempt.ts';
import type { Streamed } from './api.ts';
import { ContextOverflow, textOf, type Reply } from './model.ts';

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply passes the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.lasting('OutputTooLarge', message);
}

export function passesOutputLimit(parts: readonly Part[]): boolean {
  return Buffer.byteLength(textOf(parts)) > limits.outputBytes;
}

/** The reply, if the model ended it by itself and said something. One that can't be used was still paid for. */
export function acceptReply(streamed: Streamed, usage: Usage, agent: Agent, attempt: Attempt): Reply {
  const flaw = flawOf(streamed, usage, agent);
  if (!flaw) return { parts: streamed.parts, usage };
  checkpointInPassing(attempt, { messages: [] }, usage);
  throw flaw;
}

function flawOf({ parts, finish }: Streamed, usage: Usage, agent: Agent): StepFailure | undefined {
  const model = `Model ${usage.model}`;
  if (finish.unified === 'length') return outOfRoom(finish.raw, usage, agent);
  if (finish.unified === 'content-filter') {
    const what = "refused the task, or its provider's content filter stopped the reply. Reword the task.";
    return StepFailure.lasting('ContentFiltered', `${model} ${what}`);
  }
  if (finish.unified === 'error' || (finish.unified === 'other' && !isNaturalEnd(finish.raw))) {
    const why = finish.raw?.match(/^[\w-]{1,32}$/)?.[0] ?? 'unknown';
    const what = `broke off its reply, for the reason "${why}". See the server's log.`;
    return StepFailure.passing('ReplyInterrupted', `${model} ${what}`);
  }
  if (textOf(parts).trim() === '' && !parts.some((part) => part.type === 'call')) {
    const what = parts.some((part) => part.type === 'reasoning') ? 'reasoning but no answer' : 'an empty reply';
    const mend = 'Say in the step what it should answer, or try another model.';
    return StepFailure.passing('EmptyReply', `${model} gave ${what}. ${mend}`);
  }
  return passesOutputLimit(parts) ? outputTooLarge() : undefined;
}

/** Most servers give one reason for a full window and for a reached cap. Only the counts tell them apart. */
function outOfRoom(reason: string | undefined, usage: Usage, agent: Agent): StepFailure {
  const after = usage.outputTokens > 0 ? ` after ${count(usage.outputTokens, 'token')}` : '';
  const what = `Model ${usage.model} stopped at its output limit${after}, so the reply is incomplete.`;
  const used = usage.inputTokens + usage.outputTokens;
  const full = `${what} Its context window is full: shorten the prompt, or choose a model with a larger one.`;
  if (reason === 'model_context_window_exceeded') return new ContextOverflow(full, used || undefined);
  if (used >= (agent.contextWindow ?? Infinity) && usage.inputTokens > usage.outputTokens)
    return new ContextOverflow(full);
  const verb = agent.maxOutputTokens === undefined ? 'Set a higher' : 'Raise';
  const mend = `${verb} maxOutputTokens of agent "${agent.id}", raise the server's context size, or ask for less.`;
  return StepFailure.lasting('OutputLimit', `${what} ${mend}`);
}

/** Other servers' words for `stop`. Any reason not known to be harmless, such as vLLM's `abort`, may hide a cut. */
function isNaturalEnd(reason = ''): boolean {
  return /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|completed|tool_call|tool_use)$/i.test(reason);
}
