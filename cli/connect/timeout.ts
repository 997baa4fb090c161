import { once, setMaxListeners } from 'node:events';
import { formatDuration, systemClock } from '../../core/clock.ts';

export class NoAnswerError extends Error {
  override readonly name = 'NoAnswerError';
}

/** Rejects with `NoAnswerError` after `ms`, even if `work` ignores its signal, which aborts when this settles. */
export async function withTimeout<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const limit = new AbortController();
  const cancel = systemClock.after(ms, () => limit.abort(new NoAnswerError(`no answer came in ${formatDuration(ms)}`)));
  const signal = AbortSignal.any([outer, limit.signal]);
  setMaxListeners(0, signal);
  try {
    return await Promise.race([once(signal, 'abort').then(() => Promise.reject(signal.reason)), work(signal)]);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    cancel();
    limit.abort();
  }
}
