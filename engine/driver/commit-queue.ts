import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';

/** Something that arrived. It gives its entries, and what to do once they are committed. */
export type CommitQueueItem = (now: number) => { entries: RunEvent[]; after?: (() => void) | undefined };

/** Hands what arrives to one turn at a time. What arrives during a turn's write shares the next one. */
export class CommitQueue {
  readonly #clock: Clock;
  readonly #closing: AbortController;
  readonly #commitBatch: (batch: CommitQueueItem[]) => Promise<void>;
  readonly #waiting: CommitQueueItem[] = [];
  #busy = false;

  constructor(clock: Clock, closing: AbortController, commitBatch: (batch: CommitQueueItem[]) => Promise<void>) {
    this.#clock = clock;
    this.#closing = closing;
    this.#commitBatch = commitBatch;
    setMaxListeners(0, closing.signal);
  }

  /** Without an arrival, it only asks for a turn. */
  post(item: CommitQueueItem = () => ({ entries: [] })): void {
    this.#waiting.push(item);
    if (this.#busy) return;
    this.#busy = true;
    this.watch(this.#drain());
  }

  commit(entries: () => RunEvent[]): Promise<void> {
    return this.afterCommit(() => undefined, entries);
  }

  /** Resolves with what `then` gives once the next turn is committed, or rejects when the run is closed. */
  afterCommit<T>(then: () => T, entries: () => RunEvent[] = () => []): Promise<T> {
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
    while (this.#waiting.length > 0 && !this.#closing.signal.aborted) await this.#commitBatch(this.#waiting.splice(0));
    this.#busy = false;
  }
}
