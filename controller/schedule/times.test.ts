import fc from 'fast-check';
import { expect, it } from 'vitest';
import { formatKubeTime } from '../../core/api/labels.ts';
import { CronSchedule } from './plan.ts';

function following(cron: string, zone: string, from: string, amount: number) {
  const times = new CronSchedule(cron, zone);
  let at = Date.parse(from);
  return Array.from({ length: amount }, () => formatKubeTime((at = times.after(at))).slice(5, 16));
}

it('runs a time that the spring change skips once, as the clocks change', () => {
  expect(following('30 2 * * *', 'Europe/Berlin', '2026-03-28T00:00Z', 3)).toEqual([
    '03-28T01:30',
    '03-29T01:00',
    '03-30T00:30',
  ]);
});

it('runs a time that the autumn change repeats once, also when asked within the repeated hour', () => {
  expect(following('30 2 * * *', 'Europe/Berlin', '2026-10-25T00:00Z', 2)).toEqual(['10-25T00:30', '10-26T01:30']);
  expect(following('30 2 * * *', 'Europe/Berlin', '2026-10-25T01:10Z', 1)).toEqual(['10-26T01:30']);
});

it.for(['2026-03-29', '2026-10-25'])('keeps an hourly schedule hourly on %s', (day) => {
  const hours = following('0 * * * *', 'Europe/Berlin', `${day}T00:00Z`, 3).map((time) => time.slice(6));
  expect(hours).toEqual(['01:00', '02:00', '03:00']);
});

const changes = [
  ['Europe/Berlin', '2026-03-29T01:00Z'],
  ['Europe/Berlin', '2026-10-25T01:00Z'],
  ['America/New_York', '2026-11-01T06:00Z'],
  ['America/Santiago', '2026-09-06T04:00Z'],
  ['Australia/Lord_Howe', '2026-04-04T15:00Z'],
  ['Australia/Lord_Howe', '2026-10-03T15:30Z'],
] as const;

it('finds the latest time that stepping through all of them finds, around any change of the clocks', () => {
  const cron = fc.tuple(fc.constantFrom('0', '30', '*/20', '15,45'), fc.constantFrom('*', '0', '1', '2', '1-3', '*/2'));
  const offset = fc.integer({ min: -18_000, max: 18_000 }).map((seconds) => seconds * 1001);
  fc.assert(
    fc.property(fc.constantFrom(...changes), cron, offset, offset, ([zone, change], [minute, hour], from, span) => {
      const times = new CronSchedule(`${minute} ${hour} * * *`, zone);
      const first = times.after(Date.parse(change) + from);
      expect(first).toBeGreaterThan(Date.parse(change) + from);
      const now = first + Math.abs(span);
      let latest = first;
      for (let next = times.after(latest); next <= now; next = times.after(latest)) {
        expect(next).toBeGreaterThan(latest);
        latest = next;
      }
      expect(times.latest(first, now)).toBe(latest);
    }),
    { numRuns: 200 },
  );
});

it('finds the latest of a year of seconds', () => {
  const [first, now] = [Date.parse('2025-01-01T00:00Z'), Date.parse('2026-01-01T00:00Z')];
  expect(new CronSchedule('* * * * * *', 'Europe/Berlin').latest(first, now + 999)).toBe(now);
});
