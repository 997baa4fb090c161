import { expect, it } from 'vitest';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { StepFailure, type Attempt } from '../attempt/attempt.ts';
import { AttemptRunner, deferringToKubelet } from './attempt-runner.ts';

const MINUTE = 60_000;

/** Starts an attempt that never ends, with a five-minute stall timeout and a controller that acknowledges nothing. */
function startAttempt(assignment: Partial<Assignment> = {}, suspended = false) {
  const clock = new VirtualClock();
  const options = { assignment: fakeAttempt(assignment).assignment, env: {}, clock };
  const activities: string[] = [];
  const runner = new AttemptRunner({
    ...options,
    isSuspended: () => suspended,
    progress: (text) => activities.push(text),
  });
  const reports: Report[] = [];
  runner.outbox.useStream((report) => reports.push(report));
  let attempt!: Attempt;
  void runner.run((given) => new Promise(() => (attempt = given)));
  const sent = () => reports.map(({ body }) => (body?.$case === 'note' ? body.value.update?.$case : body?.$case));
  return { clock, runner, attempt, reports, sent, activities };
}

it('nudges a stalled step, and fails it after a second stall timeout', async () => {
  const { clock, attempt, reports, sent } = startAttempt();
  let nudges = 0;
  attempt.onStall(() => nudges++);
  attempt.setActivity('model m');
  await clock.advance(5 * MINUTE - 1);
  expect([sent(), nudges]).toEqual([['activity'], 0]);
  await clock.advance(5 * MINUTE);
  expect([sent(), nudges, attempt.signal.aborted]).toEqual([['activity', 'stalled'], 1, false]);
  await clock.advance(1);
  const message = expect.stringContaining('no progress for 10m (model m), though it was nudged');
  expect(reports.at(-1)?.body?.value).toEqual({ reason: 'Stalled', message, retryable: true });
  expect(attempt.signal.aborted).toBe(true);
});

it('is healthy again on the first progress, even when restarted after a stall', () => {
  const { attempt, sent } = startAttempt({ failures: [{ reason: 'Stalled', message: '', retryable: true }] });
  attempt.setActivity('model m');
  expect(sent()).toEqual([]);
  attempt.progress('model m');
  attempt.progress('model m');
  expect(sent()).toEqual(['healthy']);
});

it('does not count a wait for the controller as a stall', async () => {
  const { clock, runner, attempt, sent } = startAttempt();
  await clock.advance(4 * MINUTE);
  void attempt.checkpoint({ messages: [] });
  await clock.advance(60 * MINUTE);
  runner.outbox.acknowledge(1);
  await clock.advance(MINUTE - 1);
  expect(sent()).toEqual(['checkpoint']);
  await clock.advance(5000);
  expect(sent()).toEqual(['checkpoint', 'stalled']);
});

it('requests a permit only under a budget or a rate limit, and sends nothing until it is granted', async () => {
  const free = startAttempt();
  await free.attempt.requestPermit({ tokens: 1 });
  expect(free.sent()).toEqual([]);

  const { runner, attempt, sent } = startAttempt({ budgeted: true });
  const permit = attempt.requestPermit({ tokens: 1 });
  attempt.setHealth({ health: 'Concern', reason: 'Stub', message: '' });
  expect(sent()).toEqual(['reservation']);
  runner.outbox.acknowledge(1);
  (await permit).refund();
  expect(sent()).toEqual(['reservation', 'concern', 'unspent']);
});

it('briefly delays a prompt so that it is sent with the next report', async () => {
  const prompt = { prompt: { system: '', user: 'Hello.', loaded: [] }, messages: [] };
  const [quick, slow] = [startAttempt(), startAttempt()];
  for (const { attempt } of [quick, slow]) void attempt.checkpoint(prompt);
  expect(quick.sent()).toEqual([]);
  void quick.attempt.checkpoint({ messages: [] });
  await slow.clock.advance(100);
  expect([quick.sent(), slow.sent()]).toEqual([['checkpoint', 'checkpoint'], ['checkpoint']]);
});

it('reports an activity after a short delay, and none after the attempt ends', async () => {
  const { clock, runner, attempt, activities } = startAttempt();
  attempt.setActivity('tool read');
  await clock.advance(99);
  attempt.setActivity('model m');
  await clock.advance(100);
  attempt.setActivity('tool edit');
  runner.stop();
  await clock.advance(100);
  expect(activities).toEqual(['model m']);
});

it('pauses before a model request while the run is suspended', async () => {
  await expect(startAttempt({}, true).attempt.requestPermit({ tokens: 1 })).rejects.toMatchObject({
    reason: 'Suspended',
  });
});

it.each([
  ['ToolRunnerLost', 10_000],
  ['ScriptFailed', 0],
])('in a pod, reports %s after %i ms', async (reason, ms) => {
  const clock = new VirtualClock();
  const failure = StepFailure.retryable(reason, 'It broke.');
  const execute = deferringToKubelet(() => Promise.reject(failure), clock);
  const reported = execute(fakeAttempt()).catch((error: unknown) => ({ error, at: clock.now() }));
  await clock.advance(60_000);
  expect(await reported).toEqual({ error: failure, at: ms });
});
