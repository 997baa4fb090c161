/** Runs work that holds about this many bytes in memory, once there is room for it. It rejects if aborted before. */
export type WithByteBudget = <T>(bytes: number, signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

interface Waiter {
  bytes: number;
  start(): void;
}

interface Account {
  held: number;
  /** Oldest first. */
  waiting: Set<Waiter>;
}

/**
 * Bounds the bytes that are held at once. Owners, such as namespaces, take turns, and each may hold `share`.
 * Work that is larger than that starts when its owner holds nothing else, so the sum can pass `capacity` by one item.
 * It takes only its owner's share from the smaller work of others, which would otherwise all wait for it.
 */
export class ByteBudget {
  readonly #capacity: number;
  readonly #share: number;
  /** The owner that has waited longest for a turn comes first. */
  readonly #accounts = new Map<string, Account>();
  #held = 0;
  /** The part of `#held` by which owners are past their shares. */
  #excess = 0;

  constructor(capacity: number, share = capacity) {
    this.#capacity = capacity;
    this.#share = share;
  }

  get held(): number {
    return this.#held;
  }

  for(owner: string): WithByteBudget {
    return async (bytes, signal, work) => {
      signal.throwIfAborted();
      if (bytes <= 0) return work();
      const account = this.#accounts.get(owner) ?? { held: 0, waiting: new Set() };
      this.#accounts.set(owner, account);
      await this.#acquire(account, bytes, signal);
      try {
        return await work();
      } finally {
        account.held -= bytes;
        this.#held -= bytes;
        this.#excess -= Math.max(0, bytes - this.#share);
        this.#grant();
      }
    };
  }

  #acquire({ waiting }: Account, bytes: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const abort = (): void => {
        waiting.delete(waiter);
        reject(signal.reason);
        // Other waiters of the same signal must have left before anything starts.
        queueMicrotask(() => this.#grant());
      };
      const start = (): void => {
        signal.removeEventListener('abort', abort);
        resolve();
      };
      const waiter = { bytes, start };
      signal.addEventListener('abort', abort, { once: true });
      waiting.add(waiter);
      this.#grant();
    });
  }

  #grant(): void {
    // A map's iterator also visits an owner that is moved to its end.
    for (const [owner, account] of this.#accounts) {
      const [next] = account.waiting;
      if (!next && account.held === 0) this.#accounts.delete(owner);
      if (!next) continue;
      const excess = Math.max(0, next.bytes - this.#share);
      if (this.#held - (excess > 0 ? 0 : this.#excess) >= this.#capacity) continue;
      if (account.held > 0 && account.held + next.bytes > this.#share) continue;
      account.waiting.delete(next);
      account.held += next.bytes;
      this.#held += next.bytes;
      this.#excess += excess;
      this.#accounts.delete(owner);
      this.#accounts.set(owner, account);
      next.start();
    }
  }
}
