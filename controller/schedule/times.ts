import { Cron } from 'croner';
import { normalizeCron, parseInterval } from '../../core/workflow/schedule-cron.ts';

/** Missed times are counted one by one, so a long outage of a frequent schedule counts no further than this. */
export const MISSED_COUNTED = 100;

/** The instants of a cron expression in a time zone, in milliseconds. */
export class Times {
  /** A number is the interval of `@every`, whose times count from the instant that `after` is first given. */
  readonly #schedule: Cron | number;

  constructor(cron: string, timezone: string) {
    this.#schedule = parseInterval(cron) ?? new Cron(normalizeCron(cron), { timezone });
  }

  /** The first that is later than the instant. */
  after(instant: number): number {
    if (typeof this.#schedule === 'number') return instant - (instant % 1000) + this.#schedule;
    return this.#schedule.nextRun(new Date(instant))?.getTime() ?? Infinity;
  }

  /** The last that is not later than `now`, given a `first` that is not. It halves the span, however many lie in it. */
  latest(first: number, now: number): number {
    if (typeof this.#schedule === 'number') return now - ((now - first) % this.#schedule);
    let [latest, bound] = [first, now];
    for (let next = this.after(latest); next <= bound; next = this.after(latest)) {
      const middle = Math.floor((next + bound) / 2);
      const beyond = this.after(middle);
      if (beyond <= bound) latest = beyond;
      else [latest, bound] = [next, middle];
    }
    return latest;
  }

  /** How many lie from `first` up to `end`, which is left out. */
  count(first: number, end: number): number {
    let count = 0;
    for (let at = first; at < end && count < MISSED_COUNTED; at = this.after(at)) count++;
    return count;
  }
}
