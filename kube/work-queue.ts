import type { Logger } from 'pino';
import { backoff, type Clock } from '../core/clock.ts';
import { getErrorMessage } from '../core/parse/diagnostics.ts';

/** How a reconcile ends. One that throws is retried, with backoff. */
export type ReconcileResult = { kind: 'done' } | { kind: 'later'; ms: number };

export const RECONCILE_DONE: ReconcileResult = { kind: 'done' };

interface WorkQueueOptions {
  reconcile: (key: string) => Promise<ReconcileResult>;
  onError: (error: unknown, key: string) => void;
  concurrency: number;
  clock: Clock;
  signal: AbortSignal;
}

/** Keys of another form than `namespace/name` all count as one namespace. */
const getNamespace = (key: string): string => key.slice(0, key.indexOf('/') + 1);

/**
 * Keys that need a look. A key is never worked on twice at once, and one added meanwhile is looked at again.
 * The namespace with the fewest keys being worked on is next, so that one namespace's backlog delays no other.
 */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  /** By namespace, the longest unserved first. */
  readonly #queued = new Map<string, Set<string>>();
  readonly #processing = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  #started = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach(({ cancel }) => cancel()));
  }

  /** Keys wait until this is called. */
  start(): void {
    this.#started = true;
    this.#dispatch();
  }

  add(key: string): void {
    const namespace = getNamespace(key);
    this.#queued.set(namespace, (this.#queued.get(namespace) ?? new Set<string>()).add(key));
    queueMicrotask(() => this.#dispatch());
  }

  /** For a key that needs no look after all. */
  forget(key: string): void {
    const keys = this.#queued.get(getNamespace(key));
    if (keys?.delete(key) && keys.size === 0) this.#queued.delete(getNamespace(key));
  }

  /** How many keys wait for their turn. */
  get depth(): number {
    return [...this.#queued.values()].reduce((sum, { size }) => sum + size, 0);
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
    while (this.#processing.size < this.#options.concurrency) {
      const key = this.#next();
      if (key === undefined) return;
      void this.#process(key);
    }
  }

  #next(): string | undefined {
    const busy = [...this.#processing].map(getNamespace);
    let best: { key: string; working: number } | undefined;
    for (const [namespace, keys] of this.#queued) {
      const working = busy.filter((each) => each === namespace).length;
      if (best && best.working <= working) continue;
      for (const key of keys) {
        if (this.#processing.has(key)) continue;
        best = { key, working };
        break;
      }
    }
    return best?.key;
  }

  async #process(key: string): Promise<void> {
    this.forget(key);
    const namespace = getNamespace(key);
    const rest = this.#queued.get(namespace);
    if (rest && this.#queued.delete(namespace)) this.#queued.set(namespace, rest);
    this.#processing.add(key);
    try {
      const outcome = await this.#options.reconcile(key);
      this.#failures.delete(key);
      if (outcome.kind === 'later') this.addAfter(key, outcome.ms);
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      if (!this.#options.signal.aborted) this.#options.onError(error, key);
      this.addAfter(key, backoff(failures, 200, 10_000));
    }
    this.#processing.delete(key);
    this.#dispatch();
  }
}

/** Makes queues that end with one signal. Each logs a reconcile that throws under the words `what`. */
export function createQueueFactory({
  clock,
  signal,
  logger,
}: Pick<WorkQueueOptions, 'clock' | 'signal'> & { logger: Logger }): (
  what: string,
  reconcile: WorkQueueOptions['reconcile'],
  concurrency: number,
) => WorkQueue {
  return (what, reconcile, concurrency) => {
    const onError = (error: unknown, key: string): void => logger.warn({ key, error: getErrorMessage(error) }, what);
    return new WorkQueue({ reconcile, concurrency, clock, signal, onError });
  };
}
