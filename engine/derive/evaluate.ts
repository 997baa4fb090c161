import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';
import {
  ExpressionTimeoutError,
  runEvaluation,
  type EvaluationRequest,
  type EvaluationResult,
} from '../../core/expression/evaluate.ts';
import { KiB } from '../../core/limits.ts';

/** Evaluates an expression in another process. */
export type OffloadEvaluation = (evaluation: EvaluationRequest) => Promise<EvaluationResult>;

const SMALL_SOURCE_CHARS = 500;
const SMALL_DATA_CHARS = 32 * KiB;
const INLINE_MS = 25;

/**
 * Evaluates a step's expression, and throws an `InputError` if that fails. The next step is waiting for it, so a small
 * expression is first tried in this process, where it does not queue behind other runs' tasks. Without `offload`, as on
 * a laptop, every expression is evaluated here.
 */
export async function evaluateExpression(
  evaluation: EvaluationRequest,
  { timeSliced, offload }: { timeSliced: TimeSlicer; offload?: OffloadEvaluation },
): Promise<EvaluationResult> {
  if (!offload) return timeSliced(() => runEvaluation(evaluation));
  if (!isSmall(evaluation)) return offload(evaluation);
  try {
    return await timeSliced(() => runEvaluation(evaluation, INLINE_MS));
  } catch (error) {
    if (error instanceof ExpressionTimeoutError) return offload(evaluation);
    throw error;
  }
}

/** The time limit does not cover parsing the source and the outputs, so their size is limited instead. */
function isSmall({ source, inputs, outputs }: EvaluationRequest): boolean {
  const texts = [...Object.values(inputs), ...outputs.map(({ text = '' }) => text)];
  const chars = texts.reduce((sum, text) => sum + text.length, 0);
  return source.length <= SMALL_SOURCE_CHARS && chars <= SMALL_DATA_CHARS;
}

const SLICE_MS = 20;

export type TimeSlicer = <T>(work: () => T) => Promise<T>;

/**
 * Runs synchronous jobs in sequence, and yields the event loop after each time slice. Otherwise a thousand expressions
 * in a row would stop the controller from serving workers and renewing its Lease.
 */
export function createTimeSlicer(clock: Clock, signal: AbortSignal): TimeSlicer {
  const oneAtATime = pLimit(1);
  let heldMs = 0;
  return (work) =>
    oneAtATime(async () => {
      if (heldMs >= SLICE_MS) {
        await clock.yield();
        heldMs = 0;
      }
      signal.throwIfAborted();
      const start = clock.now();
      try {
        return work();
      } finally {
        heldMs += clock.now() - start;
      }
    });
}
