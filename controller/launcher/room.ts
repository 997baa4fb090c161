import { backoff } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { count } from '../../core/input/text.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import { Tenant } from './tenant.ts';
import type { Claim, Place } from './tenant.ts';

export interface PodLimits {
  pods: number;
  podsPerNamespace: number;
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
  #pods = 0;
  #settling = false;

  constructor(limits: PodLimits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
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
    const tenant = this.#tenants.get(namespace) ?? new Tenant(namespace, (by) => (this.#pods += by));
    this.#tenants.set(namespace, tenant);
    change(tenant);
    this.#settleSoon();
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

  #fits({ pods }: Tenant): boolean {
    return this.#pods < this.#limits.pods && pods < this.#limits.podsPerNamespace;
  }

  #ownObstacle({ namespace, pods, shortage }: Tenant): Cause | undefined {
    const limit = this.#limits.podsPerNamespace;
    if (pods >= limit) return full(`the namespace "${namespace}"`, limit, 'podsPerNamespace');
    return shortage?.cancelPause && shortage.cause;
  }

  #installIsFull(): Cause {
    return full('the install', this.#limits.pods, 'pods');
  }

  #pause({ shortage }: Tenant): void {
    if (!shortage) return;
    shortage.cancelPause = this.#clock.after(backoff(++shortage.tries, 500, 5000), () => {
      shortage.cancelPause = undefined;
      this.#settleSoon();
    });
  }
}

function full(who: string, limit: number, value: keyof PodLimits): Cause {
  const message = `it waits for its turn: ${who} is at its limit of ${count(limit, 'pod')}. Raise limits.${value} in the chart's values to run more at once.`;
  return { reason: QUOTA, message };
}
