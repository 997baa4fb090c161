import { expect, it } from 'vitest';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { StepFailure } from '../attempt/attempt.ts';
import { deferringToKubelet } from './attempt-runner.ts';

it.each([
  ['ToolRunnerLost', 10_000],
  ['ScriptFailed', 0],
])('reports %s after %i ms', async (reason, ms) => {
  const clock = new VirtualClock();
  const failure = StepFailure.retryable(reason, 'It broke.');
  const perform = deferringToKubelet(() => Promise.reject(failure), clock);
  const reported = perform(fakeAttempt()).catch((error: unknown) => ({ error, at: clock.now() }));
  await clock.advance(60_000);
  expect(await reported).toEqual({ error: failure, at: ms });
});
