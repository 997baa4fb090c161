import { count } from '../../core/input/text.ts';
import type { Checkpoint, Message, Usage } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import { textOf, type Model } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import { runCalls } from './calls.ts';
import { callsIn, finalReply, turnsIn, type Conversation } from './conversation.ts';

const OUT_OF_TURNS = 'MaxTurnsExceeded';

export interface Loop {
  model: Model;
  tools: readonly Tool[];
  maxTurns: number;
  /** What to tell the model after a turn's results, if anything. */
  followUp(conversation: Conversation): string | undefined;
}

/** Carries a conversation on until the model answers without a call, and gives that answer. */
export async function converse(attempt: Attempt, start: Conversation, loop: Loop): Promise<string> {
  const { model, tools, maxTurns } = loop;
  const { prompt } = start;
  const messages = [...start.messages];
  const ended = finalReply(messages);
  if (ended) return textOf(ended);

  // Attempts share one allowance of turns. Running out is lasting, so only a person's retry follows it and earns more.
  const retried = attempt.assignment.failures.filter(({ reason }) => reason === OUT_OF_TURNS).length;
  while (turnsIn(messages) < maxTurns * (1 + retried)) {
    const history: Message[] = [{ role: 'user', text: prompt.user }, ...messages];
    const { parts, usage } = await model.call({ system: prompt.system, messages: history, tools }, attempt);
    const turn: Message[] = [{ role: 'assistant', parts }];
    const calls = callsIn(parts);
    if (calls.length === 0) {
      checkpointInPassing(attempt, { messages: turn }, usage);
      return textOf(parts);
    }

    try {
      turn.push({ role: 'tool', results: await runCalls(calls, tools, attempt) });
      const guidance = loop.followUp({ prompt, messages: [...messages, ...turn] });
      if (guidance !== undefined) turn.push({ role: 'user', text: guidance });
    } catch (error) {
      // Half a turn is nothing to go on from, but its model call was paid for.
      checkpointInPassing(attempt, { messages: [] }, usage);
      throw error;
    }
    messages.push(...turn);
    await attempt.checkpoint({ messages: turn }, usage);
  }
  throw outOfTurns(turnsIn(messages), maxTurns);
}

/** A checkpoint that nothing waits for, so that it can share a write with what follows. */
export function checkpointInPassing(attempt: Attempt, checkpoint: Checkpoint, usage?: Usage): void {
  // It rejects only on abort, which the signal tells as well.
  attempt.checkpoint(checkpoint, usage).catch(() => undefined);
}

function outOfTurns(turns: number, maxTurns: number): StepFailure {
  const message =
    `The model was still calling tools after ${count(turns, 'turn')}, and the step's maxTurns is ${maxTurns}. ` +
    `Raise maxTurns in the step or in defaults, or retry the run to go on from here for ${maxTurns} more.`;
  return StepFailure.lasting(OUT_OF_TURNS, message);
}
