import { sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import type { Collection } from './collection.ts';
import type { KubeObject, LeaseSpec } from './objects.ts';

const DURATION_SECONDS = 15;
const RENEW_MS = 2000;
const LOOK_MS = 1000;

type Lease = KubeObject & { spec: LeaseSpec };

export interface ElectionOptions {
  leases: Collection<Lease>;
  name: string;
  /** `pod@address`, where the address is the one at which workers reach this replica. */
  identity: string;
  clock: Clock;
  onFault: (error: unknown) => void;
}

/**
 * Chooses the replica that drives runs. It only saves wasted work: the log's fence is what keeps two leaders safe.
 * So a leader that can't reach the API server stays one, and is ready when the server is back.
 */
export class Election {
  readonly #options: ElectionOptions;
  /** When the last renewal that succeeded began. */
  #renewedAt = -Infinity;
  #seen?: { lease: Lease; since: number };

  constructor(options: ElectionOptions) {
    this.#options = options;
  }

  /** The address of another replica that holds the Lease. */
  get leaderAddress(): string | undefined {
    const holder = this.#seen?.lease.spec.holderIdentity;
    return holder && holder !== this.#options.identity ? holder.split('@')[1] : undefined;
  }

  /** Whether this replica has renewed the Lease so recently that no other can have taken it. */
  get isCurrent(): boolean {
    return this.#options.clock.now() - this.#renewedAt < DURATION_SECONDS * 1000;
  }

  /** Calls `lead` for each term, with a signal that ends it. On abort it ends the term, then releases the Lease. */
  async run(lead: (term: AbortSignal) => void, signal: AbortSignal): Promise<void> {
    const { clock, onFault } = this.#options;
    let term: AbortController | undefined;
    signal.addEventListener('abort', () => term?.abort());
    let lookedAt = clock.now();
    while (!signal.aborted) {
      try {
        const claim = await this.#claim(AbortSignal.timeout(5000));
        // Another replica may have led between two renewals, and then all that this term remembers is stale.
        if (claim !== 'renewed') {
          term?.abort();
          term = undefined;
        }
        if (claim !== 'lost' && !term && !signal.aborted) lead((term = new AbortController()).signal);
      } catch (error) {
        // Time in which nobody may have been able to renew does not count against the holder.
        if (this.#seen) this.#seen.since = Math.min(clock.now(), this.#seen.since + clock.now() - lookedAt);
        onFault(error);
      }
      lookedAt = clock.now();
      await sleep(clock, term ? RENEW_MS : LOOK_MS, signal);
    }
    const lease = this.#seen?.lease;
    if (lease?.spec.holderIdentity !== this.#options.identity) return;
    await this.#options.leases
      .replace(this.#options.name, { ...lease, spec: {} }, AbortSignal.timeout(3000))
      .catch(onFault);
  }

  async #claim(signal: AbortSignal): Promise<'renewed' | 'acquired' | 'lost'> {
    const { leases, name, identity, clock } = this.#options;
    const lease = await leases.get(name, signal);
    // Expiry is judged by how long this replica has seen no change, so that clocks need not agree.
    if (lease && lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion) {
      this.#seen = { lease, since: clock.now() };
    }
    const holder = lease?.spec.holderIdentity;
    const expired = clock.now() - (this.#seen?.since ?? 0) > DURATION_SECONDS * 1000;
    if (holder && holder !== identity && !expired) return 'lost';
    const began = clock.now();
    const now = new Date(began).toISOString().replace('Z', '000Z');
    const acquireTime = holder === identity ? lease?.spec.acquireTime : now;
    const spec = { holderIdentity: identity, leaseDurationSeconds: DURATION_SECONDS, acquireTime, renewTime: now };
    const written = lease
      ? await leases.replace(name, { ...lease, spec }, signal)
      : await leases.create({ metadata: { name }, spec }, signal);
    if (!written) return 'lost';
    this.#seen = { lease: written, since: clock.now() };
    this.#renewedAt = began;
    return holder === identity ? 'renewed' : 'acquired';
  }
}
