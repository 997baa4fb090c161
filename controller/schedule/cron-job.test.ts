import { expect, it } from 'vitest';
import { formatKubeTime } from '../../core/api/labels.ts';
import { scheduleSchema } from '../../core/api/template.ts';
import { CronSchedule, planSchedule } from './plan.ts';

/** A Thursday. */
const NEW_YEAR = Date.parse('2026-01-01T00:00Z');

it.each([
  ['0/15 * * * *', '01-01T00:15 01-01T00:30 01-01T00:45'],
  ['5/20,7 * * * *', '01-01T00:05 01-01T00:07 01-01T00:25'],
  ['*/90 * * * *', '01-01T01:00 01-01T02:00 01-01T03:00'],
  ['0 0 1/10 * *', '01-11T00:00 01-21T00:00 01-31T00:00'],
  ['0 0 1 feb/3 *', '02-01T00:00 05-01T00:00 08-01T00:00'],
  ['0 0 * * MON/2', '01-02T00:00 01-05T00:00 01-07T00:00'],
  ['0 0 * * Sun-Tue', '01-04T00:00 01-05T00:00 01-06T00:00'],
  ['0 0 * * sun-sun', '01-04T00:00 01-11T00:00 01-18T00:00'],
  ['0 0 ? * MON', '01-05T00:00 01-12T00:00 01-19T00:00'],
  ['0 0 15 * ?', '01-15T00:00 02-15T00:00 03-15T00:00'],
  ['0 0 */1 * MON', '01-05T00:00 01-12T00:00 01-19T00:00'],
  ['0 0 */10 * MON', '01-05T00:00 01-11T00:00 01-12T00:00'],
  ['?/30 ? * * *', '01-01T00:30 01-01T01:00 01-01T01:30'],
  [' 05,\t003 * * * ', '01-01T03:05 01-02T03:05 01-03T03:05'],
  ['@midnight', '01-02T00:00 01-03T00:00 01-04T00:00'],
  ['@annually', '01-01T00:00 01-01T00:00 01-01T00:00'],
  ['@every 1h30m', '01-01T01:30 01-01T03:00 01-01T04:30'],
  ['@every 0.5h', '01-01T00:30 01-01T01:00 01-01T01:30'],
  // A CronJob rejects these, but existing templates may use them.
  ['0 0 L * *', '01-31T00:00 02-28T00:00 03-31T00:00'],
  ['0 0 * * 6-7', '01-03T00:00 01-04T00:00 01-10T00:00'],
  ['0 0 * * FRI#1', '01-02T00:00 02-06T00:00 03-06T00:00'],
])('accepts %j, and runs it when a CronJob would', (cron, expected) => {
  expect(scheduleSchema.safeParse({ cron }).error).toBeUndefined();
  const times = new CronSchedule(cron, 'UTC');
  let at = NEW_YEAR;
  expect([1, 2, 3].map(() => formatKubeTime((at = times.after(at))).slice(5, 16)).join(' ')).toBe(expected);
});

it.each([
  '60/15 * * * *',
  '0/0 * * * *',
  '5-1 * * * *',
  '@every',
  '@every 5',
  '@every 1d',
  '@every 0s',
  '@every 1h 5m',
])('refuses %j', (cron) => expect(scheduleSchema.safeParse({ cron }).success).toBe(false));

it('keeps an interval aligned across an outage', () => {
  const situation = { schedule: { cron: '@every 7m' }, since: NEW_YEAR + 500, runs: [] };
  const { status } = planSchedule({ ...situation, status: {}, now: NEW_YEAR + 500 });
  expect(planSchedule({ ...situation, status, now: NEW_YEAR + 30 * 60_000 })).toMatchObject({
    start: NEW_YEAR + 28 * 60_000,
    status: { missed: 3, nextScheduleTime: formatKubeTime(NEW_YEAR + 35 * 60_000) },
  });
});

it('gives a superseded run no place in the history, and deletes it once a later run has ended', () => {
  const ran = (at: number) => ({ name: `ran-${at}`, uid: `${at}`, at, phase: 'Succeeded' });
  const superseded = (at: number) => ({
    ...ran(at),
    name: `superseded-${at}`,
    phase: 'Cancelled',
    reason: 'Superseded',
  });
  const runs = [ran(1), ran(2), superseded(3), ran(4), superseded(5), superseded(6)];
  const { remove } = planSchedule({
    schedule: { cron: '@daily', historyLimit: 2 },
    status: {},
    since: 0,
    runs,
    now: 0,
  });
  expect(remove.map(({ name }) => name)).toEqual(['ran-1', 'superseded-3']);
});
