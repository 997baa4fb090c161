import type { Cause } from '../../core/run/report.ts';
import type { TranscriptMessage } from '../../core/run/transcript.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { calibrateAfterReply, getPagingWindow } from '../models/context-window.ts';
import { ContextOverflow, findReplyConcern, getReplyText, type ModelRequest } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import { getContextUsage, handOff, isContextNearlyFull, recoverFromOverflow } from './compaction.ts';
import type { AgentLoopConfig } from './loop-config.ts';
import { checkProgress } from './progress-check.ts';
import { correctTextToolCall, findTextToolCallConcern } from './text-tool-calls.ts';
import { findFinalReply, getToolCalls, type Thread } from './thread.ts';
import { findPendingCalls, finishTurn } from './turn.ts';

/**
 * Each overflow leads to a shorter request, so this many in a row mean that the server rejects it for another reason.
 */
const MAX_OVERFLOWS = 12;

interface LoopRequest extends ModelRequest {
  tools: readonly Tool[];
}

/** Runs the conversation until the model replies without a tool call, and returns that answer. */
export async function runAgentLoop(attempt: Attempt, thread: Thread, loop: AgentLoopConfig): Promise<string> {
  await finishInterruptedTurn(attempt, thread, loop);
  for (;;) {
    const answer = findFinalReply(thread.messages);
    if (answer && !(await correctTextToolCall(thread, loop, getReplyText(answer)))) return getReplyText(answer);
    loop.turns.check();
    await checkProgress(attempt, thread, loop);
    const { tools } = await requestReply(attempt, thread, loop);
    if (findFinalReply(thread.messages)) thread.commitInBackground();
    else await finishTurn(attempt, thread, loop, tools, 'staged');
  }
}

/**
 * Returns why the final answer is suspect, if it is. A prompt that was truncated in any turn may have misled the model.
 */
export function findAnswerConcern(thread: Thread, loop: AgentLoopConfig): Cause | undefined {
  const answer = findFinalReply(thread.messages);
  const earlier = thread.history.map((message) =>
    message.role === 'assistant' ? findReplyConcern(message.parts) : undefined,
  );
  return (
    findReplyConcern(answer) ??
    earlier.find((concern) => concern?.reason === 'PromptMayBeCut') ??
    findTextToolCallConcern(loop, getReplyText(answer ?? []))
  );
}

/** Completes a turn whose reply an earlier attempt committed without all of its tool results. */
export async function finishInterruptedTurn(attempt: Attempt, thread: Thread, loop: AgentLoopConfig): Promise<void> {
  if (findPendingCalls(thread.messages).calls.length === 0) return;
  await finishTurn(attempt, thread, loop, loop.tools(getPagingWindow(loop.agent, thread.gauge)), 'interrupted');
}

/**
 * Gets the model's next reply and stages it, handing off to a fresh context if this one is too full. Returns the
 * request that was answered.
 */
async function requestReply(attempt: Attempt, thread: Thread, loop: AgentLoopConfig): Promise<LoopRequest> {
  for (let overflows = 0; ;) {
    const request = buildRequest(thread, loop);
    if (isContextNearlyFull(request, thread, loop)) {
      await handOff(attempt, thread, loop, request);
      continue;
    }
    try {
      const response = await loop.model.call(request, attempt);
      const { parts, usage } = response;
      const reply: TranscriptMessage = { role: 'assistant', parts };
      thread.stage({ messages: [reply], gauge: calibrateAfterReply(thread.gauge, request, response) }, usage);
      if (getToolCalls(parts).length > 0) loop.turns.taken++;
      const usedShare = getContextUsage({ ...request, messages: [...request.messages, reply] }, thread, loop);
      if (usedShare !== undefined) attempt.recordStats({ context: Math.min(1, Math.round(100 * usedShare) / 100) });
      return request;
    } catch (error) {
      if (!(error instanceof ContextOverflow) || ++overflows > MAX_OVERFLOWS) throw error;
      await recoverFromOverflow(attempt, thread, loop, request, error);
    }
  }
}

function buildRequest({ prompt, messages, gauge }: Thread, loop: AgentLoopConfig): LoopRequest {
  const tools = loop.tools(getPagingWindow(loop.agent, gauge));
  // A server that enforces a schema makes no tool calls, and most servers accept only object schemas.
  const jsonSchema = tools.length === 0 && loop.outputSchema?.type === 'object' ? loop.outputSchema : undefined;
  return {
    system: prompt.system,
    messages: mergeUserMessages([{ role: 'user', text: prompt.user }, ...messages]),
    tools,
    jsonSchema,
  };
}

/** Some chat templates reject two consecutive user messages. */
function mergeUserMessages(messages: readonly TranscriptMessage[]): TranscriptMessage[] {
  const sent: TranscriptMessage[] = [];
  for (const message of messages) {
    const last = sent.at(-1);
    if (last?.role === 'user' && message.role === 'user') {
      sent[sent.length - 1] = { role: 'user', text: `${last.text}\n\n---\n${message.text}` };
    } else sent.push(message);
  }
  return sent;
}
