import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';

/** How a reconcile ends. One that throws is retried, with backoff. */
export type Outcome = { kind: 'done' } | { kind: 'later'; ms: number };

export const done: Outcome = { kind: 'done' };

export interface QueueOptions {
  reconcile: (key: string) => Promise<Outcome>;
  onFault: (error: unknown, key: string) => void;
  concurrency: number;
  clock: Clock;
  signal: AbortSignal;
}

/** Keys that need a look. A key is never worked on twice at once, and one added meanwhile is looked at again. */
export class WorkQueue {
  readonly #options: QueueOptions;
  readonly #waiting = new Set<string>();
  readonly #working = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, () => void>();
  #started = false;

  constructor(options: QueueOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach((cancel) => cancel()));
  }

  /** Keys wait until this is called. */
  start(): void {
    this.#started = true;
    this.#dispatch();
  }

  add(key: string): void {
    this.#waiting.add(key);
    queueMicrotask(() => this.#dispatch());
  }

  /** For a key that needs no look after all. */
  forget(key: string): void {
    this.#waiting.delete(key);
  }

  /** How many keys wait for their turn. */
  get depth(): number {
    return this.#waiting.size;
  }

  /** Replaces any earlier call's timer for the key. */
  addAfter(key: string, ms: number): void {
    if (this.#options.signal.aborted) return;
    this.#timers.get(key)?.();
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, this.#options.clock.after(ms, fire));
  }

  #dispatch(): void {
    if (!this.#started || this.#options.signal.aborted) return;
    for (const key of this.#waiting) {
      if (this.#working.size >= this.#options.concurrency) return;
      if (!this.#working.has(key)) void this.#work(key);
    }
  }

  async #work(key: string): Promise<void> {
    this.#waiting.delete(key);
    this.#working.add(key);
    try {
      const outcome = await this.#options.reconcile(key);
      this.#failures.delete(key);
      if (outcome.kind === 'later') this.addAfter(key, outcome.ms);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      if (!this.#options.signal.aborted) this.#options.onFault(error, key);
      this.addAfter(key, backoff(failures, 200, 10_000));
    }
    this.#working.delete(key);
    this.#dispatch();
  }
}
