import { backoff, type Clock } from '../../core/clock.ts';
import type { Cause } from '../../core/run/report.ts';
import { formatCount } from '../../core/text.ts';
import { NamespaceQueue, type PodClaim, type PodSlot } from './namespace-queue.ts';
import { NODES_FULL, Preemptor } from './preemption.ts';

export interface PodLimits {
  pods: number;
  podsPerNamespace: number;
  /** Defaults to true. */
  preemption?: boolean;
}

const NO_NODE: Cause = { reason: 'Unschedulable', message: 'a needed worker has no node' };

/**
 * Decides which workers' Jobs may exist. A slot is in use while its claim is granted or its Job or pod is observed, so
 * a new leader rebuilds the count from the Jobs alone. The namespace with the fewest pods goes next, and prewarmed
 * workers come last.
 */
export class PodQuota {
  readonly #limits: PodLimits;
  readonly #clock: Clock;
  /** The namespaces that use or wait for a slot, the least recently served first. */
  readonly #queues = new Map<string, NamespaceQueue>();
  /** Needed claims whose pods fit on no node. */
  readonly #unschedulable = new Set<PodClaim>();
  /** This many slots are reserved for namespaces that have fewer than `#minimum` pods. */
  readonly #reserve: number;
  readonly #minimum: number;
  readonly #preemptor: Preemptor;
  #pods = 0;
  #isAllocationScheduled = false;

  constructor(limits: PodLimits, clock: Clock) {
    this.#limits = limits;
    this.#clock = clock;
    this.#reserve = Math.floor(Math.min(limits.pods / 4, Math.max(3, limits.pods / 8)));
    this.#minimum = Math.max(1, Math.floor(this.#reserve / 8));
    this.#preemptor = new Preemptor({
      clock,
      queues: () => this.#queues.values(),
      minimum: this.#minimum,
      preemption: limits.preemption ?? true,
      onCapChange: () => this.#scheduleAllocation(),
    });
  }

  /** Records whether the cluster has a Job or pod for this slot that may still run. */
  observe(slot: PodSlot, present: boolean): void {
    this.#update(slot, (queue) => queue.observe(slot, present));
  }

  /** Queues the claim. It is granted immediately if its Job already exists. */
  request(claim: PodClaim): void {
    this.#update(claim, (queue) => queue.add(claim));
  }

  /** Called when a prewarmed worker becomes needed. */
  promote(claim: PodClaim): void {
    this.#update(claim, (queue) => queue.promote(claim));
  }

  release(claim: PodClaim): void {
    this.#unschedulable.delete(claim);
    this.#update(claim, (queue) => queue.remove(claim));
  }

  /**
   * Called when a ResourceQuota rejected a needed claim's Job or pod. The claim gives up its slot, so that a full
   * namespace holds none that another could use. The namespace's claims then retry one at a time until none is waiting.
   */
  onQuotaExceeded(claim: PodClaim, cause: Cause): void {
    this.#update(claim, (queue) => {
      queue.requeue(claim);
      queue.quotaBackoff = Object.assign(queue.quotaBackoff ?? { tries: 0 }, { cause });
      if (!queue.quotaBackoff.cancelPause) this.#backOff(queue);
    });
  }

  /** Queues a claim again after it has deleted its Job. */
  requeue(claim: PodClaim): void {
    this.#update(claim, (queue) => queue.requeue(claim));
  }

  /** Called when a pod in the namespace starts or ends, after which its ResourceQuota may admit another. */
  onPodChange(namespace: string): void {
    const quotaBackoff = this.#queues.get(namespace)?.quotaBackoff;
    if (!quotaBackoff) return;
    quotaBackoff.cancelPause?.();
    Object.assign(quotaBackoff, { tries: 0, cancelPause: undefined });
    this.#scheduleAllocation();
  }

  markUnschedulable(claim: PodClaim, isUnschedulable: boolean): void {
    if (isUnschedulable === this.#unschedulable.has(claim)) return;
    this.#unschedulable[isUnschedulable ? 'add' : 'delete'](claim);
    this.#scheduleAllocation();
  }

  #update({ namespace }: PodSlot, change: (queue: NamespaceQueue) => void): void {
    const queue =
      this.#queues.get(namespace) ?? new NamespaceQueue(namespace, (before, now) => this.#count(before, now));
    this.#queues.set(namespace, queue);
    change(queue);
    this.#scheduleAllocation();
  }

  /** Anyone can label a Job as a worker's, so a namespace never counts for more slots than it could be granted. */
  #count(before: number, now: number): void {
    const max = Math.min(this.#limits.podsPerNamespace, this.#limits.pods - this.#reserve);
    this.#pods += Math.min(now, max) - Math.min(before, max);
  }

  /** Deferred, so that a commit's assignments are sent first and all of its launch requests are considered together. */
  #scheduleAllocation(): void {
    if (this.#isAllocationScheduled) return;
    this.#isAllocationScheduled = true;
    void this.#clock.yield().then(() => {
      this.#isAllocationScheduled = false;
      return this.#allocate();
    });
  }

  #allocate(): void {
    for (let queue = this.#next(); queue; queue = this.#next()) {
      this.#queues.delete(queue.namespace);
      this.#queues.set(queue.namespace, queue);
      if (queue.quotaBackoff) this.#backOff(queue);
      queue.grantNext();
    }
    if (this.#unschedulable.size > 0) this.#preemptor.trigger();
    let contention = this.#unschedulable.size > 0 ? NO_NODE : undefined;
    for (const queue of this.#queues.values()) {
      if (!queue.isWaiting && !queue.quotaBackoff?.cancelPause) queue.quotaBackoff = undefined;
      if (queue.isWaiting && !this.#findNamespaceLimit(queue)) contention = this.#buildInstallFullCause();
    }
    for (const queue of this.#queues.values()) this.#allocatePrewarmed(queue, contention);
  }

  /** `contention` is set if a needed worker lacks a pod that a prewarmed worker of any namespace may be occupying. */
  #allocatePrewarmed(queue: NamespaceQueue, contention: Cause | undefined): void {
    const own = this.#findNamespaceLimit(queue);
    if (queue.isWaiting) queue.notifyWaiting(own ?? this.#buildInstallFullCause());
    const shortfall = (queue.isWaiting ? own : queue.quotaBackoff?.cause) ?? contention;
    if (shortfall) queue.displacePrewarmed(shortfall);
    else while (this.#fits(queue) && queue.grantPrewarmed());
    const cap = this.#preemptor.getCap(queue.namespace);
    if (queue.pods > cap) {
      const spare = Math.max(0, cap - queue.granted.filter(({ pod }) => pod?.node !== undefined).length);
      for (const claim of queue.unschedulable.slice(spare)) claim.withdraw(NODES_FULL);
    }
    if (queue.isEmpty) this.#queues.delete(queue.namespace);
  }

  #next(): NamespaceQueue | undefined {
    let best: NamespaceQueue | undefined;
    for (const queue of this.#queues.values()) {
      const isEligible = queue.isWaiting && this.#fits(queue) && !queue.quotaBackoff?.cancelPause;
      if (isEligible && (!best || queue.pods < best.pods)) best = queue;
    }
    return best;
  }

  #fits({ namespace, pods }: NamespaceQueue): boolean {
    const free = this.#limits.pods - this.#pods - (pods < this.#minimum ? 0 : this.#reserve);
    return free > 0 && pods < Math.min(this.#limits.podsPerNamespace, this.#preemptor.getCap(namespace));
  }

  #findNamespaceLimit({ namespace, pods, quotaBackoff }: NamespaceQueue): Cause | undefined {
    const limit = this.#limits.podsPerNamespace;
    if (pods >= limit) return buildLimitCause(`the namespace "${namespace}"`, limit, 'podsPerNamespace');
    if (pods >= this.#preemptor.getCap(namespace)) return NODES_FULL;
    return quotaBackoff?.cancelPause && quotaBackoff.cause;
  }

  #buildInstallFullCause(): Cause {
    const reserved =
      this.#pods < this.#limits.pods ? `, less ${this.#reserve} reserved for namespaces with few pods` : '';
    return buildLimitCause('the install', this.#limits.pods, 'pods', reserved);
  }

  #backOff({ quotaBackoff }: NamespaceQueue): void {
    if (!quotaBackoff) return;
    quotaBackoff.cancelPause = this.#clock.after(backoff(++quotaBackoff.tries, 500, 5000), () => {
      quotaBackoff.cancelPause = undefined;
      this.#scheduleAllocation();
    });
  }
}

function buildLimitCause(who: string, limit: number, value: keyof PodLimits, reserved = ''): Cause {
  const message = `it waits for its turn: ${who} is at its limit of ${formatCount(limit, 'pod')}${reserved}. Raise limits.${value} in the chart's values to run more at once.`;
  return { reason: 'QuotaExceeded', message };
}
