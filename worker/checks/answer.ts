import type { Reason } from '../../core/api/reasons.ts';
import { getKindInfo, getOutputChecks, isAgentTask } from '../../core/api/step-kinds.ts';
import { resolveAgentTask } from '../../core/prompt/input.ts';
import { asksToImplement, buildSituation } from '../../core/prompt/rules.ts';
import type { AttemptFailure } from '../../core/run/assignment.ts';
import type { Cause } from '../../core/run/report.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { buildPromptInput, composeStepPrompt } from '../agent/prompt.ts';
import type { Conversation } from '../agent/thread.ts';
import { StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import type { StepEnvironment } from '../tools/step-environment.ts';
import { findStubs, type QuotableSources, type StubMarker } from './stubs.ts';

const STUB_LINE_CHARS = 160;

/** Rejected changes go back to the agent, or a retry would accept its answer with only the checkpointed files. */
const FIX_INSTRUCTIONS: Partial<Record<Reason, string>> = {
  OutOfScope: 'Undo those changes, and then answer again.',
  ChangesTooLarge: 'Your latest changes may not have been kept. Look, make them within the limit, and answer again.',
};

/** Files that contain a secret or a mask are never checkpointed, so only the current attempt can fix them. */
const UNDOABLE = new Set<Reason>(['ChangesHoldSecret', 'ChangesHoldMask']);

/** A rejected answer: the failure of the attempt, and the feedback for its agent. */
export interface CheckFailure {
  failure: AttemptFailure;
  feedback: string;
  /** The agent should get the feedback in this attempt, while its files still exist. */
  canUndo?: true;
}

/** `conversation` is used to tell stub markers that the answer quotes from those that it introduces. */
type AnswerChecker = (
  answer: string,
  environment?: StepEnvironment,
  conversation?: Conversation,
) => Promise<StepResult | CheckFailure>;

/**
 * Creates the function that checks an answer against the step's `outputSchema`, `scope` and `verify`, in that order. An
 * agent's answer is then checked for stubs and by its `reviewer`.
 *
 * Changes are captured before `verify` runs, so they exclude files that the script leaves behind. An invalid schema
 * fails here, before any model call is paid for.
 */
export async function createAnswerChecker(context: StepContext): Promise<AnswerChecker> {
  const { attempt, catalog } = context;
  const { step } = attempt.assignment;
  const { outputSchema, verify: script } = getOutputChecks(step);
  const schema = outputSchema && (await import('./output-schema.ts')).compileOutputSchema(outputSchema);
  const contextWindow = catalog.agents.get(step.spec.agent ?? '')?.contextWindow;

  return async (answer, environment, conversation) => {
    const checked = getKindInfo(step).runsScript ? schema?.checkOutput(answer) : schema?.checkReply(answer);
    if (checked && 'faults' in checked) return toSchemaFailure(checked.faults, outputSchema);
    const output = checked?.json ?? answer;
    let changes: string | undefined;
    try {
      changes = await environment?.workspace?.finish();
    } catch (error) {
      if (error instanceof StepFailure && UNDOABLE.has(error.failure.reason)) {
        const feedback = `${error.message}\nFix those files, and then answer again.`;
        return { failure: error.failure, feedback, canUndo: true };
      }
      const instruction = error instanceof StepFailure && FIX_INSTRUCTIONS[error.failure.reason];
      if (!instruction) throw error;
      return { failure: error.failure, feedback: `${error.message}\n${instruction}` };
    }
    const snapshot = await environment?.workspace?.snapshot();
    const result = { output, ...(changes !== undefined && { changes }), ...(snapshot && { snapshot }) };
    if (script !== undefined && environment) {
      const { runVerifyScript } = await import('./verify.ts');
      const failed = await runVerifyScript(attempt, environment, { script, output, contextWindow });
      if (failed) return failed;
    }
    return isAgentTask(step) ? checkForStubs(context, result, environment, conversation) : result;
  };
}

function toSchemaFailure(faults: string, schema: unknown): CheckFailure {
  return {
    failure: { reason: 'OutputInvalid', message: `The output does not fit outputSchema:\n${faults}`, retryable: true },
    feedback:
      `Your answer does not fit the output schema:\n${faults}\n\n` +
      `Answer again, with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`,
  };
}

/** Warns of the concern and attaches it to the result. A result keeps only its first concern. */
export function addConcern(attempt: Attempt, result: StepResult, concern: Cause | undefined): StepResult {
  if (!concern) return result;
  attempt.warn(`Its result is a Concern. ${concern.message}`);
  return { ...result, concern: result.concern ?? concern };
}

/** A result with stub markers goes to the step's reviewer, or succeeds with a Concern if the step has none. */
async function checkForStubs(
  context: StepContext,
  result: StepResult,
  environment?: StepEnvironment,
  conversation?: Conversation,
): Promise<StepResult | CheckFailure> {
  const { attempt, mask } = context;
  const { reviewer } = attempt.assignment.step.spec;
  const found = findStubs(result, () => getQuotable(context, result.output, conversation));
  const stubs = found.map(({ where, line }) => ({ where, line: mask.text(line) }));
  if (stubs.length === 0) return result;
  const withConcern = (concern: Cause): StepResult => addConcern(attempt, result, concern);
  const concern: Cause = {
    reason: 'StubMarkers',
    message: `It has ${formatCount(stubs.length, 'stub marker')}: ${formatStubs(stubs, 3).join('; ')}.`,
  };
  if (reviewer === undefined) return withConcern(concern);

  const findings = `- ${formatStubs(stubs, 20).join('\n- ')}`;
  const { reviewResult } = await import('./review.ts');
  const { verdict, reason } = await reviewResult(context, { reviewer, result, findings, concern, environment });
  const who = `The reviewer "${reviewer}"`;
  const why = truncate(mask.text(reason), 1000);
  switch (verdict) {
    case 'accept':
      return result;
    case 'doubt':
      return withConcern({ reason: 'ReviewerDoubt', message: `${who} accepted it with doubt: ${why}` });
    case 'none':
      return withConcern({ ...concern, message: `${concern.message} ${who} gave no verdict. ${why}` });
    case 'reject':
      return {
        failure: { reason: 'ReviewRejected', message: `${who} sent the result back: ${why}`, retryable: true },
        feedback: `A reviewer sent your result back:\n${reason}\n\nThese look unfinished:\n${findings}\n\nFinish the work, and then answer again.`,
      };
  }
}

function formatStubs(stubs: readonly StubMarker[], max: number): string[] {
  const quote = (line: string): string => JSON.stringify(truncate(line, STUB_LINE_CHARS));
  const shown = stubs.slice(0, max).map(({ where, line }) => `${quote(line)} in ${where}`);
  return stubs.length > max ? [...shown, `and ${stubs.length - max} more`] : shown;
}

/**
 * Returns the texts that the answer may quote without their markers counting: the prompt, dependency outputs and tool
 * results. A subagent's report is the step's own work, so it is excluded. Nothing is quotable if the answer is itself
 * the requested implementation, because it could be the given skeleton, unchanged.
 */
function getQuotable(context: StepContext, output: string, conversation?: Conversation): QuotableSources {
  const input = buildPromptInput(context);
  const task = resolveAgentTask(input);
  const { reviews } = buildSituation(input, task);
  const isImplementation = input.step.spec.tools.length === 0 && task.agent.type !== 'command' && !reviews;
  if (isImplementation && asksToImplement(task) && !output.includes(task.description)) return { shown: [] };
  const { system, user } = conversation?.prompt ?? composeStepPrompt(input).prompt;
  const results = (conversation?.history ?? []).flatMap((message) => (message.role === 'tool' ? message.results : []));
  const read = results.filter(({ name }) => name !== 'delegate').map(({ text }) => text);
  // Yield the outputs one at a time: together they may not fit in the heap.
  function* shown(): Generator<string> {
    yield* [system, user, ...read];
    for (const dependency of input.dependencies) yield dependency.output;
  }
  return { shown: shown(), reviews };
}
