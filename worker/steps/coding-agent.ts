import { stripVTControlCharacters } from 'node:util';
import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import { formatNotesSection } from '../../core/prompt/sections.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Prompt, TranscriptMessage } from '../../core/run/transcript.ts';
import { buildPromptInput, composeStepPrompt } from '../agent/prompt.ts';
import { findFinalReply, getMainThreadMessages, restoreConversation } from '../agent/thread.ts';
import { checkpointInBackground, StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import { createAnswerChecker } from '../checks/answer.ts';
import type { StepContext } from '../context/step-context.ts';
import { getReplyText } from '../models/model.ts';
import { withUnreadSkills } from '../tools/skill-use.ts';
import { openStepEnvironment, type StepEnvironment } from '../tools/step-environment.ts';
import { runStepCommand } from './command.ts';

const MAX_ERROR_CHARS = 2000;
const ERROR_START =
  /^(\[[^\]\n]*\] *)?((api |stream |fatal )?error(:| \d{3}\b)|fatal:|invalid api key|credit balance is|not logged in\b|\w+error: )/i;
const PROVIDER_WORDS =
  /\b(api|key|auth\w*|unauthorized|forbidden|log(ged)? ?in|[45]\d\d|rate.?limit\w*|quota|credit|billing|model|overloaded|connect\w*|network|timed out)\b/i;
/** Matches the errors that coding agents report in JSON output. */
const ERROR_RESULT = /^\{\s*("type":\s*"(error"|result".*"is_error":\s*true)|"error":\s*\{.*"message":)/s;

/**
 * Runs an agent step whose agent has the type `command`. Its file changes are committed only with its answer, so an
 * interrupted agent starts over. If its answer fails a check, it also starts over, but keeps its files and gets the
 * check's feedback.
 */
export async function runCodingAgent(context: StepContext, command: string): Promise<StepResult> {
  const { attempt } = context;
  const { prompt, skills, warnings } = composeStepPrompt(buildPromptInput(context));
  for (const warning of warnings) attempt.warn(warning);
  attempt.recordStats({ skills: buildSkillUse(skills) });
  const checkAnswer = await createAnswerChecker(context);
  const environment = await openStepEnvironment(context);
  try {
    const earlier = getMainThreadMessages(attempt.assignment.checkpoints);
    const committed = hasNewNotes(attempt.assignment) ? undefined : findFinalReply(earlier);
    const invoke = (messages: TranscriptMessage[]): Promise<string> =>
      runAgent(attempt, environment, command, withFeedback(prompt, messages));
    let verdict = await checkAnswer(committed ? getReplyText(committed) : await invoke(earlier), environment);
    if ('failure' in verdict && verdict.canUndo) {
      verdict = await checkAnswer(await invoke([{ role: 'user', text: verdict.feedback }]), environment);
    }
    const { spec } = attempt.assignment.step;
    if ('output' in verdict)
      return { ...verdict, skills: withUnreadSkills(buildSkillUse(skills), spec, prompt.loaded) };
    await attempt.checkpoint({ messages: [{ role: 'user', text: verdict.feedback }] });
    throw new StepFailure(verdict.failure);
  } finally {
    environment.runner.close();
  }
}

/** Whether a person has written a note since the latest prompt. An answer to that prompt did not follow the note. */
function hasNewNotes({ checkpoints, replies = [] }: Assignment): boolean {
  return formatNotesSection(replies.slice(restoreConversation(checkpoints)?.prompt.replies ?? 0)) !== '';
}

function withFeedback(prompt: Prompt, earlier: readonly TranscriptMessage[]): Prompt {
  const last = earlier.at(-1);
  if (last?.role !== 'user') return prompt;
  return { ...prompt, user: `${prompt.user}\n\n---\n## Your last attempt at this task\n${last.text}` };
}

async function runAgent(attempt: Attempt, sandbox: StepEnvironment, script: string, prompt: Prompt): Promise<string> {
  const { id, agent = '' } = attempt.assignment.step.spec;
  // A coding agent makes its own model calls, so from here on the step's cost is unknown.
  const usage = { model: agent, inputTokens: 0, outputTokens: 0, unknown: true };
  checkpointInBackground(attempt, { prompt, messages: [] }, usage);
  const stdin = `${[prompt.system, prompt.user].filter(Boolean).join('\n\n---\n')}\n`;
  const command = { script, stdin, name: 'coding agent', reason: 'CodingAgentFailed', logsOutput: true } as const;
  const { stdout, failure } = await runStepCommand(attempt, sandbox, command);
  // Strip the newline from a one-line answer, so that a condition can compare it.
  const text = stdout.replace(/^([^\r\n]*)\r?\n$/, '$1');
  // Fail even if it changed files before the error, because that work is unfinished.
  if (isProviderError(text)) throw failure('The coding agent exited with status 0, but printed only an error.');
  const changes = await sandbox.workspace?.delta();
  const notices = sandbox.workspace?.takeNotices() ?? [];
  if (text.trim() === '') {
    const hasWorked = changes !== undefined || notices.length > 0;
    if (!hasWorked) throw failure('The coding agent exited with status 0, but gave no answer and changed no file.');
    attempt.warn(`The coding agent of step "${id}" printed no answer.`);
  }
  // Rejected files are not checkpointed. The notice keeps a later attempt from accepting this answer without them.
  const messages: TranscriptMessage[] = [{ role: 'assistant', parts: [{ type: 'text', text }] }];
  if (notices.length > 0) messages.push({ role: 'user', text: notices.join('\n') });
  checkpointInBackground(attempt, { messages, changes });
  return text;
}

/** Some coding agents print a failed model call on standard output, and still exit with 0. */
function isProviderError(stdout: string): boolean {
  if (stdout.length > MAX_ERROR_CHARS) return false;
  const text = stripVTControlCharacters(stdout).trim();
  return ERROR_RESULT.test(text) || (ERROR_START.test(text) && PROVIDER_WORDS.test(text));
}
