import type { Cause } from '../../core/run/report.ts';
import type { TranscriptMessage } from '../../core/run/transcript.ts';
import { calibrateAfterReply, getPagingWindow } from '../models/context-window.ts';
import { ContextOverflow, findReplyConcern, getReplyText, type ModelRequest } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import { getContextUsage, handOff, isContextNearlyFull, recoverFromOverflow } from './compaction.ts';
import type { LoopConfig } from './loop-config.ts';
import { checkProgress } from './progress-check.ts';
import { correctTextToolCall, findTextToolCallConcern } from './text-tool-calls.ts';
import { findFinalReply, getToolCalls, type Thread } from './thread.ts';
import { findPendingCalls, finishTurn } from './turn.ts';

/** Each overflow shortens the request, so this many in a row mean that the server rejects it for another reason. */
const MAX_OVERFLOWS = 12;

interface LoopRequest extends ModelRequest {
  tools: readonly Tool[];
}

/** Runs the conversation until the model replies without a tool call, and returns that answer. */
export async function runAgentLoop(thread: Thread, loop: LoopConfig): Promise<string> {
  await finishInterruptedTurn(thread, loop);
  for (;;) {
    const answer = findFinalReply(thread.messages);
    if (answer && !(await correctTextToolCall(thread, loop, getReplyText(answer)))) return getReplyText(answer);
    loop.turns.check();
    await checkProgress(thread, loop);
    const { tools } = await requestReply(thread, loop);
    if (findFinalReply(thread.messages)) thread.commitInBackground();
    else await finishTurn(thread, loop, tools, 'staged');
  }
}

/** Returns why the final answer is suspect, if it is. A prompt truncated in any turn may have misled the model. */
export function findAnswerConcern(thread: Thread, loop: LoopConfig): Cause | undefined {
  const answer = findFinalReply(thread.messages);
  const replies = thread.history.filter((message) => message.role === 'assistant');
  const truncated = replies.map(({ parts }) => findReplyConcern(parts)).find((one) => one?.reason === 'PromptMayBeCut');
  return findReplyConcern(answer) ?? truncated ?? findTextToolCallConcern(loop, getReplyText(answer ?? []));
}

/** Completes a turn whose reply an earlier attempt committed without all of its tool results. */
export async function finishInterruptedTurn(thread: Thread, loop: LoopConfig): Promise<void> {
  if (findPendingCalls(thread.messages).calls.length === 0) return;
  await finishTurn(thread, loop, loop.tools(getPagingWindow(loop.agent, thread.gauge)), 'interrupted');
}

/** Stages the model's next reply, after a hand-off if the context is too full. Returns the answered request. */
async function requestReply(thread: Thread, loop: LoopConfig): Promise<LoopRequest> {
  const { attempt } = thread;
  for (let overflows = 0; ;) {
    const request = buildRequest(thread, loop);
    if (isContextNearlyFull(request, thread, loop)) {
      await handOff(thread, loop, request);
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
      await recoverFromOverflow(thread, loop, request, error);
    }
  }
}

function buildRequest({ prompt, messages, gauge }: Thread, loop: LoopConfig): LoopRequest {
  const tools = loop.tools(getPagingWindow(loop.agent, gauge));
  // A server that enforces a schema makes no tool calls, and most servers accept only object schemas.
  const jsonSchema = tools.length === 0 && loop.outputSchema?.type === 'object' ? loop.outputSchema : undefined;
  const sent = mergeUserMessages([{ role: 'user', text: prompt.user }, ...messages]);
  return { system: prompt.system, messages: sent, tools, jsonSchema };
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
