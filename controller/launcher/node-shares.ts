import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import type { PodScheduling } from './scheduling.ts';
import type { Claim, Tenant } from './tenant.ts';

/** Most pods find a node within this time, and nothing is done for them. */
const NOTICE_MS = 2000;
/** How long a namespace's pods have to end by themselves before one is preempted. */
const PREEMPT_AFTER_MS = 10_000;
/** A preempted pod has 5 s to stop, and the scheduler waits up to 10 s between its tries. */
const SCHEDULED_WITHIN_MS = 30_000;
/** Until then a step shows the scheduler's own reason. */
const QUEUED_AFTER_MS = 30_000;
const LOOK_MS = 500;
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

interface Plan {
  tenant: Tenant;
  claim: Claim;
  donor: Tenant;
  /** How many pods the donor keeps. */
  keeps: number;
}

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

  /** Called while a needed pod has no node. */
  notice(): void {
    if (this.#busy) return;
    this.#busy = true;
    void this.#serveAll().finally(() => (this.#busy = false));
  }

  /** One pod at a time, so that the room that is made goes to the pod that it was made for. */
  async #serveAll(): Promise<void> {
    do {
      await this.#pause(NOTICE_MS);
      this.#markQueued();
      const plan = this.#plan();
      if (plan) await this.#makeRoom(plan);
    } while ([...this.#options.tenants()].some(({ unschedulable }) => unschedulable.length > 0));
  }

  /** A pod that will fit once other workers' pods have ended only waits for its turn, and must not fail for that. */
  #markQueued(): void {
    const tenants = [...this.#options.tenants()];
    const pods = tenants.flatMap(scheduledIn);
    for (const claim of tenants.flatMap(({ unschedulable }) => unschedulable)) {
      const waited = this.#options.clock.now() - (claim.pod?.createdAt ?? Infinity);
      claim.queued(waited >= QUEUED_AFTER_MS && victimsFor(claim.pod, pods, Infinity) !== undefined);
    }
  }

  /** For the namespace with the fewest pods, at the cost of the one with the most, which keeps at least as many. */
  #plan(): Plan | undefined {
    const { clock, minimum } = this.#options;
    const tenants = [...this.#options.tenants()]
      .map((tenant) => ({ tenant, pods: scheduledIn(tenant) }))
      .sort((a, b) => a.pods.length - b.pods.length || a.tenant.pods - b.tenant.pods);
    for (const { tenant, pods } of tenants) {
      if (pods.length >= minimum || (this.#failures.get(tenant)?.notBefore ?? 0) > clock.now()) continue;
      for (const claim of tenant.unschedulable) {
        for (const donor of tenants.toReversed()) {
          const victims = victimsFor(
            claim.pod,
            donor.pods,
            Math.min(donor.pods.length - pods.length - 1, MOST_VICTIMS),
          );
          if (victims) return { tenant, claim, donor: donor.tenant, keeps: donor.pods.length - victims.length };
        }
      }
    }
    return undefined;
  }

  async #makeRoom({ tenant, claim, donor, keeps }: Plan): Promise<void> {
    const { clock, minimum, preemption } = this.#options;
    const others = [...this.#options.tenants()].filter(
      (each) => each !== tenant && each !== donor && each.pods >= minimum,
    );
    for (const other of others) this.#cap(other, scheduledIn(other).length);
    this.#cap(donor, keeps);
    let served = await this.#stopsWaiting(tenant, claim, PREEMPT_AFTER_MS);
    if (!served && preemption) {
      const pods = scheduledIn(donor);
      for (const victim of victimsFor(claim.pod, pods, pods.length - keeps) ?? []) victim.preempted(PREEMPTED);
      served = await this.#stopsWaiting(tenant, claim, SCHEDULED_WITHIN_MS);
    }
    for (const other of others) this.#cap(other, Math.max(minimum, this.capOf(other.namespace)));
    if (served) return void this.#failures.delete(tenant);
    const count = (this.#failures.get(tenant)?.count ?? 0) + 1;
    this.#failures.set(tenant, { count, notBefore: clock.now() + backoff(count, PREEMPT_AFTER_MS, LONGEST_PAUSE_MS) });
  }

  async #stopsWaiting(tenant: Tenant, claim: Claim, withinMs: number): Promise<boolean> {
    for (let waited = 0; waited < withinMs; waited += LOOK_MS) {
      await this.#pause(LOOK_MS);
      if (!tenant.unschedulable.includes(claim)) return true;
    }
    return false;
  }

  #pause(ms: number): Promise<void> {
    return new Promise((resolve) => this.#options.clock.after(ms, resolve));
  }

  #cap({ namespace }: Tenant, pods: number): void {
    this.#caps.get(namespace)?.cancel();
    const cancel = this.#options.clock.after(CAP_MS, () => {
      this.#caps.delete(namespace);
      this.#options.changed();
    });
    this.#caps.set(namespace, { pods, cancel });
    this.#options.changed();
  }
}

/** At most so many of these pods, on one node, whose requests cover the wanted one's. A pod that is too large gets none. */
function victimsFor(wanted: PodScheduling | undefined, pods: Scheduled[], most: number): Claim[] | undefined {
  if (!wanted || most < 1) return undefined;
  // An agent goes on from its last turn, but a command may have to start again.
  const candidates = pods
    .filter(({ pod }) => pod.placement === wanted.placement)
    .sort((a, b) => Number(a.pod.runsCommands) - Number(b.pod.runsCommands) || b.pod.createdAt - a.pod.createdAt);
  const byNode = new Map<string | undefined, { chosen: Claim[]; lacking: number[] }>();
  const amounts = ({ requests }: PodScheduling): number[] => wanted.lacks.map((resource) => requests[resource] ?? 0);
  for (const { claim, pod } of candidates) {
    const node = byNode.get(pod.node) ?? { chosen: [], lacking: amounts(wanted) };
    byNode.set(pod.node, node);
    if (node.chosen.push(claim) > most) continue;
    node.lacking = amounts(pod).map((freed, index) => (node.lacking[index] ?? 0) - freed);
    if (node.lacking.every((amount) => amount <= 0)) return node.chosen;
  }
  return undefined;
}
