import { count } from '../../core/input/text.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { Part, Usage } from '../../core/run/transcript.ts';
import { checkpointInPassing, StepFailure, type Attempt } from '../attempt.ts';
import type { Endpoint } from './endpoint.ts';
import { ContextOverflow, textOf, type Reply } from './model.ts';
import type { Streamed } from './stream.ts';

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply passes the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.lasting('OutputTooLarge', message);
}

export function passesOutputLimit(parts: readonly Part[]): boolean {
  return Buffer.byteLength(textOf(parts)) > limits.outputBytes;
}

/** The reply, if the model ended it by itself and said something. One that can't be used was still paid for. */
export function acceptReply(streamed: Streamed, endpoint: Endpoint, attempt: Attempt): Reply {
  const usage = usageOf(streamed, endpoint.model, attempt);
  const flaw = flawOf(streamed, usage, endpoint);
  if (!flaw) return { parts: streamed.parts, usage };
  checkpointInPassing(attempt, { messages: [] }, usage);
  throw flaw;
}

function flawOf({ parts, finishReason }: Streamed, usage: Usage, endpoint: Endpoint): StepFailure | undefined {
  const model = `Model ${endpoint.model}`;
  if (finishReason.unified === 'length') {
    const after = usage.outputTokens > 0 ? ` after ${count(usage.outputTokens, 'token')}` : '';
    const what = `${model} stopped at its output limit${after}, so the reply is incomplete.`;
    if (finishReason.raw === 'model_context_window_exceeded') {
      const mend = 'Its context window is full: shorten the prompt, or choose a model with a larger one.';
      return new ContextOverflow(`${what} ${mend}`, usage.inputTokens + usage.outputTokens);
    }
    const mend = `Raise maxOutputTokens of agent "${endpoint.agent}" or the server's context size, or ask for less.`;
    return StepFailure.lasting('OutputLimit', `${what} ${mend}`);
  }
  if (finishReason.unified === 'content-filter') {
    const what = "refused the task, or its provider's content filter stopped the reply. Reword the task.";
    return StepFailure.lasting('ContentFiltered', `${model} ${what}`);
  }
  if (finishReason.unified === 'error' || (finishReason.unified === 'other' && !isNaturalEnd(finishReason.raw))) {
    const why = finishReason.raw?.match(/^[\w-]{1,32}$/)?.[0] ?? 'unknown';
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

/** Other servers' words for `stop`. Any reason not known to be harmless, such as vLLM's `abort`, may hide a cut. */
function isNaturalEnd(reason = ''): boolean {
  return /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|completed|tool_call|tool_use)$/i.test(reason);
}

function usageOf({ usage, parts }: Streamed, model: string, attempt: Attempt): Usage {
  const tokens = (total = 0): number => (Number.isFinite(total) && total > 0 ? Math.round(total) : 0);
  const [inputTokens, outputTokens] = [tokens(usage.inputTokens.total), tokens(usage.outputTokens.total)];
  // The SDK turns a null count into 0, and no prompt or reply is that short.
  if (inputTokens === 0 || (outputTokens === 0 && parts.length > 0)) {
    attempt.warn(`The token usage of model ${model} is unknown: its server left counts out, and they count as 0.`);
  }
  return { model, inputTokens, outputTokens };
}
