import { z } from 'zod';
import { Pause } from '../attempt.ts';
import type { Setting } from '../setting.ts';
import { defineTool } from '../tools/define.ts';
import type { Tool } from '../tools/tool.ts';
import { unheard } from './notes.ts';
import type { Thread } from './thread.ts';

const QUESTION_CHARS = 4000;

/** A step has one question open at a time, so the first answer that it has not heard is this call's. */
export function askTool({ attempt, mask }: Setting, thread: Thread): Tool {
  const { step, workspace } = attempt.assignment;
  const hasFiles = step.spec.tools.includes('edit') || step.spec.tools.includes('shell');
  const lost = hasFiles ? ` ${workspace ? 'Files that git ignores' : 'Your files'} do not outlast the wait.` : '';
  return defineTool({
    name: 'ask',
    description:
      'Asks a person a question, and waits for the answer, which may take hours. Use it for what you can neither find ' +
      `out nor safely assume. They see only the question, so put the facts and the choices in it.${lost}`,
    resumable: true,
    input: { question: z.string().trim().min(1).max(QUESTION_CHARS) },
    async call({ question }) {
      const answer = unheard(attempt.assignment, thread).find(({ reply }) => reply.to === 'AwaitingAnswer');
      if (!answer) throw new Pause('AwaitingAnswer', mask.text(question));
      thread.stage({ marks: [answer.mark] });
      return { text: answer.reply.note?.trim() || '[The person let the step go on, and wrote no answer.]' };
    },
  });
}
