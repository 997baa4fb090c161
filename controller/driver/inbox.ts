import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.ts';
import type { Entry } from '../../core/run/entry.ts';

/** Something that arrived. It gives its entries, and what to do once they are committed. */
export type Arrival = (now: number) => { entries: Entry[]; after?: (() => void) | undefined };

/** Hands what arrives to one turn at a time. What arrives during a turn's write shares the next one. */
export class Inbox {
  readonly #clock: Clock;
  readonly #closing: AbortController;
  readonly #turn: (arrivals: Arrival[]) => Promise<void>;
  readonly #waiting: Arrival[] = [];
  #busy = false;

  constructor(clock: Clock, closing: AbortController, turn: (arrivals: Arrival[]) => Promise<void>) {
    this.#clock = clock;
    this.#closing = closing;
    this.#turn = turn;
    setMaxListeners(0, closing.signal);
  }

  /** Without an arrival, it only asks for a turn. */
  post(arrival: Arrival = () => ({ entries: [] })): void {
    this.#waiting.push(arrival);
    if (this.#busy) return;
    this.#busy = true;
    this.watch(this.#drain());
  }

  commit(entries: () => Entry[]): Promise<void> {
    return this.afterCommit(() => undefined, entries);
  }

  /** Resolves with what `then` gives once the next turn is committed, or rejects when the run is closed. */
  afterCommit<T>(then: () => T, entries: () => Entry[] = () => []): Promise<T> {
    const { signal } = this.#closing;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => reject(signal.reason);
      signal.addEventListener('abort', abort);
      const after = (): void => {
        signal.removeEventListener('abort', abort);
        resolve(then());
      };
      this.post(() => ({ entries: entries(), after }));
    });
  }

  /** Closes the run if this work, which nothing waits for, fails. */
  watch(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.#closing.abort(error));
  }

  async #drain(): Promise<void> {
    // Reports that came in one packet share a write.
    await this.#clock.yield();
    while (this.#waiting.length > 0 && !this.#closing.signal.aborted) await this.#turn(this.#waiting.splice(0));
    this.#busy = false;
  }
}
