import { ExpressionTimeout } from '../../core/expression/evaluate.ts';
import { runEvaluation } from '../../core/expression/evaluation.ts';
import type { Evaluated, Evaluation } from '../../core/expression/evaluation.ts';
import { KiB } from '../../core/limits.ts';
import type { InTurn } from '../driver/pace.ts';

/** Evaluates in another process. */
export type Offload = (evaluation: Evaluation) => Promise<Evaluated>;

const SMALL_SOURCE_CHARS = 500;
const SMALL_DATA_CHARS = 32 * KiB;
const INLINE_MS = 25;

/**
 * Evaluates a step's expression, and throws an `InputError` where that fails. The next step waits for it, so a small
 * one is first tried in this process, where it queues behind no other run's task. Without `offload`, as on a laptop,
 * all are evaluated here.
 */
export async function evaluateExpression(
  evaluation: Evaluation,
  { inTurn, offload }: { inTurn: InTurn; offload?: Offload },
): Promise<Evaluated> {
  if (!offload) return inTurn(() => runEvaluation(evaluation));
  if (!isSmall(evaluation)) return offload(evaluation);
  try {
    return await inTurn(() => runEvaluation(evaluation, INLINE_MS));
  } catch (error) {
    if (error instanceof ExpressionTimeout) return offload(evaluation);
    throw error;
  }
}

/** Parsing the source and the outputs is not under the time limit. */
function isSmall({ source, inputs, outputs }: Evaluation): boolean {
  const texts = [...Object.values(inputs), ...outputs.map(({ text = '' }) => text)];
  const chars = texts.reduce((sum, text) => sum + text.length, 0);
  return source.length <= SMALL_SOURCE_CHARS && chars <= SMALL_DATA_CHARS;
}
