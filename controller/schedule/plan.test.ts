import { expect, it } from 'vitest';
import { formatKubeTime } from '../../core/api/labels.ts';
import type { Schedule } from '../../core/api/template.ts';
import { MAX_UNFINISHED_RUNS, planSchedule, type ScheduledRun, type ScheduleInput } from './plan.ts';

const HOUR = 3_600_000;
const cron = '0 * * * *';
const dueAt = (hour: number) => ({ schedule: `${cron} UTC`, nextScheduleTime: formatKubeTime(hour * HOUR) });
const run = (hour: number, phase?: string): ScheduledRun => ({
  name: `r${hour}`,
  uid: `u${hour}`,
  at: hour * HOUR,
  phase,
});

function planAt(
  hour: number,
  { schedule, ...rest }: Partial<Omit<ScheduleInput, 'schedule'>> & { schedule?: Partial<Schedule> } = {},
) {
  const now = hour * HOUR;
  return planSchedule({ schedule: { cron, ...schedule }, status: dueAt(5), since: now, runs: [], now, ...rest });
}

it('starts nothing before its time, and one run at it', () => {
  expect(planAt(4.99).start).toBeUndefined();
  expect(planAt(5)).toMatchObject({ start: 5 * HOUR, status: { ...dueAt(6), missed: 0 } });
});

it('starts one run for the latest missed time, and counts the others', () => {
  const status = { ...dueAt(9), missed: 3, reason: 'TimesMissed' };
  expect(planAt(8.5)).toMatchObject({ start: 8 * HOUR, status });
  expect(planAt(5000).status.message).toContain('at least 100 times');
});

it('does not go back with the system clock, nor with an edit that is made meanwhile', () => {
  const { status } = planAt(5);
  for (const hour of [3, 4, 5]) expect(planAt(hour, { status }).start).toBeUndefined();
  const edited = planAt(3, { status, schedule: { cron: '*/30 * * * *' } });
  expect(edited.status.nextScheduleTime).toBe(formatKubeTime(5.5 * HOUR));
});

it('does not make up for the times before an edit', () => {
  const { start, status } = planAt(8.2, { schedule: { cron: '30 * * * *' } });
  expect([start, status.nextScheduleTime]).toEqual([undefined, formatKubeTime(8.5 * HOUR)]);
});

it('skips a time under Forbid, and names the blocking run until the next time', () => {
  const { start, status } = planAt(5, { runs: [run(4, 'Blocked')] });
  expect(start).toBeUndefined();
  expect(status).toMatchObject({ ...dueAt(6), missed: 1, message: expect.stringContaining('"r4" is still Blocked') });
  expect(planAt(5.5, { status }).status.reason).toBe('ConcurrencyForbidden');
  expect(planAt(6, { status }).status.reason).toBeUndefined();
});

it('counts a Pending run as unfinished only if the status lists it', () => {
  expect(planAt(5, { runs: [run(4)] }).start).toBe(5 * HOUR);
  expect(planAt(5, { runs: [run(4)], status: { ...dueAt(5), active: [run(4)] } }).start).toBeUndefined();
});

it('cancels unfinished runs under Replace, and none under Allow', () => {
  const runs = [run(3, 'Succeeded'), run(4, 'Running')];
  expect(planAt(5, { runs, schedule: { concurrencyPolicy: 'Replace' } })).toMatchObject({
    start: 5 * HOUR,
    cancel: [runs[1]],
  });
  expect(planAt(5, { runs, schedule: { concurrencyPolicy: 'Allow' } })).toMatchObject({ start: 5 * HOUR, cancel: [] });
});

it('bounds the number of unfinished runs', () => {
  const runs = Array.from({ length: MAX_UNFINISHED_RUNS }, (_, index) => run(-index, 'Blocked'));
  const { start, status } = planAt(5, { runs, schedule: { concurrencyPolicy: 'Allow' } });
  expect([start, status.reason]).toEqual([undefined, 'TooManyRuns']);
});

it('removes the oldest finished runs past the history limit, and none once the schedule is gone', () => {
  const runs = [run(0, 'Blocked'), run(1, 'Failed'), run(2, 'Cancelled'), run(3, 'Succeeded')];
  expect(planAt(4, { runs, schedule: { historyLimit: 1 } }).remove).toEqual([runs[2], runs[1]]);
  const { remove, status } = planSchedule({ status: dueAt(5), since: 0, runs, now: 6 * HOUR });
  expect([remove, status.nextScheduleTime]).toEqual([[], undefined]);
});
