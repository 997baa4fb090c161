import type { Logger } from 'pino';
import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';

/** How a reconcile ends. One that throws is retried, with backoff. */
export type Outcome = { kind: 'done' } | { kind: 'later'; ms: number };

export const done: Outcome = { kind: 'done' };

interface QueueOptions {
  reconcile: (key: string) => Promise<Outcome>;
  onFault: (error: unknown, key: string) => void;
  concurrency: number;
  clock: Clock;
  signal: AbortSignal;
}

/** Keys of another form than `namespace/name` all count as one namespace. */
const namespaceOf = (key: string): string => key.slice(0, key.indexOf('/') + 1);

/**
 * Keys that need a look. A key is never worked on twice at once, and one added meanwhile is looked at again.
 * The namespace with the fewest keys being worked on is next, so that one namespace's backlog delays no other.
 */
export class WorkQueue {
  readonly #options: QueueOptions;
  /** By namespace, the longest unserved first. */
  readonly #waiting = new Map<string, Set<string>>();
  readonly #working = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  #started = false;

  constructor(options: QueueOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach(({ cancel }) => cancel()));
  }

  /** Keys wait until this is called. */
  start(): void {
    this.#started = true;
    this.#dispatch();
  }

  add(key: string): void {
    const namespace = namespaceOf(key);
    this.#waiting.set(namespace, (this.#waiting.get(namespace) ?? new Set<string>()).add(key));
    queueMicrotask(() => this.#dispatch());
  }

  /** For a key that needs no look after all. */
  forget(key: string): void {
    const keys = this.#waiting.get(namespaceOf(key));
    if (keys?.delete(key) && keys.size === 0) this.#waiting.delete(namespaceOf(key));
  }

  /** How many keys wait for their turn. */
  get depth(): number {
    return [...this.#waiting.values()].reduce((sum, { size }) => sum + size, 0);
  }

  /** A key has one timer, and the sooner of two stands. */
  addAfter(key: string, ms: number): void {
    const { clock, signal } = this.#options;
    const [at, set] = [clock.now() + ms, this.#timers.get(key)];
    if (signal.aborted || (set && set.at <= at)) return;
    set?.cancel();
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, { at, cancel: clock.after(ms, fire) });
  }

  #dispatch(): void {
    if (!this.#started || this.#options.signal.aborted) return;
    while (this.#working.size < this.#options.concurrency) {
      const key = this.#next();
      if (key === undefined) return;
      void this.#work(key);
    }
  }

  #next(): string | undefined {
    const busy = [...this.#working].map(namespaceOf);
    let best: { key: string; working: number } | undefined;
    for (const [namespace, keys] of this.#waiting) {
      const working = busy.filter((each) => each === namespace).length;
      if (best && best.working <= working) continue;
      for (const key of keys) {
        if (this.#working.has(key)) continue;
        best = { key, working };
        break;
      }
    }
    return best?.key;
  }

  async #work(key: string): Promise<void> {
    this.forget(key);
    const namespace = namespaceOf(key);
    const rest = this.#waiting.get(namespace);
    if (rest && this.#waiting.delete(namespace)) this.#waiting.set(namespace, rest);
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

/** Makes queues that end with one signal. Each logs a reconcile that throws under the words `what`. */
export function queueMaker({
  clock,
  signal,
  logger,
}: Pick<QueueOptions, 'clock' | 'signal'> & { logger: Logger }): (
  what: string,
  reconcile: QueueOptions['reconcile'],
  concurrency: number,
) => WorkQueue {
  return (what, reconcile, concurrency) => {
    const onFault = (error: unknown, key: string): void => logger.warn({ key, error: messageOf(error) }, what);
    return new WorkQueue({ reconcile, concurrency, clock, signal, onFault });
  };
}
