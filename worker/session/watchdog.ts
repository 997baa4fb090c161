import { formatDuration } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Cause } from '../../core/run/report.ts';

/** An activity that lasts this long is recorded in the run's log, so that users can see it. */
const LONG_ACTIVITY_MS = 10_000;

interface StallWatchdogOptions {
  clock: Clock;
  stallTimeoutMs: number;
  /** Set if the previous attempt stalled. The step stays stalled until it makes progress. */
  stalled?: Cause;
  onLongActivity: (activity: string) => void;
  /** Called with a cause when the step stalls and should be nudged, and without one when it recovers. */
  onStallChange: (stall: Cause | undefined) => void;
  /** Called if the step is still stalled one timeout after the nudge. */
  onTimeout: (stall: Cause) => void;
}

/** Detects stalled attempts. Only the worker can tell a stall from a wait for the controller. */
export class StallWatchdog {
  readonly #options: StallWatchdogOptions;
  #stall?: Cause;
  #nudged = false;
  #progressAt: number;
  #activity?: { text: string; since: number; reported: boolean };
  #pauses = 0;
  #pausedAt = 0;
  #cancel = (): void => {};

  constructor(options: StallWatchdogOptions) {
    this.#options = options;
    this.#stall = options.stalled;
    this.#progressAt = options.clock.now();
    this.#check();
  }

  /** Returns whether the activity changed. */
  setActivity(text: string): boolean {
    if (this.#activity?.text === text) return false;
    this.#activity = { text, since: this.#options.clock.now(), reported: false };
    return true;
  }

  progress(): void {
    this.#progressAt = this.#pausedAt = this.#options.clock.now();
    this.#nudged = false;
    if (this.#stall) this.#options.onStallChange((this.#stall = undefined));
  }

  clearActivity(): void {
    this.#activity = undefined;
  }

  async pauseDuring<T>(wait: Promise<T>): Promise<T> {
    const { clock } = this.#options;
    if (this.#pauses++ === 0) this.#pausedAt = clock.now();
    try {
      return await wait;
    } finally {
      if (--this.#pauses === 0) this.#progressAt += clock.now() - this.#pausedAt;
    }
  }

  stop(): void {
    this.#cancel();
  }

  #check(): void {
    const { clock, stallTimeoutMs, onLongActivity, onStallChange, onTimeout } = this.#options;
    const now = clock.now();
    const idleMs = (this.#pauses > 0 ? this.#pausedAt : now) - this.#progressAt;
    const leftMs = stallTimeoutMs * (this.#nudged ? 2 : 1) - idleMs;
    if (leftMs <= 0 && this.#nudged) return onTimeout(this.#describeStall(idleMs, ', though it was nudged'));
    const nextMs = leftMs > 0 && this.#pauses === 0 ? leftMs : stallTimeoutMs;
    this.#cancel = clock.after(Math.min(nextMs, stallTimeoutMs, LONG_ACTIVITY_MS / 2), () => this.#check());
    const activity = this.#activity;
    if (activity && !activity.reported && now - activity.since >= LONG_ACTIVITY_MS) {
      activity.reported = true;
      onLongActivity(activity.text);
    }
    if (leftMs > 0) return;
    // The nudge gets a full stall timeout to take effect, even if this timer fired late.
    this.#progressAt += idleMs - stallTimeoutMs;
    this.#nudged = true;
    onStallChange((this.#stall = this.#describeStall(stallTimeoutMs, '')));
  }

  #describeStall(idleMs: number, remark: string): Cause {
    const { stallTimeoutMs } = this.#options;
    const during = this.#activity ? ` (${this.#activity.text})` : '';
    const quiet = formatDuration(Math.min(idleMs, 2 * stallTimeoutMs));
    const message = `it has made no progress for ${quiet}${during}${remark}. Raise "stallTimeout" if it needs longer.`;
    return { reason: 'Stalled', message };
  }
}
