import { expect, it } from 'vitest';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Report } from '../../proto/generated/skillwave/v1/worker.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import type { Attempt } from '../attempt/attempt.ts';
import { AttemptRunner } from './attempt-runner.ts';

const MINUTE = 60_000;

/** Starts an attempt that never ends, with a five-minute stall timeout and a controller that acknowledges nothing. */
function begin(assignment: Partial<Assignment> = {}, suspended = false) {
  const clock = new VirtualClock();
  const options = { assignment: fakeAttempt(assignment).assignment, env: {}, clock };
  const activities: string[] = [];
  const task = new AttemptRunner({
    ...options,
    isSuspended: () => suspended,
    progress: (text) => activities.push(text),
  });
  const reports: Report[] = [];
  task.outbox.useStream((report) => reports.push(report));
  let attempt!: Attempt;
  void task.run((given) => new Promise(() => (attempt = given)));
  const told = () => reports.map(({ body }) => (body?.$case === 'note' ? body.value.news?.$case : body?.$case));
  return { clock, task, attempt, reports, told, activities };
}

it('nudges a stalled step, and fails it after a second stall timeout', async () => {
  const { clock, attempt, reports, told } = begin();
  let nudges = 0;
  attempt.onStall(() => nudges++);
  attempt.setActivity('model m');
  await clock.advance(5 * MINUTE - 1);
  expect([told(), nudges]).toEqual([['activity'], 0]);
  await clock.advance(5 * MINUTE);
  expect([told(), nudges, attempt.signal.aborted]).toEqual([['activity', 'stalled'], 1, false]);
  await clock.advance(1);
  const message = expect.stringContaining('no progress for 10m (model m), though it was nudged');
  expect(reports.at(-1)?.body?.value).toEqual({ reason: 'Stalled', message, retryable: true });
  expect(attempt.signal.aborted).toBe(true);
});

it('is healthy again on the first progress, even when restarted after a stall', () => {
  const { attempt, told } = begin({ failures: [{ reason: 'Stalled', message: '', retryable: true }] });
  attempt.setActivity('model m');
  expect(told()).toEqual([]);
  attempt.progress('model m');
  attempt.progress('model m');
  expect(told()).toEqual(['healthy']);
});

it('does not count a wait for the controller as a stall', async () => {
  const { clock, task, attempt, told } = begin();
  await clock.advance(4 * MINUTE);
  void attempt.checkpoint({ messages: [] });
  await clock.advance(60 * MINUTE);
  task.outbox.acknowledge(1);
  await clock.advance(MINUTE - 1);
  expect(told()).toEqual(['checkpoint']);
  await clock.advance(5000);
  expect(told()).toEqual(['checkpoint', 'stalled']);
});

it('requests a permit only under a budget or a rate limit, and sends nothing until it is granted', async () => {
  const free = begin();
  await free.attempt.requestPermit({ tokens: 1 });
  expect(free.told()).toEqual([]);

  const { task, attempt, told } = begin({ budgeted: true });
  const permit = attempt.requestPermit({ tokens: 1 });
  attempt.setHealth({ health: 'Concern', reason: 'Stub', message: '' });
  expect(told()).toEqual(['reservation']);
  task.outbox.acknowledge(1);
  (await permit).refund();
  expect(told()).toEqual(['reservation', 'concern', 'unspent']);
});

it('briefly delays a prompt so that it is sent with the next report', async () => {
  const prompt = { prompt: { system: '', user: 'Hello.', loaded: [] }, messages: [] };
  const [quick, slow] = [begin(), begin()];
  for (const { attempt } of [quick, slow]) void attempt.checkpoint(prompt);
  expect(quick.told()).toEqual([]);
  void quick.attempt.checkpoint({ messages: [] });
  await slow.clock.advance(100);
  expect([quick.told(), slow.told()]).toEqual([['checkpoint', 'checkpoint'], ['checkpoint']]);
});

it('reports an activity after a short delay, and none after the attempt ends', async () => {
  const { clock, task, attempt, activities } = begin();
  attempt.setActivity('tool read');
  await clock.advance(99);
  attempt.setActivity('model m');
  await clock.advance(100);
  attempt.setActivity('tool edit');
  task.stop();
  await clock.advance(100);
  expect(activities).toEqual(['model m']);
});

it('pauses before a model request while the run is suspended', async () => {
  await expect(begin({}, true).attempt.requestPermit({ tokens: 1 })).rejects.toMatchObject({ reason: 'Suspended' });
});
