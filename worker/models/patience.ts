import { systemClock } from '../../core/clock.ts';

/** How much longer a model may go without content, over all the tries of one call. Only the time that it is given counts. */
export class Patience {
  readonly #fullMs: number;
  #leftMs: number;

  constructor(ms: number) {
    this.#fullMs = this.#leftMs = ms;
  }

  /** Takes a wait off what is left, if there will be time for a request after it. */
  affords(ms: number): boolean {
    if (ms >= this.#leftMs) return false;
    this.#leftMs -= ms;
    return true;
  }

  /** Counts a request's silence until `stop`. Content renews all the patience. */
  watch(onSpent: () => void): { renew(): void; stop(): void } {
    let since = performance.now();
    const left = (): number => this.#leftMs - (performance.now() - since);
    let cancel = (): void => {};
    const check = (): void => {
      if (left() <= 0) onSpent();
      else cancel = systemClock.after(left(), check);
    };
    if (this.#fullMs < Infinity) cancel = systemClock.after(this.#leftMs, check);
    return {
      renew: () => {
        since = performance.now();
        this.#leftMs = this.#fullMs;
      },
      stop: () => {
        cancel();
        this.#leftMs = left();
      },
    };
  }
}
