import { Cron } from 'croner';
import { z } from 'zod';
import { messageOf, nearest } from '../input/problem.ts';
import { normalizeCron, parseInterval } from './schedule-cron.ts';

const concurrencyPolicies = ['Allow', 'Forbid', 'Replace'] as const;

/** What holds where a schedule does not say. */
export const scheduleDefaults = { timeZone: 'UTC', concurrencyPolicy: 'Forbid', historyLimit: 10 } as const;

const EXAMPLE = 'give minute, hour, day, month and weekday, such as "0 3 * * 1-5", or a word such as @daily';

function cronFault(cron: string): string | undefined {
  if (/^\s*(CRON_)?TZ=/.test(cron)) return 'give the zone in timeZone, and only the times here';
  if (/^\s*@every\b/.test(cron))
    return parseInterval(cron) ? undefined : 'give an interval in h, m and s, such as "@every 1h30m"';
  // The library would take a text with a colon for one date.
  if (cron.includes(':') || !/^(@\w+|\S+(\s+\S+){4,5})$/.test(cron.trim())) return EXAMPLE;
  try {
    return new Cron(normalizeCron(cron), { timezone: 'UTC' }).nextRun()
      ? undefined
      : 'no date fits it; check its day and month';
  } catch (error) {
    return `${messageOf(error).replaceAll(/^CronPattern: |\.$/g, '')}; ${EXAMPLE}`;
  }
}

function zoneFault(timezone: string): string | undefined {
  const rule = 'give a zone of the IANA database, such as Europe/Berlin or UTC';
  if (!/^[A-Za-z]/.test(timezone)) return rule;
  try {
    new Cron('@daily', { timezone }).nextRun();
    return undefined;
  } catch {
    const near = nearest(timezone, Intl.supportedValuesOf('timeZone'));
    return near ? `there is no such zone; the nearest name is ${near}` : rule;
  }
}

const textWithout = (faultOf: (text: string) => string | undefined): z.ZodString =>
  z.string().check(({ value, issues }) => {
    const message = faultOf(value);
    if (message) issues.push({ code: 'custom', input: value, message });
  });

export const scheduleSchema = z.strictObject({
  cron: textWithout(cronFault).describe(
    'When a run starts, as in a CronJob: minute, hour, day, month and weekday, a word such as @daily, or @every 90m. A sixth field, first, is seconds.',
  ),
  timeZone: textWithout(zoneFault)
    .optional()
    .describe(`The zone of those times, such as Europe/Berlin. The default is ${scheduleDefaults.timeZone}.`),
  concurrencyPolicy: z
    .enum(concurrencyPolicies)
    .optional()
    .describe(
      `While the last run is unfinished, Allow starts another, Forbid does not, and Replace cancels it. The default is ${scheduleDefaults.concurrencyPolicy}.`,
    ),
  historyLimit: z
    .int()
    .min(0, 'give a whole number from 0')
    .optional()
    .describe(`How many finished runs of the schedule are kept. The default is ${scheduleDefaults.historyLimit}.`),
});

export type Schedule = z.infer<typeof scheduleSchema>;
