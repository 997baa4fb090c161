import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';
import {
  ExpressionTimeoutError,
  runEvaluation,
  type EvaluationRequest,
  type EvaluationResult,
} from '../../core/expression/evaluate.ts';
import { KiB } from '../../core/limits.ts';

/** Evaluates in another process. */
export type OffloadEvaluation = (evaluation: EvaluationRequest) => Promise<EvaluationResult>;

const SMALL_SOURCE_CHARS = 500;
const SMALL_DATA_CHARS = 32 * KiB;
const INLINE_MS = 25;

/**
 * Evaluates a step's expression, and throws an `InputError` where that fails. The next step waits for it, so a small
 * one is first tried in this process, where it queues behind no other run's task. Without `offload`, as on a laptop,
 * all are evaluated here.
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

/** Parsing the source and the outputs is not under the time limit. */
function isSmall({ source, inputs, outputs }: EvaluationRequest): boolean {
  const texts = [...Object.values(inputs), ...outputs.map(({ text = '' }) => text)];
  const chars = texts.reduce((sum, text) => sum + text.length, 0);
  return source.length <= SMALL_SOURCE_CHARS && chars <= SMALL_DATA_CHARS;
}

const SLICE_MS = 20;

export type TimeSlicer = <T>(work: () => T) => Promise<T>;

/**
 * Does pieces of synchronous work one after another, and gives up the thread once they have held it for a slice.
 * A thousand expressions in a row would otherwise keep the controller from its workers and from renewing its Lease.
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
