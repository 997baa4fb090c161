import { sleepUnlessAborted, type KubeClock } from './clock.ts';
import type { LeaseObject } from './objects.ts';
import type { ResourceClient } from './resource-client.ts';

const DURATION_SECONDS = 15;
const RENEW_MS = 2000;
const RETRY_MS = 1000;

export interface LeaderElectorOptions {
  leases: ResourceClient<LeaseObject>;
  name: string;
  /** `pod@address`, where the address is the one at which clients reach this replica. */
  identity: string;
  clock: KubeClock;
  onError: (error: unknown) => void;
}

/**
 * Elects a leader through a Lease. The election only avoids duplicate work: callers must fence their own writes. A
 * leader that can't reach the API server therefore keeps leading, and is ready when the server is back.
 */
export class LeaderElector {
  readonly #options: LeaderElectorOptions;
  /** When the last successful renewal started. */
  #renewedAt = -Infinity;
  #observed?: { lease: LeaseObject; since: number };

  constructor(options: LeaderElectorOptions) {
    this.#options = options;
  }

  /** The leader's address, if another replica holds the Lease. */
  get leaderAddress(): string | undefined {
    const holder = this.#observed?.lease.spec.holderIdentity;
    return holder && holder !== this.#options.identity ? holder.split('@')[1] : undefined;
  }

  /** True if this replica renewed the Lease so recently that no other replica can have acquired it. */
  get isCurrent(): boolean {
    return this.#options.clock.now() - this.#renewedAt < DURATION_SECONDS * 1000;
  }

  /**
   * Calls `lead` on each election win, with a signal that aborts when leadership ends. On abort, releases the Lease.
   */
  async run(lead: (leading: AbortSignal) => void, signal: AbortSignal): Promise<void> {
    const { leases, name, identity, clock, onError } = this.#options;
    let leading: AbortController | undefined;
    signal.addEventListener('abort', () => leading?.abort());
    let checkedAt = clock.now();
    while (!signal.aborted) {
      try {
        const result = await this.#tryAcquireOrRenew(AbortSignal.timeout(5000));
        // Another replica may have led between two renewals, which makes all of this leader's state stale.
        if (result !== 'renewed') {
          leading?.abort();
          leading = undefined;
        }
        if (result !== 'lost' && !leading && !signal.aborted) lead((leading = new AbortController()).signal);
      } catch (error) {
        // Time during which the API server may have been unreachable for everyone doesn't count against the holder.
        if (this.#observed)
          this.#observed.since = Math.min(clock.now(), this.#observed.since + clock.now() - checkedAt);
        onError(error);
      }
      checkedAt = clock.now();
      await sleepUnlessAborted(clock, leading ? RENEW_MS : RETRY_MS, signal);
    }
    const lease = this.#observed?.lease;
    if (lease?.spec.holderIdentity !== identity) return;
    await leases.replace(name, { ...lease, spec: {} }, AbortSignal.timeout(3000)).catch(onError);
  }

  async #tryAcquireOrRenew(signal: AbortSignal): Promise<'renewed' | 'acquired' | 'lost'> {
    const { leases, name, identity, clock } = this.#options;
    const lease = await leases.get(name, signal);
    // Expiry is measured as the time for which this replica has observed no change, so clocks need not agree.
    if (lease && lease.metadata.resourceVersion !== this.#observed?.lease.metadata.resourceVersion) {
      this.#observed = { lease, since: clock.now() };
    }
    const holder = lease?.spec.holderIdentity;
    const expired = clock.now() - (this.#observed?.since ?? 0) > DURATION_SECONDS * 1000;
    if (holder && holder !== identity && !expired) return 'lost';
    const startedAt = clock.now();
    const now = new Date(startedAt).toISOString().replace('Z', '000Z');
    const acquireTime = holder === identity ? lease?.spec.acquireTime : now;
    const spec = { holderIdentity: identity, leaseDurationSeconds: DURATION_SECONDS, acquireTime, renewTime: now };
    const written = lease
      ? await leases.replace(name, { ...lease, spec }, signal)
      : await leases.create({ metadata: { name }, spec }, signal);
    if (!written) return 'lost';
    this.#observed = { lease: written, since: clock.now() };
    this.#renewedAt = startedAt;
    return holder === identity ? 'renewed' : 'acquired';
  }
}
