/** Runs work that holds about `bytes` in memory, once the budget allows it. Rejects if aborted while waiting. */
export type WithByteBudget = <T>(bytes: number, signal: AbortSignal, work: () => Promise<T>) => Promise<T>;

interface Account {
  held: number;
  /** Oldest first. */
  waiting: Set<{ bytes: number; start(): void }>;
}

/**
 * Limits the bytes held in memory at once. Owners, such as namespaces, are served round-robin, and each may hold
 * `share`.
 *
 * An item larger than `share` starts when its owner holds nothing else, so the total can exceed `capacity` by one item.
 * Against other owners' small items it counts as only `share`, so that it does not block them all.
 */
export class ByteBudget {
  readonly #capacity: number;
  readonly #share: number;
  /** Round-robin order: the owner that was served longest ago comes first. */
  readonly #accounts = new Map<string, Account>();
  #held = 0;
  /** The part of `#held` by which owners exceed their shares. */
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
        // Deferred, so that all waiters on the same signal are removed before anything starts.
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
    // A Map iterator revisits an owner that is moved to the end, so this loops until nothing more fits.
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
