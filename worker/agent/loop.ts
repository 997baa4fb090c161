import { count } from '../../core/input/text.ts';
import type { Message, ToolResult, Usage } from '../../core/run/transcript.ts';
import { checkpointInPassing, StepFailure, type Attempt } from '../attempt.ts';
import type { Model, ModelRequest } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { effectsOf, recoverCalls, runCalls } from './calls.ts';
import { callsIn, finalReply, turnsIn, type Conversation } from './conversation.ts';

const OUT_OF_TURNS = 'MaxTurnsExceeded';

export interface Loop {
  model: Model;
  /** The tools to offer in the next turn. */
  tools(): readonly Tool[];
  maxTurns: number;
  outputSchema?: Record<string, unknown>;
  workspace?: Pick<Workspace, 'delta'>;
  /** What to tell the model after a turn's results, if anything. */
  followUp(conversation: Conversation): string | undefined;
}

/** Carries a conversation on until the model answers without a call. */
export async function converse(attempt: Attempt, start: Conversation, loop: Loop): Promise<Conversation> {
  const { prompt } = start;
  const messages = [...start.messages];
  // Attempts share one allowance of turns. Running out is lasting, so only a person's retry follows it and earns more.
  const retried = attempt.assignment.failures.filter(({ reason }) => reason === OUT_OF_TURNS).length;
  while (!finalReply(messages)) {
    if (turnsIn(messages) >= loop.maxTurns * (1 + retried)) throw outOfTurns(turnsIn(messages), loop.maxTurns);
    messages.push(...(await takeTurn(attempt, { prompt, messages }, loop)));
  }
  return { prompt, messages };
}

/** Gives results to the calls of a reply that an earlier attempt committed and did not live to see through. */
export async function finishCutTurn(attempt: Attempt, conversation: Conversation, loop: Loop): Promise<Conversation> {
  const last = conversation.messages.at(-1);
  const calls = last?.role === 'assistant' ? callsIn(last.parts) : [];
  if (calls.length === 0) return conversation;
  const messages = afterCalls(conversation, await recoverCalls(calls, loop.tools(), attempt), loop);
  await attempt.checkpoint({ messages, changes: await loop.workspace?.delta() });
  return { ...conversation, messages: [...conversation.messages, ...messages] };
}

async function takeTurn(attempt: Attempt, conversation: Conversation, loop: Loop): Promise<Message[]> {
  const tools = loop.tools();
  const { parts, usage } = await loop.model.call(requestFor(conversation, tools, loop), attempt);
  const reply: Message = { role: 'assistant', parts };
  const calls = callsIn(parts);
  if (calls.length === 0) {
    checkpointInPassing(attempt, { messages: [reply] }, usage);
    return [reply];
  }

  // A later attempt must know of every call that may have had an effect. A turn that only reads is one write.
  let unwritten: { messages: Message[]; usage?: Usage } = { messages: [reply], usage };
  if (calls.some((call) => effectsOf(call, tools) !== undefined)) {
    await attempt.checkpoint({ messages: [reply] }, usage);
    unwritten = { messages: [] };
  }
  let rest: Message[];
  let changes: string | undefined;
  try {
    const results = await runCalls(calls, tools, attempt);
    rest = afterCalls({ ...conversation, messages: [...conversation.messages, reply] }, results, loop);
    changes = await loop.workspace?.delta();
  } catch (error) {
    // Half a turn is nothing to go on from, but its model call was paid for.
    if (unwritten.usage) checkpointInPassing(attempt, { messages: [] }, usage);
    throw error;
  }
  await attempt.checkpoint({ messages: [...unwritten.messages, ...rest], changes }, unwritten.usage);
  return [reply, ...rest];
}

function requestFor({ prompt, messages }: Conversation, tools: readonly Tool[], loop: Loop): ModelRequest {
  // A server that enforces a schema can then make no call, and most take only an object's.
  const jsonSchema = tools.length === 0 && loop.outputSchema?.type === 'object' ? loop.outputSchema : undefined;
  return { system: prompt.system, messages: [{ role: 'user', text: prompt.user }, ...messages], tools, jsonSchema };
}

function afterCalls({ prompt, messages }: Conversation, results: ToolResult[], loop: Loop): Message[] {
  const answered: Message = { role: 'tool', results };
  const guidance = loop.followUp({ prompt, messages: [...messages, answered] });
  return guidance === undefined ? [answered] : [answered, { role: 'user', text: guidance }];
}

function outOfTurns(turns: number, maxTurns: number): StepFailure {
  const message =
    `The model was still calling tools after ${count(turns, 'turn')}, and the step's maxTurns is ${maxTurns}. ` +
    `Raise maxTurns in the step or in defaults, or retry the run to go on from here for ${maxTurns} more.`;
  return StepFailure.lasting(OUT_OF_TURNS, message);
}
