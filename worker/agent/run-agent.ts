import type { Catalog, Skill } from '../../core/catalog/catalog.ts';
import { skillUse } from '../../core/catalog/fingerprint.ts';
import type { Composed } from '../../core/prompt/compose.ts';
import { followUp } from '../../core/prompt/follow-up.ts';
import { taskOf, type PromptInput } from '../../core/prompt/input.ts';
import type { Message, Prompt } from '../../core/run/transcript.ts';
import { checkpointInPassing, StepFailure, type Attempt, type Result } from '../attempt.ts';
import { openJudge, OUTPUT_INVALID, type Objection } from '../checks/judge.ts';
import { textOf, type Model } from '../models/model.ts';
import type { Setting } from '../setting.ts';
import { lackingTools } from '../tools/allowed-tools.ts';
import type { Equipment } from '../tools/equip.ts';
import { readSkillTool } from '../tools/read-skill.ts';
import { runCalls } from './calls.ts';
import { finalReply, succeededCalls, type Conversation } from './conversation.ts';
import { converse, finishCutTurn, type Loop } from './loop.ts';
import { compose, openConversation, promptInputOf } from './prompt.ts';
import { retryGuidance } from './retry-guidance.ts';

/** An answer of the wrong shape is cheap to mend, so it goes back this often before it costs a retry. */
const REPAIRS = 2;

interface Started {
  loop: Loop;
  conversation: Conversation;
  /** The skills that were injected or read. It grows as the model reads. */
  used: ReadonlySet<Skill>;
}

/** Does a step's work for a model, from its start or from where earlier attempts got to. */
export async function runAgent(setting: Setting, model: Model): Promise<Result> {
  const { attempt } = setting;
  const input = promptInputOf(setting);
  const composed = compose(input);
  const judge = await openJudge(setting);
  const equipment = await equipmentFor(setting, input);
  try {
    const { loop, used, ...started } = await start(setting, composed, model, equipment);
    let conversation = afterFailure(attempt, input, [...used], started.conversation);
    for (let repairs = 0; ; repairs++) {
      conversation = await converse(attempt, conversation, loop);
      const verdict = await judge(textOf(finalReply(conversation.messages) ?? []), equipment?.workplace);
      if ('output' in verdict)
        return { ...verdict, skills: skillUse([...used], attempt.assignment.step.spec.mcpProviders) };
      const message = sentBack(attempt, verdict, { input, skills: [...used], conversation });
      await attempt.checkpoint({ messages: [message] });
      if (verdict.failure.reason !== OUTPUT_INVALID || repairs === REPAIRS) throw new StepFailure(verdict.failure);
      conversation = { ...conversation, messages: [...conversation.messages, message] };
    }
  } finally {
    await equipment?.close();
  }
}

async function equipmentFor(setting: Setting, input: PromptInput): Promise<Equipment | undefined> {
  const { work, agent } = taskOf(input);
  const { tools, mcpProviders } = input.step.spec;
  if (tools.length === 0 && mcpProviders.length === 0 && work.verify === undefined) return undefined;
  return (await import('../tools/equip.ts')).equip(setting, agent.contextWindow);
}

async function start(setting: Setting, composed: Composed, model: Model, equipment?: Equipment): Promise<Started> {
  const { attempt, catalog } = setting;
  const input = promptInputOf(setting);
  const { work, agent } = taskOf(input);
  const stored = openConversation(setting, composed);

  const used = new Set<Skill>();
  const use = (skill: Skill): void => {
    used.add(skill);
    for (const warning of lackingTools(input.step.spec.id, [skill], equipment?.names ?? new Set()))
      attempt.warn(warning);
  };
  injectedIn(stored.prompt, catalog).forEach(use);
  const readSkill = readSkillTool(catalog, composed.readable, input.env, use, agent.contextWindow);
  // Reading changes nothing, so doing the earlier reads again is the sure way to learn which skills they opened.
  const reads = succeededCalls(stored.messages).filter(({ name }) => name === readSkill.name);
  await runCalls(reads, [readSkill], attempt);

  const loop: Loop = {
    model,
    tools: () => [...(composed.readable.length > 0 ? [readSkill] : []), ...(equipment?.tools() ?? [])],
    maxTurns: work.maxTurns,
    outputSchema: work.outputSchema,
    workspace: equipment?.workplace?.workspace,
    followUp: (conversation) => followUp(input, conversation),
  };
  return { loop, used, conversation: await finishCutTurn(attempt, stored, loop) };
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

/** What the check said and the error playbook, as one message: some chat templates refuse two in a row. */
function sentBack(
  attempt: Attempt,
  { failure, feedback }: Objection,
  { input, skills, conversation }: { input: PromptInput; skills: Skill[]; conversation: Conversation },
): Message {
  const guidance = retryGuidance({ ...input, failures: [...input.failures, failure] }, skills, conversation);
  for (const warning of guidance?.warnings ?? []) attempt.warn(warning);
  return { role: 'user', text: [feedback, guidance?.text].filter(Boolean).join('\n\n---\n') };
}
