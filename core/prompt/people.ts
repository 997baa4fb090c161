import { truncate } from '../input/text.ts';
import type { Reply } from '../run/assignment.ts';

/** The question only reminds the agent what a note is about. The note is never cut. */
const QUESTION_CHARS = 500;

/** What people have told a step. Empty where none of them wrote a note. */
export function notesSection(replies: readonly Reply[]): string {
  const notes = replies.flatMap((reply) => (reply.note?.trim() ? `${occasionOf(reply)}\n${reply.note.trim()}` : []));
  return notes.length > 0 ? `## Notes from people\n${notes.join('\n\n')}` : '';
}

function occasionOf({ to, question, by = 'A person' }: Reply): string {
  const asked = JSON.stringify(truncate(question, QUESTION_CHARS));
  switch (to) {
    case 'AwaitingApproval':
      return `${by} approved this step (${asked}), and wrote:`;
    case 'AwaitingAnswer':
      return `${by} answered your question ${asked}:`;
    case 'AwaitingDecision':
      return `${by} let this step go on after it failed (${asked}), and wrote:`;
    case 'NewRequirements':
      return `${by} gave the run new requirements, which hold where they differ from your task:`;
  }
}
