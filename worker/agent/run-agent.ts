import type { Skill } from '../../core/catalog/catalog.ts';
import { skillUse } from '../../core/catalog/fingerprint.ts';
import { briefOf } from '../../core/prompt/brief.ts';
import { followUp } from '../../core/prompt/follow-up.ts';
import { taskOf, type PromptInput } from '../../core/prompt/input.ts';
import type { Message } from '../../core/run/transcript.ts';
import { StepFailure, type Attempt, type Result } from '../attempt.ts';
import { withUnread } from '../checks/charter.ts';
import { addConcern } from '../checks/concern.ts';
import { openJudge, OUTPUT_INVALID } from '../checks/judge.ts';
import type { Model } from '../models/model.ts';
import type { Setting } from '../setting.ts';
import type { Equipment } from '../tools/equip.ts';
import type { Tool } from '../tools/tool.ts';
import { finalReply, succeededCalls } from './conversation.ts';
import { openKit, type Kit } from './kit.ts';
import { answerConcern, converse, finishCutTurn, type Loop } from './loop.ts';
import { laterNotes, passOnNotes } from './notes.ts';
import { compose, openConversation, promptInputOf } from './prompt.ts';
import { retryGuidance } from './retry-guidance.ts';
import type { Thread } from './thread.ts';
import { reportLostChanges } from './turn.ts';
import { turnsOfStep } from './turns.ts';

/** An answer of the wrong shape is cheap to mend, so it goes back this often before it costs a retry. */
const REPAIRS = 2;

/** Does a step's work for a model, from its start or from where earlier attempts got to. */
export async function runAgent(setting: Setting, model: Model): Promise<Result> {
  const { attempt } = setting;
  const input = promptInputOf(setting);
  const { spec } = input.step;
  const composed = compose(input);
  const judge = await openJudge(setting);
  const equipment = await equipmentFor(setting, input);
  try {
    const thread = openConversation(setting, composed);
    const kit = await openKit(setting, { input, composed, thread, equipment });
    const loop = await loopOf(setting, { input, model, thread, kit, equipment });
    const lostFiles = filesLost(attempt, thread);
    await finishCutTurn(attempt, thread, loop);
    reportLostChanges(attempt, thread);
    passOnNotes(attempt.assignment, thread);
    const guidance = finalReply(thread.messages) ? [] : afterFailure(attempt, input, kit.used, thread, lostFiles);
    if (guidance.length > 0) thread.commitInPassing({ messages: guidance });

    for (let repairs = 0; ; repairs++) {
      const verdict = await judge(await converse(attempt, thread, loop), equipment?.workplace, thread);
      if ('output' in verdict) {
        const use = skillUse([...kit.used], spec.mcpProviders);
        const skills = withUnread(use, spec, thread.prompt.loaded, succeededCalls(thread.history));
        return { ...addConcern(attempt, verdict, answerConcern(thread, loop)), skills };
      }
      const failed = { ...input, failures: [...input.failures, verdict.failure] };
      const isInvalid = verdict.failure.reason === OUTPUT_INVALID;
      const goesBack = (isInvalid || verdict.canUndo) && repairs < REPAIRS;
      if (goesBack && isInvalid) attempt.observe({ repairs: repairs + 1 });
      await thread.commit({ messages: afterFailure(attempt, failed, kit.used, thread, verdict.feedback) });
      if (!goesBack) throw new StepFailure(verdict.failure);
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

async function loopOf(
  setting: Setting,
  {
    input,
    model,
    thread,
    kit,
    equipment,
  }: { input: PromptInput; model: Model; thread: Thread; kit: Kit; equipment?: Equipment },
): Promise<Loop> {
  const { assignment } = setting.attempt;
  const { work, agent } = taskOf(input);
  const shared = {
    tools: kit.tools,
    turns: turnsOfStep(assignment, work.maxTurns),
    workspace: equipment?.workplace?.workspace,
  };
  const own: Tool[] = [];
  if (input.step.spec.tools.includes('ask')) own.push((await import('./ask.ts')).askTool(setting, thread));
  if (input.step.spec.tools.includes('delegate') && equipment) {
    own.push((await import('./delegate.ts')).delegateTool(setting, { ...shared, input, results: equipment.results }));
  }
  return {
    ...shared,
    agent,
    model,
    tools: (window) => [...kit.tools(window), ...own],
    outputSchema: work.outputSchema,
    brief: () => briefOf(input),
    followUp: (conversation) => followUp(asKnown(input, thread), conversation),
    reminder: () => laterNotes(assignment, thread),
    refit: kit.refit,
  };
}

/** Skill text that comes later must fit the window as an overflow has shown it. */
function asKnown(input: PromptInput, { gauge }: Thread): PromptInput {
  return gauge.window === undefined ? input : { ...input, contextWindow: Math.floor(gauge.window / gauge.scale) };
}

/** Only a workspace's files are checkpointed. Without one, an agent that goes on must learn that its folder is new. */
function filesLost(attempt: Attempt, { history }: Thread): string | undefined {
  const mayHaveWritten = succeededCalls(history).some(({ name }) => name === 'edit' || name === 'shell');
  if (attempt.assignment.workspace || !mayHaveWritten) return undefined;
  attempt.warn(
    'It went on in an empty folder, as only a workspace keeps files between attempts. Add "workspace: {}" to the spec.',
  );
  return 'You were interrupted, and your working folder is empty again. Write anew any file that you still need.';
}

/** What a check said, and the error playbook where the conversation lacks it. */
function afterFailure(
  attempt: Attempt,
  input: PromptInput,
  skills: ReadonlySet<Skill>,
  thread: Thread,
  feedback?: string,
): Message[] {
  const guidance = retryGuidance(asKnown(input, thread), [...skills], thread);
  for (const warning of guidance?.warnings ?? []) attempt.warn(warning);
  const text = [feedback, guidance?.text].filter(Boolean).join('\n\n---\n');
  return text ? [{ role: 'user', text }] : [];
}
