import { RATE_WINDOW_MS } from '../../core/run/spending.ts';
import type { Ledger, Reservation } from '../../core/run/spending.ts';

interface Reading {
  ledger: Ledger;
  closedAt?: number;
  /** Until then, the run's log may hold calls that the ledger lacks. */
  doubtedUntil?: number;
}

/** The ledgers of the runs that share rate limits: those of one namespace. It holds no count of its own. */
export class RateBook {
  /** False while a run that may have called a model in the last minute has not been read, as after a takeover. */
  complete = true;
  readonly #ledgers = new Map<string, Reading>();

  /** Counts the run's calls from now on, in place of an earlier reading of its log. */
  open(run: string, ledger: Ledger): void {
    this.#ledgers.set(run, { ledger });
  }

  /** The run's last calls still count for a window. Those in flight are taken to end now. */
  close(run: string, ledger: Ledger, now: number): void {
    if (this.#ledgers.get(run)?.ledger === ledger) this.#ledgers.set(run, { ledger, closedAt: now });
    for (const [other, { ledger: its, closedAt = Infinity, doubtedUntil = 0 }] of this.#ledgers) {
      const countsUntil = closedAt + (its.rated.length > 0 ? RATE_WINDOW_MS : 0);
      if (Math.max(countsUntil, doubtedUntil) <= now) this.#ledgers.delete(other);
    }
  }

  /** Another controller may be writing the run's log. Other runs wait until it is opened again, or for a window. */
  doubt(run: string, ledger: Ledger, now: number): void {
    const reading = this.#ledgers.get(run) ?? { ledger, closedAt: now };
    if (reading.ledger === ledger) this.#ledgers.set(run, { ...reading, doubtedUntil: now + RATE_WINDOW_MS });
  }

  /** Nothing where they are not all known. */
  callsBeside(own: Ledger, key: string, now: number): Reservation[] | undefined {
    const others = [...this.#ledgers.values()].filter(({ ledger }) => ledger !== own);
    if (!this.complete || others.some(({ doubtedUntil = 0 }) => doubtedUntil > now)) return undefined;
    return others.flatMap(({ ledger, closedAt }) =>
      ledger.rated
        .filter((call) => call.key === key)
        .map((call) => (call.endedAt === undefined ? { ...call, endedAt: closedAt } : call)),
    );
  }
}
