import { hash } from 'node:crypto';
import { STALLED } from '../../core/run/report.ts';
import type { ToolCall, ToolResult, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import type { Tool } from '../tools/tool.ts';
import type { AgentLoop } from './loop.ts';
import { countTurns, getToolCalls, type Thread } from './thread.ts';
import { getCallEffects, recoverToolCalls, runToolCalls } from './tool-calls.ts';

/** Turns before this mark are no part of a loop, so a restart has its own chance and its own nudge. */
const RESTARTED = 'restarted';

/** Marks a turn that left changes out of its checkpoint. */
const UNSAVED = 'unsaved changes';
const LOSS_REPORTED = 'unsaved changes reported';

const CHANGES_LOST =
  'You were interrupted. Changes that were refused or too large, and that you had not yet fixed, are undone. ' +
  'Look at those files, make the changes that you still need in a way that can be kept, and then answer.';

/** The calls of the latest reply that have no result yet, and how many before them have one. */
export function findPendingCalls(messages: readonly TranscriptMessage[]): { calls: ToolCall[]; answered: number } {
  const last = messages.at(-1);
  const [reply, answered] = last?.role === 'tool' ? [messages.at(-2), last.results.length] : [last, 0];
  return { calls: reply?.role === 'assistant' ? getToolCalls(reply.parts).slice(answered) : [], answered };
}

/**
 * Gives each open call its result, and commits the turn. The reply is either staged, or was committed by an earlier
 * attempt that did not see it through. The calls go in stretches: a resumable one alone, or all up to the next such.
 */
export async function finishTurn(
  attempt: Attempt,
  thread: Thread,
  loop: AgentLoop,
  tools: readonly Tool[],
  reply: 'staged' | 'cut off',
): Promise<void> {
  const isResumable = ({ name }: ToolCall): boolean => tools.some((tool) => tool.name === name && tool.resumable);
  // A later attempt must know of every call that may have had an effect. A turn that only reads is one write.
  const needsCheckpoint = (call: ToolCall): boolean => isResumable(call) || getCallEffects(call, tools) !== undefined;
  if (reply === 'staged' && findPendingCalls(thread.messages).calls.some(needsCheckpoint)) await thread.commit();

  for (let mayHaveStarted = reply === 'cut off'; ; mayHaveStarted = false) {
    const { calls, answered } = findPendingCalls(thread.messages);
    const next = calls.findIndex(isResumable);
    const batch = next < 0 ? calls : calls.slice(0, Math.max(1, next));
    const position = { turn: countTurns(thread.history), call: answered + 1 };
    let results: ToolResult[];
    let changes: string | undefined;
    try {
      results =
        mayHaveStarted && next !== 0
          ? await recoverToolCalls(batch, tools, attempt, calls.slice(batch.length))
          : await runToolCalls(batch, tools, attempt, position);
      changes = await loop.workspace?.delta();
      results = withNotices(results, loop.workspace?.takeNotices() ?? []);
    } catch (error) {
      thread.abandon();
      throw error;
    }
    thread.stage({
      messages: [{ role: 'tool', results }],
      changes,
      marks: loop.workspace?.hasUnsaved() ? [UNSAVED] : [],
    });
    if (loop.workspace) attempt.recordStats({ changedFiles: loop.workspace.changedFiles() });
    if (results.length === calls.length) return commitTurn(attempt, thread, loop);
    await thread.commit();
  }
}

/**
 * Tells an agent that goes on from an earlier attempt that it may have lost changes. An answer that it has already
 * given counted on them, so it must answer again. Its latest turn must be complete.
 */
export function reportLostChanges({ assignment }: Attempt, thread: Thread): void {
  const marks = assignment.checkpoints.flatMap((checkpoint) => checkpoint.marks ?? []);
  if (marks.lastIndexOf(UNSAVED) <= marks.lastIndexOf(LOSS_REPORTED)) return;
  thread.commitInBackground({ messages: [{ role: 'user', text: CHANGES_LOST }], marks: [LOSS_REPORTED] });
}

/** What the workspace has found goes in the last result, so that it is committed with the changes. */
function withNotices(results: ToolResult[], notices: readonly string[]): ToolResult[] {
  const last = results.at(-1);
  if (!last || notices.length === 0) return results;
  return results.with(-1, { ...last, text: [last.text, ...notices.map((notice) => `[${notice}]`)].join('\n') });
}

/** Commits a turn with what the model is to be told after its results. It fails where a nudge has not ended a loop. */
async function commitTurn(attempt: Attempt, thread: Thread, loop: AgentLoop): Promise<void> {
  const stageUserMessage = (text: string | undefined): void =>
    thread.stage({ messages: text ? [{ role: 'user', text }] : [] });
  const since = thread.marks.get(RESTARTED);
  const repeat = detectLoop(thread.history.slice(since));
  const wasLooping = detectLoop(thread.history.slice(since, -2)) !== undefined;
  stageUserMessage(loop.followUp?.(thread));
  if (!repeat) {
    if (wasLooping) attempt.setHealth(loop.trouble);
    return thread.commit();
  }
  const message = `The model ${repeat.description}.`;
  attempt.setHealth({ health: 'Stalled', reason: 'Looping', message });
  if (repeat.stage === 'found') {
    stageUserMessage(
      `You are in a loop: you have ${repeat.description}. Doing so again will tell you nothing new. Use what you have, try another way, or answer with what is in your way.`,
    );
  }
  if (repeat.stage !== 'lasting') return thread.commit();
  stageUserMessage(
    `You were stopped and restarted, because you ${repeat.description}. Don't make those calls again. Say what you have learned and why that way fails. Then take another, or give your final answer.`,
  );
  await thread.commit({ marks: [RESTARTED] });
  throw StepFailure.retryable(
    STALLED,
    `${message} A nudge did not help. Reword the task, give the step the tool that it lacks, or try another model.`,
  );
}

const MAX_CYCLE_TURNS = 5;
/** Fewer equal turns than this may be a patient wait. */
const MIN_LOOP_TURNS = 5;
const GRACE_TURNS = 5;

/** A model that makes the same calls and gets the same results, turn after turn or in a short cycle. */
export interface DetectedLoop {
  /** `found` in the turn that shows it; `lasting` once the model has had some turns to heed a nudge. */
  stage: 'found' | 'nudged' | 'lasting';
  /** Completes "The model …". */
  description: string;
}

interface TurnSignature {
  digest: string;
  tools: string[];
}

/** The loop that these messages end in, if any. A call whose result changes, as in polling, is none. */
function detectLoop(messages: readonly TranscriptMessage[]): DetectedLoop | undefined {
  const turns = messages.flatMap((message, at) =>
    message.role === 'tool' ? getTurnSignature(messages[at - 1], message) : [],
  );
  for (let period = 1; period <= MAX_CYCLE_TURNS; period++) {
    const broken = turns.findLastIndex(({ digest }, at) => digest !== turns[at - period]?.digest);
    const length = turns.length - 1 - broken + period;
    const foundAt = Math.max(MIN_LOOP_TURNS, 3 * period);
    if (length < foundAt) continue;
    const tools = truncate([...new Set(turns.slice(-period).flatMap((turn) => turn.tools))].join(', '), 200);
    return {
      stage: length === foundAt ? 'found' : length < foundAt + GRACE_TURNS ? 'nudged' : 'lasting',
      description: `made the same calls of ${tools}, with the same results, for ${formatCount(length, 'turn')}`,
    };
  }
  return undefined;
}

const signatures = new WeakMap<TranscriptMessage, TurnSignature>();

function getTurnSignature(
  reply: TranscriptMessage | undefined,
  answer: Extract<TranscriptMessage, { role: 'tool' }>,
): TurnSignature {
  const turn = signatures.get(answer) ?? {
    digest: hash('sha256', serializeTurn(reply, answer.results)),
    tools: answer.results.map(({ name }) => name),
  };
  signatures.set(answer, turn);
  return turn;
}

/** It leaves out what differs between equal turns: the order of calls and fields, and the ids of calls and cut results. */
function serializeTurn(reply: TranscriptMessage | undefined, results: readonly ToolResult[]): string {
  const calls = reply?.role === 'assistant' ? getToolCalls(reply.parts) : [];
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
