import { setMaxListeners } from 'node:events';
import type { Clock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';

/** An input, such as a report or a command. It returns its events, and a callback for once they are committed. */
export type CommitQueueItem = (now: number) => { events: RunEvent[]; after?: (() => void) | undefined };

/** Passes queued items to `commitBatch`, one batch at a time. Items posted during a write form the next batch. */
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

  /** Without an item, this only schedules another decision. */
  post(item: CommitQueueItem = () => ({ events: [] })): void {
    this.#waiting.push(item);
    if (this.#busy) return;
    this.#busy = true;
    this.watch(this.#drain());
  }

  commit(events: () => RunEvent[]): Promise<void> {
    return this.afterCommit(() => undefined, events);
  }

  /** Resolves with the result of `then` once the next batch is committed. Rejects if the run is closed first. */
  afterCommit<T>(then: () => T, events: () => RunEvent[] = () => []): Promise<T> {
    const { signal } = this.#closing;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const abort = (): void => reject(signal.reason);
      signal.addEventListener('abort', abort);
      const after = (): void => {
        signal.removeEventListener('abort', abort);
        resolve(then());
      };
      this.post(() => ({ events: events(), after }));
    });
  }

  /** Closes the run if this background work fails. */
  watch(work: Promise<unknown>): void {
    work.catch((error: unknown) => this.#closing.abort(error));
  }

  async #drain(): Promise<void> {
    // Yield first, so that reports from the same network packet share one write.
    await this.#clock.yield();
    while (this.#waiting.length > 0 && !this.#closing.signal.aborted) await this.#commitBatch(this.#waiting.splice(0));
    this.#busy = false;
  }
}
