import { setImmediate as settle } from 'node:timers/promises';
import type { Clock } from '../../core/clock.ts';

/** A clock that only the test advances. Timers fire in order, each after the previous one's microtasks have run. */
export class VirtualClock implements Clock {
  #now = 0;
  readonly #timers: { at: number; action: () => void }[] = [];

  now() {
    return this.#now;
  }

  after(ms: number, action: () => void) {
    const timer = { at: this.#now + Math.max(0, ms), action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  yield() {
    return this.wait(0);
  }

  wait(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, resolve));
  }

  /** Fires the next timer that is due by `until`. Returns false if there is none. */
  async step(until = Infinity) {
    await settle();
    const [timer] = this.#timers;
    if (!timer || timer.at > until) return false;
    this.#timers.shift();
    this.#now = timer.at;
    timer.action();
    return true;
  }

  async advance(ms: number) {
    const until = this.#now + ms;
    while (await this.step(until));
    this.#now = until;
  }
}
