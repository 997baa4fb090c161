import { RATE_WINDOW_MS } from '../../core/run/spending.ts';
import type { Ledger, Reservation } from '../../core/run/spending.ts';

/** The ledgers of the runs that share rate limits: those of one namespace. It holds no count of its own. */
export class RateBook {
  /** False while a run that may have called a model in the last minute has not been read, as after a takeover. */
  complete = true;
  readonly #ledgers = new Map<string, { ledger: Ledger; closedAt?: number }>();

  /** Counts the run's calls from now on, in place of an earlier reading of its log. */
  open(run: string, ledger: Ledger): void {
    this.#ledgers.set(run, { ledger });
  }

  /** The run's last calls still count for a window. Those in flight are taken to end now. */
  close(run: string, ledger: Ledger, now: number): void {
    if (this.#ledgers.get(run)?.ledger === ledger) this.#ledgers.set(run, { ledger, closedAt: now });
    for (const [other, { ledger: its, closedAt = Infinity }] of this.#ledgers) {
      if (closedAt + (its.rated.length > 0 ? RATE_WINDOW_MS : 0) <= now) this.#ledgers.delete(other);
    }
  }

  callsBeside(own: Ledger, key: string): Reservation[] | undefined {
    if (!this.complete) return undefined;
    return [...this.#ledgers.values()].flatMap(({ ledger, closedAt }) =>
      (ledger === own ? [] : ledger.rated)
        .filter((call) => call.key === key)
        .map((call) => (call.endedAt === undefined ? { ...call, endedAt: closedAt } : call)),
    );
  }
}
