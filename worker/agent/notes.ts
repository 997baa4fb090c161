// People's replies reach the agent once each: in its prompt, as the result of `ask`, or as a message.
import { notesSection } from '../../core/prompt/people.ts';
import type { Assignment, Reply } from '../../core/run/assignment.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import type { Thread } from './thread.ts';

/** Replies are only ever added, so a place in their list names one. */
const markOf = (position: number): string => `reply ${position + 1}`;

export function heardMarks({ replies = 0 }: Prompt): string[] {
  return Array.from({ length: replies }, (_, at) => markOf(at));
}

export function unheard({ replies = [] }: Assignment, thread: Thread): { reply: Reply; mark: string }[] {
  return replies.map((reply, at) => ({ reply, mark: markOf(at) })).filter(({ mark }) => !thread.marks.has(mark));
}

/** Tells a conversation that is under way what people have said since. Its latest turn must be complete. */
export function passOnNotes(assignment: Assignment, thread: Thread): void {
  const news = unheard(assignment, thread);
  const text = notesSection(news.map(({ reply }) => reply));
  if (text) thread.commitInPassing({ messages: [{ role: 'user', text }], marks: news.map(({ mark }) => mark) });
}

/** What people said after the prompt was written. A hand-off is not trusted to keep it. */
export function laterNotes({ replies = [] }: Assignment, { prompt }: Thread): string {
  return notesSection(replies.slice(prompt.replies ?? 0));
}
