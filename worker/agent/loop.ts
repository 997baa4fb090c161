import type { Agent } from '../../core/catalog/agent.ts';
import type { Cause, Trouble } from '../../core/run/report.ts';
import type { Message, Prompt } from '../../core/run/transcript.ts';
import type { Attempt } from '../attempt.ts';
import { concernIn, ContextOverflow, textOf, type Model, type ModelRequest } from '../models/model.ts';
import { PROMPT_MAY_BE_CUT } from '../models/prompt-window.ts';
import type { Tool } from '../tools/tool.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { handOff, isNearlyFull, pressureOf, recoverFromOverflow } from './context.ts';
import { callsIn, finalReply, type Conversation } from './conversation.ts';
import { afterReply, pageWindowOf } from './gauge.ts';
import { keepPace } from './pace.ts';
import { sendBackTextCall, textCallConcern } from './text-calls.ts';
import type { Thread } from './thread.ts';
import { finishTurn, openCalls } from './turn.ts';
import type { Turns } from './turns.ts';

/** Each is followed by a shorter request, so this many in a row mean that the server refuses for another reason. */
const MOST_OVERFLOWS = 12;

/** What a conversation is held with: the step's own, a subagent's or a reviewer's. */
export interface Loop {
  agent: Agent;
  model: Model;
  /** The tools to offer in the next turn, with results that suit this window. */
  tools(contextWindow?: number): readonly Tool[];
  turns: Turns;
  /** The task, for whoever writes a hand-off. */
  brief(): string;
  outputSchema?: Record<string, unknown>;
  workspace?: Pick<Workspace, 'delta' | 'changedFiles' | 'takeNotices' | 'hasUnsaved'>;
  /** What is amiss with the step while the model is not looping. */
  trouble?: Trouble;
  /** What to tell the model after a turn's results, if anything. */
  followUp?(conversation: Conversation): string | undefined;
  /** What a fresh context must have word for word. */
  reminder?(): string;
  /** The prompt for a smaller window. */
  refit?(contextWindow: number): Prompt;
}

/** Carries a conversation on until the model answers without a call, and gives that answer. */
export async function converse(attempt: Attempt, thread: Thread, loop: Loop): Promise<string> {
  await finishCutTurn(attempt, thread, loop);
  for (;;) {
    const answer = finalReply(thread.messages);
    if (answer && !(await sendBackTextCall(thread, loop, textOf(answer)))) return textOf(answer);
    loop.turns.check();
    await keepPace(attempt, thread, loop);
    const { tools = [] } = await stageReply(attempt, thread, loop);
    if (finalReply(thread.messages)) thread.commitInPassing();
    else await finishTurn(attempt, thread, loop, tools, 'staged');
  }
}

/** Why the answer that ended a conversation is suspect, if it is. A cut prompt in any turn may have misled the model. */
export function answerConcern(thread: Thread, loop: Loop): Cause | undefined {
  const answer = finalReply(thread.messages);
  const earlier = thread.history.map((message) =>
    message.role === 'assistant' ? concernIn(message.parts) : undefined,
  );
  return (
    concernIn(answer) ??
    earlier.find((concern) => concern?.reason === PROMPT_MAY_BE_CUT) ??
    textCallConcern(loop, textOf(answer ?? []))
  );
}

/** Gives results to the calls of a reply that an earlier attempt committed and did not see through. */
export async function finishCutTurn(attempt: Attempt, thread: Thread, loop: Loop): Promise<void> {
  if (openCalls(thread.messages).calls.length === 0) return;
  await finishTurn(attempt, thread, loop, loop.tools(pageWindowOf(loop.agent, thread.gauge)), 'cut off');
}

/** Gets the model's next reply, in a fresh context where this one is too full. It gives the request that was answered. */
async function stageReply(attempt: Attempt, thread: Thread, loop: Loop): Promise<ModelRequest> {
  for (let overflows = 0; ;) {
    const request = requestFor(thread, loop);
    if (isNearlyFull(request, thread, loop)) {
      await handOff(attempt, thread, loop, request);
      continue;
    }
    try {
      const answered = await loop.model.call(request, attempt);
      const { parts, usage } = answered;
      const reply: Message = { role: 'assistant', parts };
      thread.stage({ messages: [reply], gauge: afterReply(thread.gauge, request, answered) }, usage);
      if (callsIn(parts).length > 0) loop.turns.taken++;
      const pressure = pressureOf({ ...request, messages: [...request.messages, reply] }, thread, loop);
      if (pressure !== undefined) attempt.observe({ context: Math.min(1, Math.round(100 * pressure) / 100) });
      return request;
    } catch (error) {
      if (!(error instanceof ContextOverflow) || ++overflows > MOST_OVERFLOWS) throw error;
      await recoverFromOverflow(attempt, thread, loop, request, error);
    }
  }
}

function requestFor({ prompt, messages, gauge }: Thread, loop: Loop): ModelRequest {
  const tools = loop.tools(pageWindowOf(loop.agent, gauge));
  // A server that enforces a schema can then make no call, and most take only an object's.
  const jsonSchema = tools.length === 0 && loop.outputSchema?.type === 'object' ? loop.outputSchema : undefined;
  return {
    system: prompt.system,
    messages: alternating([{ role: 'user', text: prompt.user }, ...messages]),
    tools,
    jsonSchema,
  };
}

/** Some chat templates refuse two of the user's messages in a row. */
function alternating(messages: readonly Message[]): Message[] {
  const sent: Message[] = [];
  for (const message of messages) {
    const last = sent.at(-1);
    if (last?.role === 'user' && message.role === 'user') {
      sent[sent.length - 1] = { role: 'user', text: `${last.text}\n\n---\n${message.text}` };
    } else sent.push(message);
  }
  return sent;
}
