import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { sleep, type Clock } from '../../core/clock.ts';
import { RATE_WINDOW_MS } from '../../core/run/spending.ts';
import { isFinalPhase } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { RateLimiter } from '../../engine/driver/rate-limiter.ts';

interface NamespaceState {
  limiter: RateLimiter;
  /** The UIDs of runs that may have called a model under an earlier leader, and whose logs are not replayed yet. */
  unreplayed: Set<string>;
  /** The number of runs that use the limiter, or used it within the last window. */
  references: number;
}

/** Times in a status are truncated to the second. */
const ROUNDING_MS = 1000;

/** The model call rate limiter of each namespace that had an open run in the last minute. */
export class NamespaceRateLimiters {
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #holdsLease?: () => boolean;
  readonly #namespaces = new Map<string, NamespaceState>();

  constructor(clock: Clock, signal: AbortSignal, holdsLease?: () => boolean) {
    this.#clock = clock;
    this.#signal = signal;
    this.#holdsLease = holdsLease;
  }

  get size(): number {
    return this.#namespaces.size;
  }

  /** Marks each limiter incomplete until these runs are replayed, or their calls have left the window. */
  takeOver(workflows: Iterable<WorkflowObject>): void {
    const since = this.#clock.now() - RATE_WINDOW_MS - ROUNDING_MS;
    for (const { metadata, status } of workflows) {
      if (isFinalPhase(status?.phase) && Date.parse(status?.completionTime ?? '') < since) continue;
      const state = this.#getOrCreate(metadata.namespace);
      state.unreplayed.add(metadata.uid);
      state.limiter.complete = false;
    }
    for (const [namespace, state] of this.#namespaces) {
      state.references++;
      this.#afterWindow(() => {
        state.unreplayed.clear();
        state.limiter.complete = true;
        this.#release(namespace, state);
      });
    }
  }

  /** True if the limiter needs the run's log, even if the run has ended. */
  needsReplay({ namespace, uid }: RunRef): boolean {
    return this.#namespaces.get(namespace)?.unreplayed.has(uid) ?? false;
  }

  /** Call this once the run's calls are counted, or the run is deleted. */
  markReplayed({ namespace, uid }: RunRef): void {
    const state = this.#namespaces.get(namespace);
    if (state?.unreplayed.delete(uid)) state.limiter.complete = state.unreplayed.size === 0;
  }

  /** Returns the namespace's limiter, which is kept for at least a window after `closing` aborts. */
  acquire(namespace: string, closing: AbortSignal): RateLimiter {
    closing.throwIfAborted();
    const state = this.#getOrCreate(namespace);
    state.references++;
    closing.addEventListener('abort', () => this.#afterWindow(() => this.#release(namespace, state)));
    return state.limiter;
  }

  #getOrCreate(namespace: string): NamespaceState {
    const known = this.#namespaces.get(namespace);
    const state = known ?? { limiter: new RateLimiter(this.#holdsLease), unreplayed: new Set<string>(), references: 0 };
    this.#namespaces.set(namespace, state);
    return state;
  }

  #release(namespace: string, state: NamespaceState): void {
    if (--state.references === 0) this.#namespaces.delete(namespace);
  }

  #afterWindow(action: () => void): void {
    void sleep(this.#clock, RATE_WINDOW_MS, this.#signal).then(action);
  }
}
