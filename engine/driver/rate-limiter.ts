import { RATE_WINDOW_MS, type CallLedger, type CallReservation } from '../../core/run/spending.ts';

interface TrackedLedger {
  ledger: CallLedger;
  closedAt?: number;
  /** Until then, the run's log may hold calls that the ledger lacks. */
  uncertainUntil?: number;
}

/** The ledgers of the runs that share rate limits: those of one namespace. It holds no count of its own. */
export class RateLimiter {
  /** False while a run that may have called a model in the last minute has not been read, as after a takeover. */
  complete = true;
  readonly #ledgers = new Map<string, TrackedLedger>();

  /** Counts the run's calls from now on, in place of an earlier reading of its log. */
  open(run: string, ledger: CallLedger): void {
    this.#ledgers.set(run, { ledger });
  }

  /** The run's last calls still count for a window. Those in flight are taken to end now. */
  close(run: string, ledger: CallLedger, now: number): void {
    if (this.#ledgers.get(run)?.ledger === ledger) this.#ledgers.set(run, { ledger, closedAt: now });
    for (const [other, { ledger: otherLedger, closedAt = Infinity, uncertainUntil = 0 }] of this.#ledgers) {
      const countsUntil = closedAt + (otherLedger.rateLimited.length > 0 ? RATE_WINDOW_MS : 0);
      if (Math.max(countsUntil, uncertainUntil) <= now) this.#ledgers.delete(other);
    }
  }

  /** Another controller may be writing the run's log. Other runs wait until it is opened again, or for a window. */
  markUncertain(run: string, ledger: CallLedger, now: number): void {
    const tracked = this.#ledgers.get(run) ?? { ledger, closedAt: now };
    if (tracked.ledger === ledger) this.#ledgers.set(run, { ...tracked, uncertainUntil: now + RATE_WINDOW_MS });
  }

  /** Nothing where they are not all known. */
  getOtherRunsCalls(own: CallLedger, key: string, now: number): CallReservation[] | undefined {
    const others = [...this.#ledgers.values()].filter(({ ledger }) => ledger !== own);
    if (!this.complete || others.some(({ uncertainUntil = 0 }) => uncertainUntil > now)) return undefined;
    return others.flatMap(({ ledger, closedAt }) =>
      ledger.rateLimited
        .filter((call) => call.key === key)
        .map((call) => (call.endedAt === undefined ? { ...call, endedAt: closedAt } : call)),
    );
  }
}
