import { toErrorText, type ControllerContext } from './client.ts';
import { getBackoffMs } from './clock.ts';

/** How a reconcile ends. A reconcile that throws is treated as `retry`. */
export type ReconcileResult =
  | { kind: 'done' }
  /** Reconcile again after a delay, even if nothing changes. */
  | { kind: 'requeueAfter'; ms: number }
  /** A transient error. It is reported, and the key is retried with exponential backoff. */
  | { kind: 'retry'; error: unknown }
  /** An error that retrying can't fix. It is reported, and the key waits until it is added again. */
  | { kind: 'terminal'; error: unknown };

export const RECONCILE_DONE: ReconcileResult = { kind: 'done' };

export const requeueAfter = (ms: number): ReconcileResult => ({ kind: 'requeueAfter', ms });

type QueueContext = Omit<ControllerContext, 'api'>;
type Reconcile = (key: string) => Promise<ReconcileResult>;

/** All keys that are not of the form `namespace/name` count as one namespace. */
const getNamespace = (key: string): string => key.slice(0, key.indexOf('/') + 1);

/**
 * A queue of keys to reconcile. A key is never processed concurrently, and a key added while it is being processed is
 * processed again. The namespace with the fewest keys in progress goes next, so one namespace's backlog doesn't delay
 * the others.
 */
export class WorkQueue {
  readonly #context: QueueContext;
  readonly #errorMessage: string;
  readonly #concurrency: number;
  readonly #reconcile: Reconcile;
  /** By namespace, the least recently served first. */
  readonly #queued = new Map<string, Set<string>>();
  readonly #processing = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { at: number; cancel: () => void }>();
  #started = false;

  /** Each failed reconcile is logged with `errorMessage`. */
  constructor(context: QueueContext, errorMessage: string, concurrency: number, reconcile: Reconcile) {
    this.#context = context;
    this.#errorMessage = errorMessage;
    this.#concurrency = concurrency;
    this.#reconcile = reconcile;
    context.signal.addEventListener('abort', () => this.#timers.forEach(({ cancel }) => cancel()));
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
    const { clock, signal } = this.#context;
    const at = clock.now() + ms;
    const timer = this.#timers.get(key);
    if (signal.aborted || (timer && timer.at <= at)) return;
    timer?.cancel();
    const fire = (): void => {
      this.#timers.delete(key);
      this.add(key);
    };
    this.#timers.set(key, { at, cancel: clock.after(ms, fire) });
  }

  #dispatch(): void {
    if (!this.#started || this.#context.signal.aborted) return;
    while (this.#processing.size < this.#concurrency) {
      const key = this.#next();
      if (key === undefined) return;
      void this.#process(key);
    }
  }

  #next(): string | undefined {
    const busy = [...this.#processing].map(getNamespace);
    let best: { key: string; inProgress: number } | undefined;
    for (const [namespace, keys] of this.#queued) {
      const inProgress = busy.filter((each) => each === namespace).length;
      if (best && best.inProgress <= inProgress) continue;
      for (const key of keys) {
        if (this.#processing.has(key)) continue;
        best = { key, inProgress };
        break;
      }
    }
    return best?.key;
  }

  async #process(key: string): Promise<void> {
    this.forget(key);
    const namespace = getNamespace(key);
    // Move the namespace to the back.
    const rest = this.#queued.get(namespace);
    if (rest && this.#queued.delete(namespace)) this.#queued.set(namespace, rest);
    this.#processing.add(key);
    let result: ReconcileResult;
    try {
      result = await this.#reconcile(key);
    } catch (error) {
      result = { kind: 'retry', error };
    }
    this.#handleResult(key, result);
    this.#processing.delete(key);
    this.#dispatch();
  }

  #handleResult(key: string, result: ReconcileResult): void {
    const { signal, logger } = this.#context;
    if ('error' in result && !signal.aborted)
      logger.warn({ key, error: toErrorText(result.error) }, this.#errorMessage);
    if (result.kind === 'retry') {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      return this.addAfter(key, getBackoffMs(failures, 200, 10_000));
    }
    this.#failures.delete(key);
    if (result.kind === 'requeueAfter') this.addAfter(key, result.ms);
  }
}
