import { Cron } from 'croner';

/** Missed times are counted one by one, so a long outage of a frequent schedule counts no further than this. */
export const MISSED_COUNTED = 100;

/** The instants of a cron expression in a time zone, in milliseconds. */
export class Times {
  readonly #cron: Cron;

  constructor(cron: string, timezone: string) {
    this.#cron = new Cron(cron, { timezone });
  }

  /** The first that is later than the instant. */
  after(instant: number): number {
    return this.#cron.nextRun(new Date(instant))?.getTime() ?? Infinity;
  }

  /** The last that is not later than `now`, given a `first` that is not. It halves the span, however many lie in it. */
  latest(first: number, now: number): number {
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
