import type { Agent } from '../../core/catalog/agent.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Cause, StepProblem } from '../../core/run/report.ts';
import type { Prompt, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { calibrateAfterReply, getPagingWindow } from '../models/context-window.ts';
import { ContextOverflow, findReplyConcern, getReplyText, type Model, type ModelRequest } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { getContextUsage, handOff, isContextNearlyFull, recoverFromOverflow } from './context-window.ts';
import { checkProgress } from './progress-check.ts';
import { correctTextToolCall, findTextToolCallConcern } from './text-tool-calls.ts';
import { countTurns, findFinalReply, getToolCalls, type Conversation, type Thread } from './thread.ts';
import { findPendingCalls, finishTurn } from './turn.ts';

/**
 * Each overflow leads to a shorter request, so this many in a row mean that the server rejects it for another reason.
 */
const MAX_OVERFLOWS = 12;

/** The configuration of one agent loop: the step's own, a subagent's or a reviewer's. */
export interface AgentLoop {
  agent: Agent;
  model: Model;
  /** The tools to offer in the next turn, with results sized for this window. */
  tools(contextWindow?: number): readonly Tool[];
  turns: TurnBudget;
  /** Describes the task, for use in a hand-off request. */
  describeTask(): string;
  outputSchema?: Record<string, unknown>;
  workspace?: Pick<Workspace, 'delta' | 'changedFiles' | 'takeNotices' | 'hasUnsaved'>;
  /** The health problem to report whenever the model is not looping. */
  trouble?: StepProblem;
  /** A message to send to the model after a turn's results, if any. */
  followUp?(conversation: Conversation): string | undefined;
  /** Text that a fresh context must include verbatim. */
  reminder?(): string;
  /** Recomposes the prompt for a smaller window. */
  refit?(contextWindow: number): Prompt;
}

interface LoopRequest extends ModelRequest {
  tools?: readonly Tool[];
}

/** Runs the conversation until the model replies without a tool call, and returns that answer. */
export async function runAgentLoop(attempt: Attempt, thread: Thread, loop: AgentLoop): Promise<string> {
  await finishInterruptedTurn(attempt, thread, loop);
  for (;;) {
    const answer = findFinalReply(thread.messages);
    if (answer && !(await correctTextToolCall(thread, loop, getReplyText(answer)))) return getReplyText(answer);
    loop.turns.check();
    await checkProgress(attempt, thread, loop);
    const { tools = [] } = await requestReply(attempt, thread, loop);
    if (findFinalReply(thread.messages)) thread.commitInBackground();
    else await finishTurn(attempt, thread, loop, tools, 'staged');
  }
}

/**
 * Returns why the final answer is suspect, if it is. A prompt that was truncated in any turn may have misled the model.
 */
export function findAnswerConcern(thread: Thread, loop: AgentLoop): Cause | undefined {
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
export async function finishInterruptedTurn(attempt: Attempt, thread: Thread, loop: AgentLoop): Promise<void> {
  if (findPendingCalls(thread.messages).calls.length === 0) return;
  await finishTurn(attempt, thread, loop, loop.tools(getPagingWindow(loop.agent, thread.gauge)), 'cut off');
}

/**
 * Gets the model's next reply and stages it, handing off to a fresh context if this one is too full. Returns the
 * request that was answered.
 */
async function requestReply(attempt: Attempt, thread: Thread, loop: AgentLoop): Promise<LoopRequest> {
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

function buildRequest({ prompt, messages, gauge }: Thread, loop: AgentLoop): LoopRequest {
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

/** A limit on turns, which several conversations may share. */
interface TurnBudget {
  taken: number;
  /** Throws if no turns are left. */
  check(): void;
}

export const SUBAGENT_THREAD = 'delegate';

/** Applies a step's `maxTurns` across all of its attempts, fresh contexts and subagents. */
export function createTurnBudget({ checkpoints, failures }: Assignment, maxTurns: number): TurnBudget {
  const counted = checkpoints.filter(({ thread }) => thread === undefined || thread.startsWith(SUBAGENT_THREAD));
  // Running out of turns is a permanent failure, so only a manual retry can follow it. Each one grants another
  // `maxTurns`.
  const limit = maxTurns * (1 + failures.filter(({ reason }) => reason === 'MaxTurnsExceeded').length);
  return {
    taken: countTurns(counted.flatMap(({ messages }) => messages)),
    check() {
      if (this.taken < limit) return;
      const message =
        `The model was still calling tools after ${formatCount(this.taken, 'turn')}, and the step's maxTurns is ${maxTurns}. ` +
        `Raise maxTurns in the step or in defaults, or retry the run to go on from here for ${maxTurns} more.`;
      throw StepFailure.permanent('MaxTurnsExceeded', message);
    },
  };
}
