// Each human reply reaches the agent once: in its prompt, as the result of `ask`, or as a message.
import { z } from 'zod';
import { formatNotesSection } from '../../core/prompt/sections.ts';
import type { Assignment, UserReply } from '../../core/run/assignment.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { StepPause } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { defineTool, type Tool } from '../tools/tool.ts';
import type { Thread } from './thread.ts';

const MAX_QUESTION_CHARS = 4000;

/** The `ask` tool. A step has at most one open question, so the first undelivered answer is this call's. */
export function createAskTool({ attempt, mask }: StepContext, thread: Thread): Tool {
  const { step, workspace } = attempt.assignment;
  const hasFiles = step.spec.tools.includes('edit') || step.spec.tools.includes('shell');
  const lost = hasFiles ? ` ${workspace ? 'Files that git ignores' : 'Your files'} do not outlast the wait.` : '';
  return defineTool({
    name: 'ask',
    description:
      'Asks a person a question, and waits for the answer, which may take hours. Use it for what you can neither find ' +
      `out nor safely assume. They see only the question, so put the facts and the choices in it.${lost}`,
    resumable: true,
    input: { question: z.string().trim().min(1).max(MAX_QUESTION_CHARS) },
    async call({ question }) {
      const undelivered = findUndeliveredReplies(attempt.assignment, thread);
      const answer = undelivered.find(({ reply }) => reply.to === 'AwaitingAnswer');
      if (!answer) throw new StepPause('AwaitingAnswer', mask.text(question));
      thread.stage({ marks: [answer.mark] });
      return { text: answer.reply.note?.trim() || '[The person let the step go on, and wrote no answer.]' };
    },
  });
}

/** Replies are append-only, so an index identifies one. */
const toReplyMark = (position: number): string => `reply ${position + 1}`;

export function getPromptReplyMarks({ replies = 0 }: Prompt): string[] {
  return Array.from({ length: replies }, (_, at) => toReplyMark(at));
}

function findUndeliveredReplies({ replies = [] }: Assignment, thread: Thread): { reply: UserReply; mark: string }[] {
  return replies.map((reply, at) => ({ reply, mark: toReplyMark(at) })).filter(({ mark }) => !thread.marks.has(mark));
}

/** Adds replies that arrived since the conversation started. The latest turn must be complete. */
export function deliverNewReplies(assignment: Assignment, thread: Thread): void {
  const undelivered = findUndeliveredReplies(assignment, thread);
  const text = formatNotesSection(undelivered.map(({ reply }) => reply));
  if (text)
    thread.commitInBackground({ messages: [{ role: 'user', text }], marks: undelivered.map(({ mark }) => mark) });
}

/** The replies that are newer than the prompt. A fresh context repeats them, because a hand-off may omit them. */
export function formatRepliesSincePrompt({ replies = [] }: Assignment, { prompt }: Thread): string {
  return formatNotesSection(replies.slice(prompt.replies ?? 0));
}
