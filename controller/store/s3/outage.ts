import type { Clock } from '../../../core/clock.ts';
import type { Blobs } from '../store.ts';
import { BucketError } from './bucket.ts';

/** A fault that passes sooner than this is not worth a record in the log. */
const PATIENCE_MS = 2000;

/**
 * The same blobs, for a caller that repeats each call until it succeeds.
 * `changed` is told of S3's fault once a blob has been stuck for a while, and of nothing when none is any more.
 */
export function watchingForOutage(blobs: Blobs, clock: Clock, changed: (fault?: BucketError) => void): Blobs {
  const failingSince = new Map<string, number>();
  async function watched<T>(name: string, call: () => Promise<T>): Promise<T> {
    const since = failingSince.get(name) ?? clock.now();
    let fault: BucketError | undefined;
    try {
      return await call();
    } catch (error) {
      if (error instanceof BucketError) fault = error;
      throw error;
    } finally {
      if (fault) failingSince.set(name, since);
      else if (failingSince.delete(name) && failingSince.size === 0) changed();
      if (fault && clock.now() - since >= PATIENCE_MS) changed(fault);
    }
  }
  return {
    put: (name, ...request) => watched(name, () => blobs.put(name, ...request)),
    get: (name, ...request) => watched(name, () => blobs.get(name, ...request)),
  };
}
