import type { Logger } from 'pino';
import { backoff, type Clock } from '../core/clock.ts';
import { getErrorMessage } from '../core/parse/diagnostics.ts';

/** How a reconcile ends. A reconcile that throws is retried with backoff. */
export type ReconcileResult = { kind: 'done' } | { kind: 'later'; ms: number };

export const RECONCILE_DONE: ReconcileResult = { kind: 'done' };

interface WorkQueueOptions {
  reconcile: (key: string) => Promise<ReconcileResult>;
  onError: (error: unknown, key: string) => void;
  concurrency: number;
  clock: Clock;
  signal: AbortSignal;
}

/** All keys that are not of the form `namespace/name` count as one namespace. */
const getNamespace = (key: string): string => key.slice(0, key.indexOf('/') + 1);

/**
 * A queue of keys to reconcile. A key is never processed concurrently, and a key added while it is being processed is
 * processed again. The namespace with the fewest keys in progress goes next, so one namespace's backlog doesn't delay
 * the others.
 */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  /** By namespace, the least recently served first. */
  readonly #queued = new Map<string, Set<string>>();
  readonly #processing = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  #started = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    options.signal.addEventListener('abort', () => this.#timers.forEach(({ cancel }) => cancel()));
  }

  /** Keys are only queued until this is called. */
  start(): void {
    this.#started = true;
    this.#dispatch();
  }

  add(key: string): void {
    const namespace = getNamespace(key);
    this.#queued.set(namespace, (this.#queued.get(namespace) ?? new Set<string>()).add(key));
    queueMicrotask(() => this.#dispatch());
  }

  /** Removes a key that no longer needs reconciling. */
  forget(key: string): void {
    const keys = this.#queued.get(getNamespace(key));
    if (keys?.delete(key) && keys.size === 0) this.#queued.delete(getNamespace(key));
  }

  /** The number of queued keys. */
  get depth(): number {
    return [...this.#queued.values()].reduce((sum, { size }) => sum + size, 0);
  }

  /** A key has at most one timer. The earlier deadline wins. */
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

/** Returns a factory for queues that stop on one signal. Each queue logs a failed reconcile with the message `what`. */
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
