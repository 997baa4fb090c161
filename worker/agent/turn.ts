import { STALLED } from '../../core/run/report.ts';
import type { Message, ToolCall, ToolResult } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt } from '../attempt.ts';
import type { Tool } from '../tools/tool.ts';
import { effectsOf, recoverCalls, runCalls } from './calls.ts';
import { callsIn, turnsIn } from './conversation.ts';
import type { Loop } from './loop.ts';
import { repeatIn } from './repeats.ts';
import type { Thread } from './thread.ts';

/** Turns before this mark are no part of a loop, so a restart has its own chance and its own nudge. */
const RESTARTED = 'restarted';

/** Marks a turn that left changes out of its checkpoint. */
const UNSAVED = 'unsaved changes';
const LOSS_REPORTED = 'unsaved changes reported';

const CHANGES_LOST =
  'You were interrupted. Changes that were refused or too large, and that you had not yet fixed, are undone. ' +
  'Look at those files, make the changes that you still need in a way that can be kept, and then answer.';

/** The calls of the latest reply that have no result yet, and how many before them have one. */
export function openCalls(messages: readonly Message[]): { calls: ToolCall[]; answered: number } {
  const last = messages.at(-1);
  const [reply, answered] = last?.role === 'tool' ? [messages.at(-2), last.results.length] : [last, 0];
  return { calls: reply?.role === 'assistant' ? callsIn(reply.parts).slice(answered) : [], answered };
}

/**
 * Gives each open call its result, and commits the turn. The reply is either staged, or was committed by an earlier
 * attempt that did not see it through. The calls go in stretches: a resumable one alone, or all up to the next such.
 */
export async function finishTurn(
  attempt: Attempt,
  thread: Thread,
  loop: Loop,
  tools: readonly Tool[],
  reply: 'staged' | 'cut off',
): Promise<void> {
  const isResumable = ({ name }: ToolCall): boolean => tools.some((tool) => tool.name === name && tool.resumable);
  // A later attempt must know of every call that may have had an effect. A turn that only reads is one write.
  const mustBeKnown = (call: ToolCall): boolean => isResumable(call) || effectsOf(call, tools) !== undefined;
  if (reply === 'staged' && openCalls(thread.messages).calls.some(mustBeKnown)) await thread.commit();

  for (let mayHaveBegun = reply === 'cut off'; ; mayHaveBegun = false) {
    const { calls, answered } = openCalls(thread.messages);
    const next = calls.findIndex(isResumable);
    const stretch = next < 0 ? calls : calls.slice(0, Math.max(1, next));
    const place = { turn: turnsIn(thread.history), call: answered + 1 };
    let results: ToolResult[];
    let changes: string | undefined;
    try {
      results =
        mayHaveBegun && next !== 0
          ? await recoverCalls(stretch, tools, attempt, calls.slice(stretch.length))
          : await runCalls(stretch, tools, attempt, place);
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
    if (loop.workspace) attempt.observe({ changedFiles: loop.workspace.changedFiles() });
    if (results.length === calls.length) return close(attempt, thread, loop);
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
  thread.commitInPassing({ messages: [{ role: 'user', text: CHANGES_LOST }], marks: [LOSS_REPORTED] });
}

/** What the workspace has found goes in the last result, so that it is committed with the changes. */
function withNotices(results: ToolResult[], notices: readonly string[]): ToolResult[] {
  const last = results.at(-1);
  if (!last || notices.length === 0) return results;
  return results.with(-1, { ...last, text: [last.text, ...notices.map((notice) => `[${notice}]`)].join('\n') });
}

/** Commits a turn with what the model is to be told after its results. It fails where a nudge has not ended a loop. */
async function close(attempt: Attempt, thread: Thread, loop: Loop): Promise<void> {
  const tell = (text: string | undefined): void => thread.stage({ messages: text ? [{ role: 'user', text }] : [] });
  const since = thread.marks.get(RESTARTED);
  const repeat = repeatIn(thread.history.slice(since));
  const wasLooping = repeatIn(thread.history.slice(since, -2)) !== undefined;
  tell(loop.followUp?.(thread));
  if (!repeat) {
    if (wasLooping) attempt.trouble(loop.trouble);
    return thread.commit();
  }
  const message = `The model ${repeat.description}.`;
  attempt.trouble({ health: 'Stalled', reason: 'Looping', message });
  if (repeat.stage === 'found') {
    tell(
      `You are in a loop: you have ${repeat.description}. Doing so again will tell you nothing new. Use what you have, try another way, or answer with what is in your way.`,
    );
  }
  if (repeat.stage !== 'lasting') return thread.commit();
  tell(
    `You were stopped and restarted, because you ${repeat.description}. Don't make those calls again. Say what you have learned and why that way fails. Then take another, or give your final answer.`,
  );
  await thread.commit({ marks: [RESTARTED] });
  throw StepFailure.passing(
    STALLED,
    `${message} A nudge did not help. Reword the task, give the step the tool that it lacks, or try another model.`,
  );
}
