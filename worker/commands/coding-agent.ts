import { skillUse } from '../../core/catalog/fingerprint.ts';
import { notesSection } from '../../core/prompt/people.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Message, Prompt } from '../../core/run/transcript.ts';
import { conversationIn, finalReply, saidIn } from '../agent/conversation.ts';
import { compose, promptInputOf } from '../agent/prompt.ts';
import { checkpointInPassing, StepFailure, type Attempt, type Result } from '../attempt.ts';
import { withUnread } from '../checks/charter.ts';
import { openJudge } from '../checks/judge.ts';
import { textOf } from '../models/model.ts';
import type { Setting } from '../setting.ts';
import { openWorkplace, type Workplace } from '../tools/workplace.ts';
import { capture } from './capture.ts';

/**
 * An agent of the type `command`. Its files are committed only with its answer, so one that is cut off starts again.
 * One whose answer failed a check starts again too, with its files and with what the check said.
 */
export async function runCodingAgent(setting: Setting, command: string): Promise<Result> {
  const { attempt } = setting;
  const { prompt, skills, warnings } = compose(promptInputOf(setting));
  for (const warning of warnings) attempt.warn(warning);
  attempt.observe({ skills: skillUse(skills) });
  const judge = await openJudge(setting);
  const workplace = await openWorkplace(setting);
  try {
    const earlier = saidIn(attempt.assignment.checkpoints);
    const committed = hasNewNotes(attempt.assignment) ? undefined : finalReply(earlier);
    const answer = committed
      ? textOf(committed)
      : await ask(attempt, workplace, command, withFeedback(prompt, earlier));
    const verdict = await judge(answer, workplace);
    if ('output' in verdict)
      return { ...verdict, skills: withUnread(skillUse(skills), attempt.assignment.step.spec, prompt.loaded) };
    await attempt.checkpoint({ messages: [{ role: 'user', text: verdict.feedback }] });
    throw new StepFailure(verdict.failure);
  } finally {
    workplace.runner.close();
  }
}

/** Whether a person has written something since the latest prompt, which an answer to that can't have heeded. */
function hasNewNotes({ checkpoints, replies = [] }: Assignment): boolean {
  return notesSection(replies.slice(conversationIn(checkpoints)?.prompt.replies ?? 0)) !== '';
}

function withFeedback(prompt: Prompt, earlier: readonly Message[]): Prompt {
  const last = earlier.at(-1);
  if (last?.role !== 'user') return prompt;
  return { ...prompt, user: `${prompt.user}\n\n---\n## Your last attempt at this task\n${last.text}` };
}

async function ask(attempt: Attempt, workplace: Workplace, script: string, prompt: Prompt): Promise<string> {
  checkpointInPassing(attempt, { prompt, messages: [] });
  const stdin = `${[prompt.system, prompt.user].filter(Boolean).join('\n\n---\n')}\n`;
  const command = { script, stdin, name: 'coding agent', reason: 'CodingAgentFailed', logsOutput: true };
  const text = (await capture(attempt, workplace, command)).trimEnd();
  if (text === '') attempt.warn(`The coding agent of step "${attempt.assignment.step.spec.id}" printed no answer.`);
  const changes = await workplace.workspace?.delta();
  checkpointInPassing(attempt, { messages: [{ role: 'assistant', parts: [{ type: 'text', text }] }], changes });
  return text;
}
