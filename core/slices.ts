import pLimit from 'p-limit';
import { systemClock } from './clock.ts';

/** Long synchronous work, written as a generator that yields wherever it may be paused. */
export type SlicedWork<T> = Generator<void, T, void>;

const SLICE_MS = 20;

/** On one thread, interleaving long jobs would finish none sooner and would keep all of them in memory. */
const oneAtATime = pLimit(1);

export function runToCompletion<T>(work: SlicedWork<T>): T {
  for (;;) {
    const next = work.next();
    if (next.done) return next.value;
  }
}

/** Yields to the event loop every 20 ms. Work that finishes in its first slice never waits behind other work. */
export async function runInSlices<T>(work: SlicedWork<T>, clock = systemClock): Promise<T> {
  const slice = (): IteratorResult<void, T> => {
    const end = clock.now() + SLICE_MS;
    let next = work.next();
    while (!next.done && clock.now() < end) next = work.next();
    return next;
  };
  const first = slice();
  if (first.done) return first.value;
  return oneAtATime(async () => {
    for (;;) {
      await clock.yield();
      const next = slice();
      if (next.done) return next.value;
    }
  });
}
