import { OUT_OF_SCOPE } from '../../core/learning/events.ts';
import type { Failure } from '../../core/run/assignment.ts';
import type { Conversation } from '../agent/conversation.ts';
import { StepFailure, type Result } from '../attempt.ts';
import type { Setting } from '../setting.ts';
import type { Workplace } from '../tools/workplace.ts';
import { vet } from './concern.ts';

export const OUTPUT_INVALID = 'OutputInvalid';

/** Refused changes go back to the agent, or a retry would take its answer with only the files that were checkpointed. */
const MENDS = new Map([
  [OUT_OF_SCOPE, 'Undo those changes, and then answer again.'],
  [
    'ChangesTooLarge',
    'Your latest changes may not have been kept. Look, make them within the limit, and answer again.',
  ],
]);

/** The files with a secret or a mask are in no checkpoint, so only this attempt can still fix them. */
const UNDOABLE = new Set(['ChangesHoldSecret', 'ChangesHoldMask']);

/** Why an answer is no result: what the attempt fails with, and what its agent is told. */
export interface Objection {
  failure: Failure;
  feedback: string;
  /** The agent should get the feedback in this attempt, while it has its files. */
  canUndo?: true;
}

/** `said` is the agent's conversation. It tells a marker that the answer quotes from one that it leaves. */
export type Judge = (answer: string, workplace?: Workplace, said?: Conversation) => Promise<Result | Objection>;

/**
 * Holds an answer to the step's `outputSchema`, `scope` and `verify`, in that order, and then an agent's to the search for stubs and
 * to its `reviewer`. The changes are taken before
 * `verify` runs, so what a check leaves behind is never the step's. A bad schema fails here, before any work is paid for.
 */
export async function openJudge(setting: Setting): Promise<Judge> {
  const { attempt, catalog } = setting;
  const { spec, work } = attempt.assignment.step;
  const { outputSchema, verify: script } = work.kind === 'agent' || work.kind === 'script' ? work : {};
  const schema = outputSchema && (await import('./output-schema.ts')).compileOutputSchema(outputSchema);
  const contextWindow = catalog.agents.get(spec.agent ?? '')?.contextWindow;

  return async (answer, workplace, said) => {
    const judged = (work.kind === 'script' ? schema?.exactly(answer) : schema?.within(answer)) ?? { json: answer };
    if ('faults' in judged) return misfit(judged.faults, outputSchema);
    const output = judged.json;
    let changes: string | undefined;
    try {
      changes = await workplace?.workspace?.finish();
    } catch (error) {
      if (error instanceof StepFailure && UNDOABLE.has(error.failure.reason)) {
        return {
          failure: error.failure,
          feedback: `${error.message}\nFix those files, and then answer again.`,
          canUndo: true,
        };
      }
      const mend = error instanceof StepFailure && MENDS.get(error.failure.reason);
      if (!mend) throw error;
      return { failure: error.failure, feedback: `${error.message}\n${mend}` };
    }
    const snapshot = await workplace?.workspace?.snapshot();
    const result = { output, ...(changes !== undefined && { changes }), ...(snapshot && { snapshot }) };
    if (script !== undefined && workplace) {
      const objection = await (
        await import('./verify.ts')
      ).verify(attempt, workplace, { script, output, contextWindow });
      if (objection) return objection;
    }
    return work.kind === 'agent' ? vet(setting, result, workplace, said) : result;
  };
}

function misfit(faults: string, schema: unknown): Objection {
  return {
    failure: { reason: OUTPUT_INVALID, message: `The output does not fit outputSchema:\n${faults}`, retryable: true },
    feedback:
      `Your answer does not fit the output schema:\n${faults}\n\n` +
      `Answer again, with one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(schema)}`,
  };
}
