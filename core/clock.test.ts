import { expect, it } from 'vitest';
import { VirtualClock } from '../tests/support/clock.ts';
import { backoff, formatDuration, sleep } from './clock.ts';

it('doubles the backoff up to its cap, for any number of failures', () => {
  expect([0, 1, 2, 3, 4, 5000].map((failures) => backoff(failures, 100, 500))).toEqual([100, 100, 200, 400, 500, 500]);
});

it('formats a duration in its two largest units', () => {
  const written = [0, 850, 1000, 4200, 59_960, 200_000, 3_599_900, 3_900_000].map(formatDuration);
  expect(written).toEqual(['0ms', '850ms', '1s', '4.2s', '1m', '3m20s', '1h', '1h5m']);
});

it('ends a sleep on abort, and leaves no timer', async () => {
  const clock = new VirtualClock();
  const stopping = new AbortController();
  const sleeping = sleep(clock, 1000, stopping.signal);
  stopping.abort();
  await sleeping;
  expect(await clock.step()).toBe(false);
});
