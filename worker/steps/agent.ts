import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import { composeFollowUp } from '../../core/prompt/follow-up.ts';
import { resolveAgentTask, type PromptInput } from '../../core/prompt/input.ts';
import { formatTaskSummary } from '../../core/prompt/sections.ts';
import type { TranscriptMessage } from '../../core/run/transcript.ts';
import { openBaseTools, type BaseTools } from '../agent/base-tools.ts';
import { createAskTool, deliverNewReplies, formatRepliesSincePrompt } from '../agent/human-input.ts';
import { createTurnBudget, type LoopConfig } from '../agent/loop-config.ts';
import { findAnswerConcern, finishInterruptedTurn, runAgentLoop } from '../agent/loop.ts';
import { buildPromptInput, buildRetryGuidance, composeStepPrompt, openMainThread } from '../agent/prompt.ts';
import type { StepTools } from '../agent/step-tools.ts';
import { findFinalReply, findSucceededCalls, type Thread } from '../agent/thread.ts';
import { reportLostChanges } from '../agent/turn.ts';
import { StepFailure, type StepResult } from '../attempt/attempt.ts';
import { addConcern, createAnswerChecker } from '../checks/answer.ts';
import type { StepContext } from '../context/step-context.ts';
import type { Model } from '../models/model.ts';
import { withUnreadSkills } from '../tools/skill-use.ts';
import type { Tool } from '../tools/tool.ts';

/** An answer that fails its schema is cheap to fix, so it is sent back this many times before it costs a retry. */
const MAX_REPAIRS = 2;

/** Runs an agent step with a model, from the start or from the checkpoints of earlier attempts. */
export async function runAgentStep(context: StepContext, model: Model): Promise<StepResult> {
  const { attempt } = context;
  const input = buildPromptInput(context);
  const { spec } = input.step;
  const composed = composeStepPrompt(input);
  const checkAnswer = await createAnswerChecker(context);
  const stepTools = await openToolsIfNeeded(context, input);
  try {
    const thread = openMainThread(context, composed);
    const baseTools = await openBaseTools(thread, input, composed, stepTools);
    const loop = await buildLoop(context, thread, { input, model, baseTools, stepTools });

    // If an earlier attempt was interrupted or failed, tell the model what happened since its last turn.
    const lostFiles = checkForLostFiles(thread);
    await finishInterruptedTurn(thread, loop);
    reportLostChanges(thread);
    deliverNewReplies(attempt.assignment, thread);
    const guidance = findFinalReply(thread.messages) ? [] : buildFeedback(thread, input, baseTools, lostFiles);
    if (guidance.length > 0) thread.commitInBackground({ messages: guidance });

    // Run the loop until its answer passes the step's checks.
    for (let repairs = 0; ; repairs++) {
      const verdict = await checkAnswer(await runAgentLoop(thread, loop), stepTools?.environment, thread);
      if ('output' in verdict) {
        const use = buildSkillUse([...baseTools.usedSkills], spec.mcpProviders);
        const skills = withUnreadSkills(use, spec, thread.prompt.loaded, findSucceededCalls(thread.history));
        return { ...addConcern(attempt, verdict, findAnswerConcern(thread, loop)), skills };
      }
      const failed = { ...input, failures: [...input.failures, verdict.failure] };
      const isInvalid = verdict.failure.reason === 'OutputInvalid';
      const canRepair = (isInvalid || verdict.canUndo) && repairs < MAX_REPAIRS;
      if (canRepair && isInvalid) attempt.recordStats({ repairs: repairs + 1 });
      await thread.commit({ messages: buildFeedback(thread, failed, baseTools, verdict.feedback) });
      if (!canRepair) throw new StepFailure(verdict.failure);
    }
  } finally {
    await stepTools?.close();
  }
}

type LoopParts = { input: PromptInput; model: Model; baseTools: BaseTools; stepTools?: StepTools };

async function openToolsIfNeeded(context: StepContext, input: PromptInput): Promise<StepTools | undefined> {
  const { work, agent } = resolveAgentTask(input);
  const { tools, mcpProviders } = input.step.spec;
  if (tools.length === 0 && mcpProviders.length === 0 && work.verify === undefined) return undefined;
  return (await import('../agent/step-tools.ts')).openStepTools(context, agent.contextWindow);
}

async function buildLoop(context: StepContext, thread: Thread, parts: LoopParts): Promise<LoopConfig> {
  const { input, model, baseTools, stepTools } = parts;
  const { assignment } = context.attempt;
  const { work, agent } = resolveAgentTask(input);
  const turns = createTurnBudget(assignment, work.maxTurns);
  const shared = { tools: baseTools.tools, turns, workspace: stepTools?.environment?.workspace };
  const ownTools: Tool[] = [];
  if (input.step.spec.tools.includes('ask')) ownTools.push(createAskTool(context, thread));
  if (input.step.spec.tools.includes('delegate') && stepTools) {
    const { createDelegateTool } = await import('../agent/delegate.ts');
    ownTools.push(createDelegateTool(context, { ...shared, input, results: stepTools.results }));
  }
  return {
    ...shared,
    agent,
    model,
    tools: (window) => [...baseTools.tools(window), ...ownTools],
    outputSchema: work.outputSchema,
    describeTask: () => formatTaskSummary(input),
    followUp: (conversation) => composeFollowUp(withKnownWindow(input, thread), conversation),
    reminder: () => formatRepliesSincePrompt(assignment, thread),
    fitToWindow: baseTools.fitToWindow,
  };
}

/** Skill text that is loaded later must fit the window that an overflow revealed. */
function withKnownWindow(input: PromptInput, { gauge }: Thread): PromptInput {
  return gauge.window === undefined ? input : { ...input, contextWindow: Math.floor(gauge.window / gauge.scale) };
}

/** Only workspace files are checkpointed, so without a workspace a resumed agent's directory is empty. */
function checkForLostFiles({ attempt, history }: Thread): string | undefined {
  const mayHaveWritten = findSucceededCalls(history).some(({ name }) => name === 'edit' || name === 'shell');
  if (attempt.assignment.workspace || !mayHaveWritten) return undefined;
  attempt.warn(
    'The step resumed in an empty folder, because only a workspace keeps files between attempts. Add "workspace: {}" to the spec.',
  );
  return 'You were interrupted, and your working folder is empty again. Write anew any file that you still need.';
}

/** Returns a check's feedback, plus the error playbook if the conversation does not have it yet. */
function buildFeedback(thread: Thread, input: PromptInput, tools: BaseTools, feedback?: string): TranscriptMessage[] {
  const guidance = buildRetryGuidance(withKnownWindow(input, thread), [...tools.usedSkills], thread);
  for (const warning of guidance?.warnings ?? []) thread.attempt.warn(warning);
  const text = [feedback, guidance?.text].filter(Boolean).join('\n\n---\n');
  return text ? [{ role: 'user', text }] : [];
}
