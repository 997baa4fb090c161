import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import type { PodScheduling } from './scheduling.ts';
import type { Claim, Tenant } from './tenant.ts';

/** Most pods find a node within this time, and nothing is done for them. */
export const NOTICE_MS = 2000;
/** How long a namespace's pods have to end by themselves before one is preempted. */
export const PREEMPT_AFTER_MS = 10_000;
/** How long a cap lasts. Without one, the nodes would fill again between two steps of a run. */
export const CAP_MS = 90_000;
const LONGEST_PAUSE_MS = 600_000;
/** For one pod. */
const MOST_VICTIMS = 10;

export const NODES_FULL: Cause = {
  reason: QUOTA,
  message:
    'it waits for its turn: the nodes are full, and a namespace with fewer pods needs room. Add nodes to run more at once.',
};

const PREEMPTED: Cause = {
  reason: 'Preempted',
  message: 'its pod was stopped, since the nodes are full and a namespace with fewer pods had waited for room',
};

export interface NodeSharesOptions {
  clock: Clock;
  tenants(): Iterable<Tenant>;
  /** Room is made for a namespace that has fewer pods than this on nodes. */
  minimum: number;
  preemption: boolean;
  /** Called when a cap has changed. */
  changed(): void;
}

type Scheduled = { claim: Claim; pod: PodScheduling };

const scheduledIn = (tenant: Tenant): Scheduled[] =>
  tenant.granted.flatMap((claim) => (claim.pod?.node === undefined ? [] : { claim, pod: claim.pod }));

/**
 * Makes room on full nodes for a namespace that has next to no pods. The scheduler serves pending pods in their order,
 * so the other namespaces are first capped at the pods that they have, and the largest at fewer. If none of its pods
 * then ends in time, it loses its newest.
 */
export class NodeShares {
  readonly #options: NodeSharesOptions;
  readonly #caps = new Map<string, { pods: number; cancel: () => void }>();
  /** For a namespace whose pod found no node though room was made: something else took it, and may again. */
  readonly #failures = new WeakMap<Tenant, { count: number; notBefore: number }>();
  #busy = false;

  constructor(options: NodeSharesOptions) {
    this.#options = options;
  }

  /** The most pods that the namespace may have just now. */
  capOf(namespace: string): number {
    return this.#caps.get(namespace)?.pods ?? Infinity;
  }

  /** Called when a needed pod has no node. */
  notice(): void {
    if (!this.#busy) this.#after(NOTICE_MS, () => this.#serveNext());
  }

  #after(ms: number, action: () => void): void {
    this.#busy = true;
    this.#options.clock.after(ms, () => {
      this.#busy = false;
      action();
    });
  }

  #serveNext(): void {
    const { clock, minimum } = this.#options;
    const tenants = [...this.#options.tenants()]
      .map((tenant) => ({ tenant, pods: scheduledIn(tenant) }))
      .sort((a, b) => a.pods.length - b.pods.length || a.tenant.pods - b.tenant.pods);
    for (const { tenant, pods } of tenants) {
      if (pods.length >= minimum || (this.#failures.get(tenant)?.notBefore ?? 0) > clock.now()) continue;
      for (const claim of tenant.unschedulable) {
        for (const donor of tenants.toReversed()) {
          const victims = victimsFor(claim.pod, donor.pods, donor.pods.length - pods.length - 1);
          if (!victims) continue;
          for (const other of tenants) {
            if (other.tenant !== tenant && other.tenant.pods >= minimum)
              this.#cap(other.tenant, Math.max(minimum, other.pods.length));
          }
          this.#cap(donor.tenant, donor.pods.length - victims.length);
          this.#options.changed();
          return this.#after(PREEMPT_AFTER_MS, () => this.#preempt(tenant, claim, donor.tenant));
        }
      }
    }
    if (tenants.some(({ tenant }) => tenant.unschedulable.length > 0)) this.notice();
  }

  #preempt(tenant: Tenant, claim: Claim, donor: Tenant): void {
    const waits = (): boolean => tenant.unschedulable.includes(claim);
    if (!waits()) return this.#served(tenant);
    const pods = scheduledIn(donor);
    const victims = this.#options.preemption
      ? victimsFor(claim.pod, pods, pods.length - this.capOf(donor.namespace))
      : [];
    for (const victim of victims ?? []) victim.preempted(PREEMPTED);
    // A preempted pod has 5 s to stop, and the scheduler waits up to 10 s between its tries.
    this.#after(2 * PREEMPT_AFTER_MS, () => {
      if (!waits()) return this.#served(tenant);
      const count = (this.#failures.get(tenant)?.count ?? 0) + 1;
      const notBefore = this.#options.clock.now() + backoff(count, PREEMPT_AFTER_MS, LONGEST_PAUSE_MS);
      this.#failures.set(tenant, { count, notBefore });
      this.#serveNext();
    });
  }

  #served(tenant: Tenant): void {
    this.#failures.delete(tenant);
    this.#serveNext();
  }

  #cap({ namespace }: Tenant, pods: number): void {
    this.#caps.get(namespace)?.cancel();
    const cancel = this.#options.clock.after(CAP_MS, () => {
      this.#caps.delete(namespace);
      this.#options.changed();
    });
    this.#caps.set(namespace, { pods, cancel });
  }
}

/** At most so many of these pods, on one node, whose requests cover the wanted one's. A pod that is too large gets none. */
function victimsFor(wanted: PodScheduling | undefined, pods: Scheduled[], most: number): Claim[] | undefined {
  if (!wanted || most < 1) return undefined;
  // An agent goes on from its last turn, but a command may have to start again.
  const candidates = pods
    .filter(({ pod }) => pod.placement === wanted.placement)
    .sort((a, b) => Number(a.pod.runsCommands) - Number(b.pod.runsCommands) || b.pod.createdAt - a.pod.createdAt);
  const byNode = new Map<string | undefined, Scheduled[]>();
  for (const candidate of candidates) {
    const chosen = [...(byNode.get(candidate.pod.node) ?? []), candidate];
    if (chosen.length > Math.min(most, MOST_VICTIMS)) continue;
    byNode.set(candidate.pod.node, chosen);
    const freed = (resource: string): number => chosen.reduce((sum, { pod }) => sum + (pod.requests[resource] ?? 0), 0);
    if (wanted.lacks.every((resource) => freed(resource) >= (wanted.requests[resource] ?? 0)))
      return chosen.map(({ claim }) => claim);
  }
  return undefined;
}
