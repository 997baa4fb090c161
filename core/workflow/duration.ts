import parseDuration from 'parse-duration';
import { z } from 'zod';

/** The library reads almost anything as some duration, so the form is checked first. */
const DURATION = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/;

/** A timer set for more than 2^31 ms, which is just under 25 days, fires at once. */
const LONGEST = '24d';

export function durationMs(duration: string): number {
  return Math.round(parseDuration(duration) ?? 0);
}

export const durationSchema = z
  .string()
  .regex(DURATION, 'give a number and a unit (ms, s, m, h or d), such as 90s or 1h30m')
  .refine(
    (text) => !DURATION.test(text) || (durationMs(text) > 0 && durationMs(text) <= durationMs(LONGEST)),
    `give a time from 1ms to ${LONGEST}`,
  );
