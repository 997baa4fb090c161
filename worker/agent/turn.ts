import { hash } from 'node:crypto';
import type { ToolCall, ToolResult, TranscriptMessage } from '../../core/run/transcript.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { StepFailure } from '../attempt/attempt.ts';
import type { Tool } from '../tools/tool.ts';
import type { LoopConfig } from './loop-config.ts';
import { countTurns, getToolCalls, type Thread } from './thread.ts';
import { getCallEffects, recoverToolCalls, runToolCalls } from './tool-calls.ts';

/** Loop detection ignores turns before this mark, so a restarted attempt gets its own nudge. */
const RESTARTED = 'restarted';

/** Marks a turn whose checkpoint omits some file changes. */
const UNSAVED = 'unsaved changes';
const LOSS_REPORTED = 'unsaved changes reported';

const CHANGES_LOST =
  'You were interrupted. Changes that were refused or too large, and that you had not yet fixed, are undone. ' +
  'Look at those files, make the changes that you still need in a way that can be kept, and then answer.';

const MAX_CYCLE_TURNS = 5;
/** Fewer identical turns than this may be legitimate polling. */
const MIN_LOOP_TURNS = 5;
const GRACE_TURNS = 5;

/**
 * Runs the pending tool calls and commits the turn. The reply is either staged, or was committed by an earlier attempt
 * that was interrupted. Calls run in batches: a resumable call alone, or all calls up to the next resumable one.
 */
export async function finishTurn(
  thread: Thread,
  loop: LoopConfig,
  tools: readonly Tool[],
  reply: 'staged' | 'interrupted',
): Promise<void> {
  const { attempt } = thread;
  const isResumable = ({ name }: ToolCall): boolean => tools.some((tool) => tool.name === name && tool.resumable);
  // A later attempt must know of every call that may have had an effect. A read-only turn needs only one write.
  const needsCheckpoint = (call: ToolCall): boolean => isResumable(call) || getCallEffects(call, tools) !== undefined;
  if (reply === 'staged' && findPendingCalls(thread.messages).calls.some(needsCheckpoint)) await thread.commit();

  for (let mayHaveStarted = reply === 'interrupted'; ; mayHaveStarted = false) {
    const { calls, answered } = findPendingCalls(thread.messages);
    const next = calls.findIndex(isResumable);
    const batch = next < 0 ? calls : calls.slice(0, Math.max(1, next));
    const later = calls.slice(batch.length);
    const position = { turn: countTurns(thread.history), call: answered + 1 };
    let results: ToolResult[];
    let changes: string | undefined;
    try {
      if (mayHaveStarted && next !== 0) results = await recoverToolCalls(batch, tools, attempt, later);
      else results = await runToolCalls(batch, tools, attempt, position);
      changes = await loop.workspace?.delta();
      results = withNotices(results, loop.workspace?.takeNotices() ?? []);
    } catch (error) {
      thread.abandon();
      throw error;
    }
    const marks = loop.workspace?.hasUnsaved() ? [UNSAVED] : [];
    thread.stage({ messages: [{ role: 'tool', results }], changes, marks });
    if (loop.workspace) attempt.recordStats({ changedFiles: loop.workspace.changedFiles() });
    if (results.length === calls.length) return commitTurn(thread, loop);
    await thread.commit();
  }
}

/** Returns the latest reply's calls that have no result yet, and the number that do. */
export function findPendingCalls(messages: readonly TranscriptMessage[]): { calls: ToolCall[]; answered: number } {
  const last = messages.at(-1);
  const [reply, answered] = last?.role === 'tool' ? [messages.at(-2), last.results.length] : [last, 0];
  return { calls: reply?.role === 'assistant' ? getToolCalls(reply.parts).slice(answered) : [], answered };
}

/** Tells a resumed agent that changes may be lost, so that it answers again. The latest turn must be complete. */
export function reportLostChanges(thread: Thread): void {
  const marks = thread.attempt.assignment.checkpoints.flatMap((checkpoint) => checkpoint.marks ?? []);
  if (marks.lastIndexOf(UNSAVED) <= marks.lastIndexOf(LOSS_REPORTED)) return;
  thread.commitInBackground({ messages: [{ role: 'user', text: CHANGES_LOST }], marks: [LOSS_REPORTED] });
}

/** Appends the workspace's notices to the last result, so that they are committed with the changes. */
function withNotices(results: ToolResult[], notices: readonly string[]): ToolResult[] {
  const last = results.at(-1);
  if (!last || notices.length === 0) return results;
  return results.with(-1, { ...last, text: [last.text, ...notices.map((notice) => `[${notice}]`)].join('\n') });
}

/** Commits a turn with any follow-up message. Fails the attempt if the model keeps looping after a nudge. */
async function commitTurn(thread: Thread, loop: LoopConfig): Promise<void> {
  const stageUserMessage = (text: string | undefined): void =>
    thread.stage({ messages: text ? [{ role: 'user', text }] : [] });
  const since = thread.marks.get(RESTARTED);
  const detected = detectLoop(thread.history.slice(since));
  const wasLooping = detectLoop(thread.history.slice(since, -2)) !== undefined;
  stageUserMessage(loop.followUp?.(thread));
  if (!detected) {
    if (wasLooping) thread.attempt.setHealth(loop.standingProblem);
    return thread.commit();
  }
  const message = `The model ${detected.description}.`;
  thread.attempt.setHealth({ health: 'Stalled', reason: 'Looping', message });
  if (detected.stage === 'found') {
    stageUserMessage(
      `You are in a loop: you have ${detected.description}. Doing so again will tell you nothing new. Use what you have, try another way, or answer with what is in your way.`,
    );
  }
  if (detected.stage !== 'ignored') return thread.commit();
  stageUserMessage(
    `You were stopped and restarted, because you ${detected.description}. Don't make those calls again. Say what you have learned and why that way fails. Then take another, or give your final answer.`,
  );
  await thread.commit({ marks: [RESTARTED] });
  const advice = 'Reword the task, give the step the tool that it lacks, or try another model.';
  throw StepFailure.retryable('Stalled', `${message} A nudge did not help. ${advice}`);
}

/** A model that makes the same calls and gets the same results on every turn, or in a short cycle. */
interface DetectedLoop {
  /** `found` on the turn that reveals the loop, then `nudged`, and `ignored` if it lasts GRACE_TURNS more. */
  stage: 'found' | 'nudged' | 'ignored';
  /** Completes the sentence "The model …". */
  description: string;
}

type TurnSignature = { digest: string; tools: string[] };

/** Returns the loop at the end of these messages, if any. Calls whose results change, as in polling, are not a loop. */
function detectLoop(messages: readonly TranscriptMessage[]): DetectedLoop | undefined {
  const turns = messages.flatMap((one, at) => (one.role === 'tool' ? getSignature(messages[at - 1], one.results) : []));
  for (let period = 1; period <= MAX_CYCLE_TURNS; period++) {
    const broken = turns.findLastIndex(({ digest }, at) => digest !== turns[at - period]?.digest);
    const length = turns.length - 1 - broken + period;
    const foundAt = Math.max(MIN_LOOP_TURNS, 3 * period);
    if (length < foundAt) continue;
    const tools = truncate([...new Set(turns.slice(-period).flatMap((turn) => turn.tools))].join(', '), 200);
    return {
      stage: length === foundAt ? 'found' : length < foundAt + GRACE_TURNS ? 'nudged' : 'ignored',
      description: `made the same calls of ${tools}, with the same results, for ${formatCount(length, 'turn')}`,
    };
  }
  return undefined;
}

const signatures = new WeakMap<readonly ToolResult[], TurnSignature>();

function getSignature(reply: TranscriptMessage | undefined, results: readonly ToolResult[]): TurnSignature {
  const turn = signatures.get(results) ?? {
    digest: hash('sha256', serializeTurn(reply, results)),
    tools: results.map(({ name }) => name),
  };
  signatures.set(results, turn);
  return turn;
}

/** Omits what differs between equivalent turns: the order of calls and fields, and the ids of calls and results. */
function serializeTurn(reply: TranscriptMessage | undefined, results: readonly ToolResult[]): string {
  const calls = reply?.role === 'assistant' ? getToolCalls(reply.parts) : [];
  const each = calls.map(({ name, input, json = '' }, at) => {
    const pairs = typeof input === 'object' ? Object.entries(input ?? {}) : undefined;
    const fields = pairs?.map((pair) => JSON.stringify(pair)).sort() ?? input;
    // Different long numbers can parse to the same double.
    return JSON.stringify([name, fields, json.match(/\d{16,}/g)?.sort(), results[at]?.text]);
  });
  const serialized = each.sort().join();
  return serialized.replaceAll(/\br\d+-\d+\b/g, '');
}
