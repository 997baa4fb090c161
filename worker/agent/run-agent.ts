import type { Catalog, Skill } from '../../core/catalog/catalog.ts';
import { skillUse } from '../../core/catalog/fingerprint.ts';
import { composePrompt, GatedSkillError, type Composed } from '../../core/prompt/compose.ts';
import { followUp } from '../../core/prompt/follow-up.ts';
import { taskOf, type PromptInput } from '../../core/prompt/input.ts';
import type { Message, Prompt } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt, type Result } from '../attempt.ts';
import type { Model } from '../models/model.ts';
import { readSkillTool } from '../tools/read-skill.ts';
import { runCalls } from './calls.ts';
import { conversationIn, finalReply, succeededCalls, type Conversation } from './conversation.ts';
import { checkpointInPassing, converse } from './loop.ts';
import { retryGuidance } from './retry-guidance.ts';

/** Does a step's work for a model, from its start or from where earlier attempts got to. */
export async function runAgent(attempt: Attempt, catalog: Catalog, model: Model): Promise<Result> {
  const { step, inputs, dependencies, failures } = attempt.assignment;
  const input: PromptInput = { step, inputs, dependencies, failures, catalog, env: attempt.env };
  const { work, agent } = taskOf(input);
  const { prompt, readable, warnings } = compose(input);
  const start = openConversation(attempt, prompt, warnings);

  const used = new Set(injectedIn(start.prompt, catalog));
  const readSkill = readSkillTool(catalog, readable, attempt.env, (skill) => used.add(skill), agent.contextWindow);
  // Reading changes nothing, so doing the earlier reads again is the sure way to learn which skills they opened.
  const reads = succeededCalls(start.messages).filter(({ name }) => name === readSkill.name);
  await runCalls(reads, [readSkill], attempt);

  const output = await converse(attempt, afterFailure(attempt, input, [...used], start), {
    model,
    tools: readable.length > 0 ? [readSkill] : [],
    maxTurns: work.maxTurns,
    followUp: (conversation) => followUp(input, conversation),
  });
  return { output, skills: skillUse([...used]) };
}

function compose(input: PromptInput): Composed {
  try {
    return composePrompt(input);
  } catch (error) {
    throw error instanceof GatedSkillError ? StepFailure.lasting('SkillGated', error.message) : error;
  }
}

/** The stored conversation. A retry with no turn to keep starts from its own prompt, which has the error playbook. */
function openConversation(attempt: Attempt, prompt: Prompt, warnings: readonly string[]): Conversation {
  const stored = conversationIn(attempt.assignment.checkpoints);
  const isRetry = attempt.assignment.failures.length > 0;
  const isSame = stored?.prompt.system === prompt.system && stored.prompt.user === prompt.user;
  if (stored && (stored.messages.length > 0 || !isRetry || isSame)) return stored;
  for (const warning of warnings) attempt.warn(warning);
  checkpointInPassing(attempt, { prompt, messages: [] });
  return { prompt, messages: [] };
}

function injectedIn({ loaded }: Prompt, catalog: Catalog): Skill[] {
  return loaded.flatMap(({ skill, state }) =>
    state === 'whole' || state === 'cut' ? (catalog.skills.get(skill) ?? []) : [],
  );
}

function afterFailure(attempt: Attempt, input: PromptInput, skills: Skill[], start: Conversation): Conversation {
  const guidance = finalReply(start.messages) ? undefined : retryGuidance(input, skills, start);
  if (!guidance) return start;
  for (const warning of guidance.warnings) attempt.warn(warning);
  const message: Message = { role: 'user', text: guidance.text };
  checkpointInPassing(attempt, { messages: [message] });
  return { prompt: start.prompt, messages: [...start.messages, message] };
}
