import { WITHHELD } from '../../core/prompt/body.ts';
import { composePrompt, GatedSkillError, type Composed } from '../../core/prompt/compose.ts';
import type { PromptInput } from '../../core/prompt/input.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { StepFailure } from '../attempt.ts';
import { maskPrompt } from '../mask/attempt.ts';
import { MASKED } from '../mask/mask.ts';
import type { Setting } from '../setting.ts';
import { filesIn } from '../workspace/patch-text.ts';
import { heardMarks } from './notes.ts';
import { Thread } from './thread.ts';

/** An agent's key opens a skill's gate and never fills its text, which may come from a repository and go to a command. */
export function promptInputOf({ attempt, catalog, keys }: Setting): PromptInput {
  const { step, inputs, dependencies, failures, item, replies, workspace } = attempt.assignment;
  const env = Object.fromEntries(
    Object.entries(attempt.env).map(([name, value]) => [name, value && keys.foundIn(value) ? WITHHELD : value]),
  );
  const filesOf = (dependency: string): string[] =>
    filesIn(workspace?.ancestors.find(({ id }) => id === dependency)?.changes ?? '');
  return { step, inputs, dependencies, failures, item, replies, filesOf, catalog, env };
}

export function compose(input: PromptInput): Composed {
  try {
    return composePrompt(input);
  } catch (error) {
    throw error instanceof GatedSkillError ? StepFailure.lasting('SkillGated', error.message) : error;
  }
}

/** The stored conversation. A retry with no turn to keep starts from its own prompt, which has the error playbook. */
export function openConversation(setting: Setting, { prompt, warnings }: Composed): Thread {
  const { attempt } = setting;
  const thread = new Thread(attempt);
  if (thread.hasBegun) {
    thread.prompt = asSent(thread.prompt, setting);
    const isRetry = attempt.assignment.failures.length > 0;
    if (thread.history.length > 0 || !isRetry || isSame(thread.prompt, prompt)) return thread;
  }
  for (const warning of warnings) attempt.warn(warning);
  thread.commitInPassing({ prompt, marks: heardMarks(prompt) });
  return thread;
}

/** A skill may give the model a secret that it declares. The stored prompt has lost it, so it is composed again. */
function asSent(stored: Prompt, setting: Setting): Prompt {
  if (!(stored.system + stored.user).includes(MASKED)) return stored;
  const now = promptInputOf(setting);
  const input = { ...now, replies: now.replies?.slice(0, stored.replies ?? 0), contextWindow: stored.window };
  for (let failed = 0; failed <= input.failures.length; failed++) {
    const { prompt } = compose({ ...input, failures: input.failures.slice(0, failed) });
    if (isSame(maskPrompt(prompt, setting.mask), stored)) return prompt;
  }
  return stored;
}

function isSame(a: Prompt, b: Prompt): boolean {
  return a.system === b.system && a.user === b.user;
}
