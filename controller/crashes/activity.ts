import { z } from 'zod';
import type { Clock } from '../../core/clock.ts';
import type { Store } from '../store/store.ts';

/** What the controller was doing, as its container's termination message has it. */
export const activitySchema = z.object({
  at: z.number(),
  /** UIDs, the most recently active last. */
  runs: z.array(z.string()),
  /** Whether the one run named is the only likely cause of a crash now. */
  alone: z.boolean(),
});

export interface ActivityOptions {
  clock: Clock;
  /** Replaces the message at once, so that it outlives a crash. */
  write: (message: string) => void;
  /** Whether so much memory is free that a run which exhausts it must have taken most of it. */
  hasSpareMemory: () => boolean;
}

/** A run stays listed this long after a call, since parsing what the call read comes after it. */
const LINGER_MS = 1000;
const MOST_LISTED = 8;

/** Keeps the runs that the controller is working on in its termination message, which the kubelet saves after a crash. */
export class Activity {
  readonly #options: ActivityOptions;
  readonly #runs = new Map<string, { calls: number; at: number; hadSpareMemory: boolean }>();
  #isolated?: string;
  #written = '';
  #sweeping = false;

  constructor(options: ActivityOptions) {
    this.#options = options;
  }

  async during<T>(uid: string, work: () => Promise<T>): Promise<T> {
    this.#count(uid, 1);
    try {
      return await work();
    } finally {
      this.#count(uid, -1);
    }
  }

  isActive(uid: string): boolean {
    return this.#runs.has(uid);
  }

  /** Says that no other run is open, until it is called without one. */
  isolate(uid: string | undefined): void {
    this.#isolated = uid;
    this.#sweep();
  }

  #count(uid: string, calls: number): void {
    const { clock, hasSpareMemory } = this.#options;
    const known = this.#runs.get(uid) ?? { calls: 0, hadSpareMemory: hasSpareMemory() };
    this.#runs.delete(uid);
    this.#runs.set(uid, { ...known, calls: known.calls + calls, at: clock.now() });
    this.#write();
  }

  /** It also renews the message's time, so that an old one shows a blocked event loop. */
  #sweep(): void {
    const now = this.#options.clock.now();
    for (const [uid, { calls, at }] of this.#runs) if (calls === 0 && now - at >= LINGER_MS) this.#runs.delete(uid);
    this.#written = '';
    this.#write();
  }

  #write(): void {
    const { clock, write } = this.#options;
    const runs = this.#isolated === undefined ? [...this.#runs.keys()].slice(-MOST_LISTED) : [this.#isolated];
    const [first] = this.#runs.values();
    const alone = this.#isolated !== undefined || (runs.length === 1 && first?.hadSpareMemory === true);
    if (this.#written !== (this.#written = `${runs.join()} ${alone}`))
      write(JSON.stringify({ at: clock.now(), runs, alone }));
    if (this.#sweeping || runs.length === 0) return;
    this.#sweeping = true;
    clock.after(LINGER_MS / 2, () => {
      this.#sweeping = false;
      this.#sweep();
    });
  }
}

/** The same store, whose calls count as work on this run. */
export function trackStore<S extends Store>(activity: Activity | undefined, uid: string, store: S): S {
  if (!activity) return store;
  const tracked: Store = {
    create: (...request) => activity.during(uid, () => store.create(...request)),
    read: (...request) => activity.during(uid, () => store.read(...request)),
    list: (...request) => activity.during(uid, () => store.list(...request)),
    blobs: {
      put: (...request) => activity.during(uid, () => store.blobs.put(...request)),
      get: (...request) => activity.during(uid, () => store.blobs.get(...request)),
    },
  };
  return { ...store, ...tracked };
}
