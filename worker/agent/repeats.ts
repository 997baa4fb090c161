import { hash } from 'node:crypto';
import { count, truncate } from '../../core/input/text.ts';
import type { Message, ToolResult } from '../../core/run/transcript.ts';
import { callsIn } from './conversation.ts';

const LONGEST_CYCLE = 5;
/** Fewer equal turns than this may be a patient wait. */
const LEAST_TURNS = 5;
const TURNS_TO_HEED = 5;

/** A model that makes the same calls and gets the same results, turn after turn or in a short cycle. */
export interface Repeat {
  /** `found` in the turn that shows it; `lasting` once the model has had some turns to heed a nudge. */
  stage: 'found' | 'nudged' | 'lasting';
  /** Completes "The model …". */
  description: string;
}

interface Turn {
  digest: string;
  tools: string[];
}

/** The loop that these messages end in, if any. A call whose result changes, as in polling, is none. */
export function repeatIn(messages: readonly Message[]): Repeat | undefined {
  const turns = messages.flatMap((message, at) => (message.role === 'tool' ? turnOf(messages[at - 1], message) : []));
  for (let period = 1; period <= LONGEST_CYCLE; period++) {
    const broken = turns.findLastIndex(({ digest }, at) => digest !== turns[at - period]?.digest);
    const length = turns.length - 1 - broken + period;
    const foundAt = Math.max(LEAST_TURNS, 3 * period);
    if (length < foundAt) continue;
    const tools = truncate([...new Set(turns.slice(-period).flatMap((turn) => turn.tools))].join(', '), 200);
    return {
      stage: length === foundAt ? 'found' : length < foundAt + TURNS_TO_HEED ? 'nudged' : 'lasting',
      description: `made the same calls of ${tools}, with the same results, for ${count(length, 'turn')}`,
    };
  }
  return undefined;
}

const known = new WeakMap<Message, Turn>();

function turnOf(reply: Message | undefined, answer: Extract<Message, { role: 'tool' }>): Turn {
  const turn = known.get(answer) ?? {
    digest: hash('sha256', signatureOf(reply, answer.results)),
    tools: answer.results.map(({ name }) => name),
  };
  known.set(answer, turn);
  return turn;
}

/** It leaves out what differs between equal turns: the order of calls and fields, and the ids of calls and cut results. */
function signatureOf(reply: Message | undefined, results: readonly ToolResult[]): string {
  const calls = reply?.role === 'assistant' ? callsIn(reply.parts) : [];
  const each = calls.map(({ name, input, json = '' }, at) => {
    const fields =
      typeof input === 'object'
        ? Object.entries(input ?? {})
            .map((field) => JSON.stringify(field))
            .sort()
        : input;
    // Long numbers that differ can be one double.
    return JSON.stringify([name, fields, json.match(/\d{16,}/g)?.sort(), results[at]?.text]);
  });
  return each
    .sort()
    .join()
    .replaceAll(/\br\d+-\d+\b/g, '');
}
