import { sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { RATE_WINDOW_MS } from '../../core/run/spending.ts';
import { hasEnded } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { RateBook } from '../driver/rates.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';

interface Shelf {
  book: RateBook;
  /** The UIDs of the runs that may have called a model under an earlier leader, and whose logs are not read yet. */
  unread: Set<string>;
  /** How many runs have the book, or had it within the last window. */
  borrowers: number;
}

/** A time in a status is cut to the second. */
const ROUNDING_MS = 1000;

/** The rate book of each namespace that has had a run open in the last minute. */
export class RateBooks {
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #shelves = new Map<string, Shelf>();

  constructor(clock: Clock, signal: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
  }

  get size(): number {
    return this.#shelves.size;
  }

  /** Leaves each book incomplete until these runs are read. After a window their earlier calls no longer count anyway. */
  takeOver(workflows: Iterable<WorkflowObject>): void {
    const since = this.#clock.now() - RATE_WINDOW_MS - ROUNDING_MS;
    for (const { metadata, status } of workflows) {
      if (hasEnded(status?.phase) && Date.parse(status?.completionTime ?? '') < since) continue;
      const shelf = this.#shelfOf(metadata.namespace);
      shelf.unread.add(metadata.uid);
      shelf.book.complete = false;
    }
    for (const [namespace, shelf] of this.#shelves) {
      shelf.borrowers++;
      this.#afterWindow(() => {
        shelf.unread.clear();
        shelf.book.complete = true;
        this.#giveBack(namespace, shelf);
      });
    }
  }

  /** Whether the run's log must be read for the book's sake, even if the run has ended. */
  awaits({ namespace, uid }: RunRef): boolean {
    return this.#shelves.get(namespace)?.unread.has(uid) ?? false;
  }

  /** The run's calls are in the book, or the run is gone. */
  settle({ namespace, uid }: RunRef): void {
    const shelf = this.#shelves.get(namespace);
    if (shelf?.unread.delete(uid)) shelf.book.complete = shelf.unread.size === 0;
  }

  /** The namespace's book, which is kept for at least a window after `closing`. */
  borrow(namespace: string, closing: AbortSignal): RateBook {
    closing.throwIfAborted();
    const shelf = this.#shelfOf(namespace);
    shelf.borrowers++;
    closing.addEventListener('abort', () => this.#afterWindow(() => this.#giveBack(namespace, shelf)));
    return shelf.book;
  }

  #shelfOf(namespace: string): Shelf {
    const shelf = this.#shelves.get(namespace) ?? { book: new RateBook(), unread: new Set(), borrowers: 0 };
    this.#shelves.set(namespace, shelf);
    return shelf;
  }

  #giveBack(namespace: string, shelf: Shelf): void {
    if (--shelf.borrowers === 0) this.#shelves.delete(namespace);
  }

  #afterWindow(action: () => void): void {
    void sleep(this.#clock, RATE_WINDOW_MS, this.#signal).then(action);
  }
}
