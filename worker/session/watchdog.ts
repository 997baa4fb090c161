import { formatDuration } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { STALLED } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';

/** An activity that lasts this long is put in the log, so that people see it. */
const NOTE_AFTER_MS = 10_000;

export interface WatchdogOptions {
  clock: Clock;
  stallTimeoutMs: number;
  /** Set where the last attempt ended stalled. The step is so still, until it makes progress. */
  stalled?: Cause;
  lasting: (activity: string) => void;
  /** The step is stalled and is to be nudged or, without a cause, it has recovered. */
  changed: (stall: Cause | undefined) => void;
  /** The nudge did not help. */
  giveUp: (stall: Cause) => void;
}

/** Watches an attempt's progress. It runs in the worker, which alone knows a wait for the controller from a stall. */
export class Watchdog {
  readonly #options: WatchdogOptions;
  #stall?: Cause;
  #nudged = false;
  #progressAt: number;
  #activity?: { text: string; since: number; noted: boolean };
  #excuses = 0;
  #excusedAt = 0;
  #cancel = (): void => {};

  constructor(options: WatchdogOptions) {
    this.#options = options;
    this.#stall = options.stalled;
    this.#progressAt = options.clock.now();
    this.#check();
  }

  /** Whether this is another activity than the last. */
  doing(text: string): boolean {
    if (this.#activity?.text === text) return false;
    this.#activity = { text, since: this.#options.clock.now(), noted: false };
    return true;
  }

  progress(): void {
    this.#progressAt = this.#excusedAt = this.#options.clock.now();
    this.#nudged = false;
    if (this.#stall) this.#options.changed((this.#stall = undefined));
  }

  /** A checkpoint ends the activity that led to it. */
  rest(): void {
    this.#activity = undefined;
  }

  async excuse<T>(wait: Promise<T>): Promise<T> {
    const { clock } = this.#options;
    if (this.#excuses++ === 0) this.#excusedAt = clock.now();
    try {
      return await wait;
    } finally {
      if (--this.#excuses === 0) this.#progressAt += clock.now() - this.#excusedAt;
    }
  }

  stop(): void {
    this.#cancel();
  }

  #check(): void {
    const { clock, stallTimeoutMs, lasting, changed, giveUp } = this.#options;
    const now = clock.now();
    const quietMs = (this.#excuses > 0 ? this.#excusedAt : now) - this.#progressAt;
    const leftMs = stallTimeoutMs * (this.#nudged ? 2 : 1) - quietMs;
    if (leftMs <= 0 && this.#nudged) return giveUp(this.#cause(quietMs, ', though it was nudged'));
    const nextMs = leftMs > 0 && this.#excuses === 0 ? leftMs : stallTimeoutMs;
    this.#cancel = clock.after(Math.min(nextMs, stallTimeoutMs, NOTE_AFTER_MS / 2), () => this.#check());
    const activity = this.#activity;
    if (activity && !activity.noted && now - activity.since >= NOTE_AFTER_MS) {
      activity.noted = true;
      lasting(activity.text);
    }
    if (leftMs > 0) return;
    // The nudge has a whole stall timeout to work, however late it comes.
    this.#progressAt += quietMs - stallTimeoutMs;
    this.#nudged = true;
    changed((this.#stall = this.#cause(stallTimeoutMs, '')));
  }

  #cause(quietMs: number, remark: string): Cause {
    const { stallTimeoutMs } = this.#options;
    const during = this.#activity ? ` (${this.#activity.text})` : '';
    const quiet = formatDuration(Math.min(quietMs, 2 * stallTimeoutMs));
    const message = `it has made no progress for ${quiet}${during}${remark}. Raise "stallTimeout" if it needs longer.`;
    return { reason: STALLED, message };
  }
}
