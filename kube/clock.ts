/** The time source of informers, work queues and leader election. It is injected so that tests can control it. */
export interface KubeClock {
  now(): number;
  /** Starts a timer, and returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
}

/** Resolves after `ms`, or as soon as the signal aborts. */
export function sleepUnlessAborted(clock: KubeClock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve();
    const cancel = clock.after(ms, wake);
    signal.addEventListener('abort', wake);

    function wake(): void {
      cancel();
      signal.removeEventListener('abort', wake);
      resolve();
    }
  });
}

/** Exponential backoff: `baseMs` after the first failure, doubled for each further one, up to `maxMs`. */
export const getBackoffMs = (failures: number, baseMs: number, maxMs: number): number =>
  Math.min(maxMs, baseMs * 2 ** Math.max(0, failures - 1));
