import { RATE_WINDOW_MS, type CallLedger, type CallReservation } from '../../core/run/spending.ts';

interface TrackedLedger {
  ledger: CallLedger;
  closedAt?: number;
  /** Until this time, the run's log may contain calls that are missing from the ledger. */
  uncertainUntil?: number;
}

/** Shares rate limits between the runs of one namespace. It keeps no counters, only each run's ledger. */
export class RateLimiter {
  /**
   * False while some run that may have called a model in the last minute has not been read yet, as after a leader
   * change.
   */
  complete = true;
  readonly #ledgers = new Map<string, TrackedLedger>();
  readonly #isLeader: () => boolean;

  /** A deposed leader can't see its successor's calls, so no call counts as known while `isLeader` returns false. */
  constructor(isLeader: () => boolean = () => true) {
    this.#isLeader = isLeader;
  }

  /** Starts counting the run's calls. Replaces any ledger from an earlier replay of its log. */
  open(run: string, ledger: CallLedger): void {
    this.#ledgers.set(run, { ledger });
  }

  /** The run's recent calls still count for one window. Calls in flight are treated as ending now. */
  close(run: string, ledger: CallLedger, now: number): void {
    if (this.#ledgers.get(run)?.ledger === ledger) this.#ledgers.set(run, { ledger, closedAt: now });
    for (const [other, { ledger: otherLedger, closedAt = Infinity, uncertainUntil = 0 }] of this.#ledgers) {
      const countsUntil = closedAt + (otherLedger.rateLimited.length > 0 ? RATE_WINDOW_MS : 0);
      if (Math.max(countsUntil, uncertainUntil) <= now) this.#ledgers.delete(other);
    }
  }

  /**
   * Records that another controller may be writing the run's log. Other runs wait until it is reopened, or for one
   * window.
   */
  markUncertain(run: string, ledger: CallLedger, now: number): void {
    const tracked = this.#ledgers.get(run) ?? { ledger, closedAt: now };
    if (tracked.ledger === ledger) this.#ledgers.set(run, { ...tracked, uncertainUntil: now + RATE_WINDOW_MS });
  }

  /** Returns the other runs' calls under this key, or undefined if they are not all known. */
  getOtherRunsCalls(own: CallLedger, key: string, now: number): CallReservation[] | undefined {
    if (!this.complete || !this.#isLeader()) return undefined;
    const others = [...this.#ledgers.values()].filter(({ ledger }) => ledger !== own);
    if (others.some(({ uncertainUntil = 0 }) => uncertainUntil > now)) return undefined;
    return others.flatMap(({ ledger, closedAt }) =>
      ledger.rateLimited
        .filter((call) => call.key === key)
        .map((call) => (call.endedAt === undefined ? { ...call, endedAt: closedAt } : call)),
    );
  }
}
