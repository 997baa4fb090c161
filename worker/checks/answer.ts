import { resolveAgentTask } from '../../core/prompt/input.ts';
import { asksToImplement, buildSituation } from '../../core/prompt/rules.ts';
import type { AttemptFailure } from '../../core/run/assignment.ts';
import { OUT_OF_SCOPE } from '../../core/run/debt.ts';
import type { Cause } from '../../core/run/report.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { buildPromptInput, composeStepPrompt } from '../agent/prompt.ts';
import type { Conversation } from '../agent/thread.ts';
import { StepFailure, type Attempt, type StepResult } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import type { StepEnvironment } from '../tools/step-environment.ts';
import { findStubs, type QuotableSources, type StubMarker } from './stubs.ts';

export const OUTPUT_INVALID = 'OutputInvalid';

/** Refused changes go back to the agent, or a retry would take its answer with only the files that were checkpointed. */
const FIX_INSTRUCTIONS = new Map([
  [OUT_OF_SCOPE, 'Undo those changes, and then answer again.'],
  [
    'ChangesTooLarge',
    'Your latest changes may not have been kept. Look, make them within the limit, and answer again.',
  ],
]);

/** The files with a secret or a mask are in no checkpoint, so only this attempt can still fix them. */
const UNDOABLE = new Set(['ChangesHoldSecret', 'ChangesHoldMask']);

/** Why an answer is no result: what the attempt fails with, and what its agent is told. */
export interface CheckFailure {
  failure: AttemptFailure;
  feedback: string;
  /** The agent should get the feedback in this attempt, while it has its files. */
  canUndo?: true;
}

/** `said` is the agent's conversation. It tells a marker that the answer quotes from one that it leaves. */
export type AnswerChecker = (
  answer: string,
  environment?: StepEnvironment,
  conversation?: Conversation,
) => Promise<StepResult | CheckFailure>;

/**
 * Holds an answer to the step's `outputSchema`, `scope` and `verify`, in that order, and then an agent's to the search for stubs and
 * to its `reviewer`. The changes are taken before
 * `verify` runs, so what a check leaves behind is never the step's. A bad schema fails here, before any work is paid for.
 */
export async function createAnswerChecker(context: StepContext): Promise<AnswerChecker> {
  const { attempt, catalog } = context;
  const { spec, work } = attempt.assignment.step;
  const { outputSchema, verify: script } = work.kind === 'agent' || work.kind === 'script' ? work : {};
  const schema = outputSchema && (await import('./output-schema.ts')).compileOutputSchema(outputSchema);
  const contextWindow = catalog.agents.get(spec.agent ?? '')?.contextWindow;

  return async (answer, environment, conversation) => {
    const checked = (work.kind === 'script' ? schema?.checkOutput(answer) : schema?.checkReply(answer)) ?? {
      json: answer,
    };
    if ('faults' in checked) return toSchemaFailure(checked.faults, outputSchema);
    const output = checked.json;
    let changes: string | undefined;
    try {
      changes = await environment?.workspace?.finish();
    } catch (error) {
      if (error instanceof StepFailure && UNDOABLE.has(error.failure.reason)) {
        return {
          failure: error.failure,
          feedback: `${error.message}\nFix those files, and then answer again.`,
          canUndo: true,
        };
      }
      const instruction = error instanceof StepFailure && FIX_INSTRUCTIONS.get(error.failure.reason);
      if (!instruction) throw error;
      return { failure: error.failure, feedback: `${error.message}\n${instruction}` };
    }
    const snapshot = await environment?.workspace?.snapshot();
    const result = { output, ...(changes !== undefined && { changes }), ...(snapshot && { snapshot }) };
    if (script !== undefined && environment) {
      const checkFailure = await (
        await import('./verify.ts')
      ).runVerifyScript(attempt, environment, { script, output, contextWindow });
      if (checkFailure) return checkFailure;
    }
    return work.kind === 'agent' ? checkForStubs(context, result, environment, conversation) : result;
  };
}

function toSchemaFailure(faults: string, schema: unknown): CheckFailure {
  return {
    failure: { reason: OUTPUT_INVALID, message: `The output does not fit outputSchema:\n${faults}`, retryable: true },
    feedback:
      `Your answer does not fit the output schema:\n${faults}\n\n` +
      `Answer again, with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`,
  };
}

const LINE_CHARS = 160;

/** A result has one Concern, the first. Each is also a warning. */
export function addConcern(attempt: Attempt, result: StepResult, concern: Cause | undefined): StepResult {
  if (!concern) return result;
  attempt.warn(`Its result is a Concern. ${concern.message}`);
  return { ...result, concern: result.concern ?? concern };
}

/** Looks for stubs in an agent's result. One that has any goes to the step's reviewer, or succeeds as a Concern. */
async function checkForStubs(
  context: StepContext,
  result: StepResult,
  environment?: StepEnvironment,
  conversation?: Conversation,
): Promise<StepResult | CheckFailure> {
  const { attempt, mask } = context;
  const { reviewer } = attempt.assignment.step.spec;
  const stubs = findStubs(result, () => getQuotableSources(context, result, conversation)).map(({ where, line }) => ({
    where,
    line: mask.text(line),
  }));
  if (stubs.length === 0) return result;
  const withConcern = (concern: Cause): StepResult => addConcern(attempt, result, concern);
  const concern = {
    reason: 'StubMarkers',
    message: `It has ${formatCount(stubs.length, 'stub marker')}: ${formatStubs(stubs, 3).join('; ')}.`,
  };
  if (reviewer === undefined) return withConcern(concern);

  const findings = formatStubs(stubs, 20)
    .map((line) => `- ${line}`)
    .join('\n');
  const { reviewResult: review, REVIEW_REJECTED: REJECTED } = await import('./review.ts');
  const { verdict, reason } = await review(context, { reviewer, result, findings, concern, environment });
  const why = truncate(mask.text(reason), 1000);
  switch (verdict) {
    case 'accept':
      return result;
    case 'doubt':
      return withConcern({
        reason: 'ReviewerDoubt',
        message: `The reviewer "${reviewer}" accepted it with doubt: ${why}`,
      });
    case 'none':
      return withConcern({
        ...concern,
        message: `${concern.message} The reviewer "${reviewer}" gave no verdict. ${why}`,
      });
    case 'reject':
      return {
        failure: {
          reason: REJECTED,
          message: `The reviewer "${reviewer}" sent the result back: ${why}`,
          retryable: true,
        },
        feedback: `A reviewer sent your result back:\n${reason}\n\nThese look unfinished:\n${findings}\n\nFinish the work, and then answer again.`,
      };
  }
}

function formatStubs(stubs: readonly StubMarker[], max: number): string[] {
  const shown = stubs
    .slice(0, max)
    .map(({ where, line }) => `${JSON.stringify(truncate(line, LINE_CHARS))} in ${where}`);
  return stubs.length > max ? [...shown, `and ${stubs.length - max} more`] : shown;
}

/**
 * An answer may quote the prompt, the dependencies' outputs and the tools' results. A subagent's report is the step's own
 * work. So is all of an answer that is itself the implementation asked for, as it may be a skeleton handed back.
 */
function getQuotableSources(
  context: StepContext,
  { output }: StepResult,
  conversation?: Conversation,
): QuotableSources {
  const input = buildPromptInput(context);
  const task = resolveAgentTask(input);
  const { reviews } = buildSituation(input, task);
  const isImplementation = input.step.spec.tools.length === 0 && task.agent.type !== 'command' && !reviews;
  if (isImplementation && asksToImplement(task) && !output.includes(task.description)) return { shown: [] };
  const { system, user } = conversation?.prompt ?? composeStepPrompt(input).prompt;
  const results = (conversation?.history ?? []).flatMap((message) => (message.role === 'tool' ? message.results : []));
  const read = results.filter(({ name }) => name !== 'delegate').map(({ text }) => text);
  // Together the outputs may be more than the heap holds.
  function* shown(): Generator<string> {
    yield* [system, user, ...read];
    for (const dependency of input.dependencies) yield dependency.output;
  }
  return { shown: shown(), reviews };
}
