import { count } from '../../core/input/text.ts';
import { formatBytes, limits } from '../../core/limits.ts';
import type { Usage } from '../../core/run/transcript.ts';
import { StepFailure } from '../attempt.ts';
import type { Endpoint } from './endpoint.ts';
import { textOf, UnusableReply, type Caller, type Reply } from './model.ts';
import type { Streamed } from './stream.ts';

export function outputTooLarge(): StepFailure {
  const limit = formatBytes(limits.outputBytes);
  const message = `The reply passes the limit of ${limit} for a step's output. Ask for less, or split the step.`;
  return StepFailure.lasting('OutputTooLarge', message);
}

export function withinOutputLimit(reply: Reply): Reply {
  if (Buffer.byteLength(textOf(reply.parts)) <= limits.outputBytes) return reply;
  throw new UnusableReply(outputTooLarge().failure, reply.usage);
}

/** The reply, if the model ended it by itself and said something. */
export function acceptReply(streamed: Streamed, endpoint: Endpoint, attempt: Caller): Reply {
  const { parts, finishReason } = streamed;
  const usage = usageOf(streamed, endpoint.model, attempt);
  const unusable = (reason: string, retryable: boolean, what: string): UnusableReply =>
    new UnusableReply({ reason, retryable, message: `Model ${endpoint.model} ${what}` }, usage);

  if (finishReason.unified === 'length') {
    const after = usage.outputTokens > 0 ? ` after ${count(usage.outputTokens, 'token')}` : '';
    const mend =
      finishReason.raw === 'model_context_window_exceeded'
        ? 'Its context window is full: shorten the prompt, or choose a model with a larger one.'
        : `Raise maxOutputTokens of agent "${endpoint.agent}" or the server's context size, or ask for less.`;
    throw unusable('OutputLimit', false, `stopped at its output limit${after}, so the reply is incomplete. ${mend}`);
  }
  if (finishReason.unified === 'content-filter') {
    const what = "refused the task, or its provider's content filter stopped the reply. Reword the task.";
    throw unusable('ContentFiltered', false, what);
  }
  if (finishReason.unified === 'error' || (finishReason.unified === 'other' && !isNaturalEnd(finishReason.raw))) {
    const why = finishReason.raw?.match(/^[\w-]{1,32}$/)?.[0] ?? 'unknown';
    throw unusable('ReplyInterrupted', true, `broke off its reply, for the reason "${why}". See the server's log.`);
  }
  if (textOf(parts).trim() === '' && !parts.some((part) => part.type === 'call')) {
    const what = parts.some((part) => part.type === 'reasoning') ? 'reasoning but no answer' : 'an empty reply';
    throw unusable('EmptyReply', true, `gave ${what}. Say in the step what it should answer, or try another model.`);
  }
  return withinOutputLimit({ parts, usage });
}

/** Other servers' words for `stop`. Any reason not known to be harmless, such as vLLM's `abort`, may hide a cut. */
function isNaturalEnd(reason = ''): boolean {
  return /^(stop|eos|eos_token|end|end_turn|stop_sequence|complete|completed|tool_call|tool_use)$/i.test(reason);
}

function usageOf({ usage, parts }: Streamed, model: string, attempt: Caller): Usage {
  const tokens = (total = 0): number => (Number.isFinite(total) && total > 0 ? Math.round(total) : 0);
  const [inputTokens, outputTokens] = [tokens(usage.inputTokens.total), tokens(usage.outputTokens.total)];
  // The SDK turns a null count into 0, and no prompt or reply is that short.
  if (inputTokens === 0 || (outputTokens === 0 && parts.length > 0)) {
    attempt.warn(`The token usage of model ${model} is unknown: its server left counts out, and they count as 0.`);
  }
  return { model, inputTokens, outputTokens };
}
