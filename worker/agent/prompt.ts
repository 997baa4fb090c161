import type { Skill } from '../../core/catalog/catalog.ts';
import { listPatchFiles } from '../../core/git/patch-text.ts';
import { createSkillTokenBudget, readNumberSetting, SKILL_CHARS, SkillTextBuffer } from '../../core/prompt/budget.ts';
import { composePrompt, type ComposedPrompt } from '../../core/prompt/compose.ts';
import { resolveAgentTask, selectSkillAccess, type PromptInput, type PromptReport } from '../../core/prompt/input.ts';
import { formatPointerBlock, loadResources, resourceKey, selectResources } from '../../core/prompt/resources.ts';
import type { SkillResource } from '../../core/prompt/resources.ts';
import { buildSituation } from '../../core/prompt/rules.ts';
import { GatedSkillError, WITHHELD_KEY } from '../../core/prompt/skills.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { StepFailure } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { maskPrompt } from '../redact/attempt.ts';
import { MASKED } from '../redact/mask.ts';
import { getPromptReplyMarks } from './human-input.ts';
import { Thread, type Conversation } from './thread.ts';

/** An API key satisfies a skill's requirements, but never fills its text, which could pass it to a command. */
export function buildPromptInput({ attempt, catalog, keys }: StepContext): PromptInput {
  const { step, inputs, dependencies, failures, item, replies, workspace } = attempt.assignment;
  const env = Object.fromEntries(
    Object.entries(attempt.env).map(([name, value]) => [name, value && keys.findKeyIn(value) ? WITHHELD_KEY : value]),
  );
  const listChangedFiles = (dependency: string): string[] =>
    listPatchFiles(workspace?.ancestors.find(({ id }) => id === dependency)?.changes ?? '');
  return { step, inputs, dependencies, failures, item, replies, listChangedFiles, catalog, env };
}

export function composeStepPrompt(input: PromptInput): ComposedPrompt {
  try {
    return composePrompt(input);
  } catch (error) {
    throw error instanceof GatedSkillError ? StepFailure.permanent('SkillGated', error.message) : error;
  }
}

/** Opens the stored conversation, or starts one. A retry with no turns gets a new prompt, with the error playbook. */
export function openMainThread(context: StepContext, { prompt, warnings }: ComposedPrompt): Thread {
  const { attempt } = context;
  const thread = new Thread(attempt);
  if (thread.hasStarted) {
    thread.prompt = restoreMaskedPrompt(thread.prompt, context);
    const isRetry = attempt.assignment.failures.length > 0;
    if (thread.history.length > 0 || !isRetry || isSamePrompt(thread.prompt, prompt)) return thread;
  }
  for (const warning of warnings) attempt.warn(warning);
  thread.commitInBackground({ prompt, marks: getPromptReplyMarks(prompt) });
  return thread;
}

/** A skill may pass a declared secret to the model. The stored prompt has it masked, so compose the prompt again. */
function restoreMaskedPrompt(stored: Prompt, context: StepContext): Prompt {
  if (!(stored.system + stored.user).includes(MASKED)) return stored;
  const now = buildPromptInput(context);
  const input = { ...now, replies: now.replies?.slice(0, stored.replies ?? 0), contextWindow: stored.window };
  for (let failed = 0; failed <= input.failures.length; failed++) {
    const { prompt } = composeStepPrompt({ ...input, failures: input.failures.slice(0, failed) });
    if (isSamePrompt(maskPrompt(prompt, context.mask), stored)) return prompt;
  }
  return stored;
}

function isSamePrompt(a: Prompt, b: Prompt): boolean {
  return a.system === b.system && a.user === b.user;
}

/**
 * Builds a message with the resources that a retry's prompt would have loaded, such as the error playbook, for a
 * conversation that continues under its original prompt. Resources that the conversation already has are left out, so
 * later attempts repeat nothing.
 */
export function buildRetryGuidance(
  input: PromptInput,
  skills: readonly Skill[],
  conversation: Conversation,
): { text: string; warnings: string[] } | undefined {
  const failure = input.failures.at(-1);
  if (!failure) return undefined;
  const { prompt, messages } = conversation;
  const task = resolveAgentTask(input);
  const now = buildSituation(input, task);
  const selectFor = (situation: typeof now): SkillResource[] => selectResources(input.catalog, skills, situation);
  const original = new Set(selectFor({ ...now, failedAttempts: 0 }).map(resourceKey));
  const added = selectFor(now).filter((one) => !original.has(resourceKey(one)) && !isInConversation(one, conversation));

  const report: PromptReport = { loaded: [], warnings: [], access: selectSkillAccess(task.agent) };
  const budget = createSkillTokenBudget(task.agent, [prompt.system, prompt.user, JSON.stringify(messages)]);
  const buffer = new SkillTextBuffer(readNumberSetting(SKILL_CHARS, input.env, report.warnings), budget);
  const pointers = formatPointerBlock(report.access, loadResources(input.catalog, added, buffer, report));
  const blocks = [...buffer.blocks, pointers].filter(Boolean);
  if (blocks.length === 0) return undefined;
  const opening = `The last attempt failed (${failure.reason}). Go on with the task, using this guidance from your skills.`;
  return { text: [opening, ...blocks].join('\n\n'), warnings: report.warnings };
}

/** A later message names each file on the same line as its skill, in a heading or a pointer. */
function isInConversation({ skill, file }: SkillResource, { prompt, messages }: Conversation): boolean {
  if (prompt.loaded.some((loaded) => loaded.skill === skill.id && loaded.path === file.name)) return true;
  const lines = messages.flatMap((message) => (message.role === 'user' ? message.text.split('\n') : []));
  return lines.some((line) => line.includes(` ${skill.id}: `) && line.includes(file.name));
}
