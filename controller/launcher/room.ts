import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { count } from '../../core/input/text.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import { NODES_FULL, NodeShares } from './node-shares.ts';
import { Tenant } from './tenant.ts';
import type { Claim, Place } from './tenant.ts';

export interface PodLimits {
  pods: number;
  podsPerNamespace: number;
  /** True where absent. */
  preemption?: boolean;
}

const NO_NODE: Cause = { reason: 'Unschedulable', message: 'a needed worker has no node' };

/**
 * Decides whose Job may exist. A place is taken while a claim is granted or its Job or pod is seen, so a new leader
 * counts what the last one did from the Jobs alone. Whoever has the fewest pods is next, and early claims come last.
 */
export class Room {
  readonly #limits: PodLimits;
  readonly #clock: Clock;
  /** Only those that have or want a place, the longest unserved first. */
  readonly #tenants = new Map<string, Tenant>();
  /** Needed claims whose pods no node fits. */
  readonly #stranded = new Set<Claim>();
  /** So many of the last places go only to namespaces that have fewer than `#minimum` pods. */
  readonly #reserve: number;
  readonly #minimum: number;
  readonly #nodes: NodeShares;
  #pods = 0;
  #settling = false;

  constructor(limits: PodLimits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
    this.#reserve = Math.floor(Math.min(limits.pods / 4, Math.max(3, limits.pods / 8)));
    this.#minimum = Math.max(1, Math.floor(this.#reserve / 8));
    this.#nodes = new NodeShares({
      clock,
      tenants: () => this.#tenants.values(),
      minimum: this.#minimum,
      preemption: limits.preemption ?? true,
      changed: () => this.#settleSoon(),
    });
  }

  /** Whether the cluster has a Job or a pod in this place that may still run. */
  seen(place: Place, present: boolean): void {
    this.#change(place, (tenant) => tenant.see(place, present));
  }

  /** The claim is granted in its turn, or at once where its Job is there already. */
  ask(claim: Claim): void {
    this.#change(claim, (tenant) => tenant.add(claim));
  }

  /** The claim is no longer early. */
  need(claim: Claim): void {
    this.#change(claim, (tenant) => tenant.promote(claim));
  }

  leave(claim: Claim): void {
    this.#stranded.delete(claim);
    this.#change(claim, (tenant) => tenant.remove(claim));
  }

  /**
   * A ResourceQuota has refused a needed claim's Job or pod. It gives its place back, so that a full namespace holds
   * none that another could use, and the namespace's claims try one at a time until none waits.
   */
  refused(claim: Claim, cause: Cause): void {
    this.#change(claim, (tenant) => {
      tenant.requeue(claim);
      tenant.shortage = Object.assign(tenant.shortage ?? { tries: 0 }, { cause });
      if (!tenant.shortage.cancelPause) this.#pause(tenant);
    });
  }

  /** The claim has deleted its Job, and waits for its turn again. */
  withdrawn(claim: Claim): void {
    this.#change(claim, (tenant) => tenant.requeue(claim));
  }

  /** A pod of the namespace has come or ended, so its quota may let in another. */
  stirred(namespace: string): void {
    const shortage = this.#tenants.get(namespace)?.shortage;
    if (!shortage) return;
    shortage.cancelPause?.();
    Object.assign(shortage, { tries: 0, cancelPause: undefined });
    this.#settleSoon();
  }

  strand(claim: Claim, stranded: boolean): void {
    if (stranded === this.#stranded.has(claim)) return;
    this.#stranded[stranded ? 'add' : 'delete'](claim);
    this.#settleSoon();
  }

  #change({ namespace }: Place, change: (tenant: Tenant) => void): void {
    const tenant = this.#tenants.get(namespace) ?? new Tenant(namespace, (before, now) => this.#count(before, now));
    this.#tenants.set(namespace, tenant);
    change(tenant);
    this.#settleSoon();
  }

  /** Anyone may label a Job as a worker's, so a namespace counts for no more places than it could be granted. */
  #count(before: number, now: number): void {
    const most = Math.min(this.#limits.podsPerNamespace, this.#limits.pods - this.#reserve);
    this.#pods += Math.min(now, most) - Math.min(before, most);
  }

  /** Later, so that a commit's assignments go out first, and all of its orders are judged together. */
  #settleSoon(): void {
    if (this.#settling) return;
    this.#settling = true;
    void this.#clock.yield().then(() => {
      this.#settling = false;
      return this.#settle();
    });
  }

  #settle(): void {
    for (let tenant = this.#next(); tenant; tenant = this.#next()) {
      this.#tenants.delete(tenant.namespace);
      this.#tenants.set(tenant.namespace, tenant);
      if (tenant.shortage) this.#pause(tenant);
      tenant.grantNext();
    }
    if (this.#stranded.size > 0) this.#nodes.notice();
    let crowded = this.#stranded.size > 0 ? NO_NODE : undefined;
    for (const tenant of this.#tenants.values()) {
      if (!tenant.isWaiting && !tenant.shortage?.cancelPause) tenant.shortage = undefined;
      if (tenant.isWaiting && !this.#ownObstacle(tenant)) crowded = this.#installIsFull();
    }
    for (const tenant of this.#tenants.values()) this.#settleRest(tenant, crowded);
  }

  /** `crowded` is why a needed worker lacks a pod that any namespace's early one may be taking. */
  #settleRest(tenant: Tenant, crowded: Cause | undefined): void {
    const own = this.#ownObstacle(tenant);
    if (tenant.isWaiting) tenant.explain(own ?? this.#installIsFull());
    const lack = (tenant.isWaiting ? own : tenant.shortage?.cause) ?? crowded;
    if (lack) tenant.displaceEarly(lack);
    else while (this.#fits(tenant) && tenant.grantEarly());
    const cap = this.#nodes.capOf(tenant.namespace);
    if (tenant.pods > cap) {
      const spare = Math.max(0, cap - tenant.granted.filter(({ pod }) => pod?.node !== undefined).length);
      for (const claim of tenant.unschedulable.slice(spare)) claim.withdraw(NODES_FULL);
    }
    if (tenant.isEmpty) this.#tenants.delete(tenant.namespace);
  }

  #next(): Tenant | undefined {
    let best: Tenant | undefined;
    for (const tenant of this.#tenants.values()) {
      const may = tenant.isWaiting && this.#fits(tenant) && !tenant.shortage?.cancelPause;
      if (may && (!best || tenant.pods < best.pods)) best = tenant;
    }
    return best;
  }

  #fits({ namespace, pods }: Tenant): boolean {
    const free = this.#limits.pods - this.#pods - (pods < this.#minimum ? 0 : this.#reserve);
    return free > 0 && pods < Math.min(this.#limits.podsPerNamespace, this.#nodes.capOf(namespace));
  }

  #ownObstacle({ namespace, pods, shortage }: Tenant): Cause | undefined {
    const limit = this.#limits.podsPerNamespace;
    if (pods >= limit) return full(`the namespace "${namespace}"`, limit, 'podsPerNamespace');
    if (pods >= this.#nodes.capOf(namespace)) return NODES_FULL;
    return shortage?.cancelPause && shortage.cause;
  }

  #installIsFull(): Cause {
    const reserved =
      this.#pods < this.#limits.pods ? `, less ${this.#reserve} reserved for namespaces that have next to none` : '';
    return full('the install', this.#limits.pods, 'pods', reserved);
  }

  #pause({ shortage }: Tenant): void {
    if (!shortage) return;
    shortage.cancelPause = this.#clock.after(backoff(++shortage.tries, 500, 5000), () => {
      shortage.cancelPause = undefined;
      this.#settleSoon();
    });
  }
}

function full(who: string, limit: number, value: keyof PodLimits, reserved = ''): Cause {
  const message = `it waits for its turn: ${who} is at its limit of ${count(limit, 'pod')}${reserved}. Raise limits.${value} in the chart's values to run more at once.`;
  return { reason: QUOTA, message };
}
