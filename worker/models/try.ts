import type { Attempt } from '../attempt.ts';
import type { Listener, Streamed } from './api.ts';
import type { Patience } from './patience.ts';
import { RequestError } from './server-error.ts';

/** Makes one request. It hangs up when the attempt ends, on a nudge, and when patience is spent. */
export async function tryOnce(
  request: (listener: Listener) => Promise<Streamed>,
  activity: string,
  attempt: Attempt,
  patience: Patience,
): Promise<Streamed> {
  const line = new AbortController();
  const hangUp = (): void => line.abort();
  attempt.signal.addEventListener('abort', hangUp);
  const ignoreNudges = attempt.onNudge(hangUp);
  const silence = patience.watch(hangUp);
  const onContent = (): void => {
    silence.renew();
    attempt.progress(activity);
  };
  attempt.waiting(activity);
  try {
    return await request({ signal: line.signal, onContent });
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (line.signal.aborted) throw new RequestError({ kind: 'silent' });
    hangUp();
    throw error;
  } finally {
    silence.stop();
    ignoreNudges();
    attempt.signal.removeEventListener('abort', hangUp);
  }
}
