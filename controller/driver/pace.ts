import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';

const SLICE_MS = 20;

export type InTurn = <T>(work: () => T) => Promise<T>;

/**
 * Does pieces of synchronous work one after another, and gives up the thread once they have held it for a slice.
 * A thousand expressions in a row would otherwise keep the controller from its workers and from renewing its Lease.
 */
export function paced(clock: Clock, signal: AbortSignal): InTurn {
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
