import { sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { StepFailure } from '../attempt.ts';
import type { SessionOptions } from './session.ts';

/** Ample for the kubelet to report a container's end. */
const KUBELET_MS = 10_000;

/**
 * Only the kubelet knows why a tool container went: out of memory, say, or evicted, which spends no retry.
 * So a worker in a pod holds that one failure back, and is usually dismissed before it can report it.
 */
export function yieldingToKubelet(perform: SessionOptions['perform'], clock: Clock): SessionOptions['perform'] {
  return async (attempt) => {
    try {
      return await perform(attempt);
    } catch (error) {
      const isLost = error instanceof StepFailure && error.failure.reason === 'ToolRunnerLost';
      if (isLost) await sleep(clock, KUBELET_MS, attempt.signal);
      throw error;
    }
  };
}
