import type { Cause } from '../../core/run/report.ts';
import type { PodScheduling } from './pod-status.ts';

/** One unit of the pod quota. */
export interface PodSlot {
  /** The Job's key. */
  key: string;
  namespace: string;
  /** The run's UID. */
  run: string;
}

/** A worker's request for a slot. Its callbacks must not call back into the quota synchronously. */
export interface PodClaim extends PodSlot {
  readonly prewarmed: boolean;
  /** Set while the worker has a pod. */
  readonly pod?: PodScheduling;
  onGranted(): void;
  onWaiting(cause: Cause): void;
  /** Called on a prewarmed claim when a needed worker lacks a pod. The claim keeps its slot until it is released. */
  onSlotRevoked(cause: Cause): void;
  /** Called when an unschedulable pod must not take the next free node. The claim deletes its Job and requeues. */
  withdraw(cause: Cause): void;
  /** Reports whether the pod is only waiting for node capacity that other workers' pods occupy. */
  onQueuedForNode(isQueued: boolean): void;
  /** Called when the pod must be stopped in favour of another namespace's. */
  onPreempted(cause: Cause): void;
}

/** Set while a ResourceQuota is full. No claim is granted during a pause. */
type QuotaBackoff = { cause: Cause; tries: number; cancelPause?: () => void };

/** One namespace's slots and pending claims, shared fairly among its runs. */
export class NamespaceQueue {
  readonly namespace: string;
  quotaBackoff?: QuotaBackoff;
  readonly #onCountChange: (before: number, now: number) => void;
  readonly #observed = new Set<string>();
  readonly #granted = new Map<string, PodClaim>();
  /** The run UID of each slot that is observed or granted. */
  readonly #taken = new Map<string, string>();
  readonly #podsByRun = new Map<string, number>();
  /** Every claim that is not granted yet, by key. */
  readonly #pending = new Map<string, PodClaim>();
  /** The pending claims that are not prewarmed, by run, the least recently served run first. */
  readonly #pendingByRun = new Map<string, Set<PodClaim>>();
  readonly #unnotified = new Set<PodClaim>();
  readonly #prewarmedPending = new Set<PodClaim>();
  readonly #prewarmedGranted = new Set<PodClaim>();

  /** `onCountChange` is called for each change of `pods`. */
  constructor(namespace: string, onCountChange: (before: number, now: number) => void) {
    this.namespace = namespace;
    this.#onCountChange = onCountChange;
  }

  get pods(): number {
    return this.#taken.size;
  }

  get granted(): PodClaim[] {
    return [...this.#granted.values()];
  }

  /** The needed claims whose pods are waiting for node capacity. */
  get unschedulable(): PodClaim[] {
    return this.granted.filter(({ prewarmed, pod }) => !prewarmed && pod !== undefined && pod.insufficient.length > 0);
  }

  get isWaiting(): boolean {
    return this.#pendingByRun.size > 0;
  }

  get isEmpty(): boolean {
    return this.pods + this.#pending.size === 0 && !this.quotaBackoff;
  }

  observe(slot: PodSlot, present: boolean): void {
    if (present === this.#observed.has(slot.key)) return;
    this.#observed[present ? 'add' : 'delete'](slot.key);
    this.#recount(slot);
    const claim = present && this.#pending.get(slot.key);
    if (claim) this.#grant(claim);
  }

  add(claim: PodClaim): void {
    if (this.#observed.has(claim.key)) this.#grant(claim);
    else this.#enqueue(claim);
  }

  promote(claim: PodClaim): void {
    this.#prewarmedGranted.delete(claim);
    if (this.#prewarmedPending.delete(claim)) this.#enqueue(claim);
  }

  requeue(claim: PodClaim): void {
    this.remove(claim);
    this.#enqueue(claim);
  }

  remove(claim: PodClaim): void {
    this.#dequeue(claim);
    this.#prewarmedGranted.delete(claim);
    this.#granted.delete(claim.key);
    this.#recount(claim);
  }

  /** Grants a claim of the run with the fewest pods. */
  grantNext(): void {
    // At a full ResourceQuota the runs go round-robin instead, because that run may want a pod that never fits.
    const countPods = (run: string): number => (this.quotaBackoff ? 0 : (this.#podsByRun.get(run) ?? 0));
    const [run, queue] = [...this.#pendingByRun].reduce((a, b) => (countPods(b[0]) < countPods(a[0]) ? b : a));
    this.#pendingByRun.delete(run);
    this.#pendingByRun.set(run, queue);
    const [claim] = queue;
    if (claim) this.#grant(claim);
  }

  /** Returns false if no prewarmed claim is pending. */
  grantPrewarmed(): boolean {
    const [claim] = this.#prewarmedPending;
    if (claim) this.#grant(claim);
    return claim !== undefined;
  }

  /** Tells each needed claim, once, why it is waiting. */
  notifyWaiting(cause: Cause): void {
    for (const claim of this.#unnotified) claim.onWaiting(cause);
    this.#unnotified.clear();
  }

  displacePrewarmed(cause: Cause): void {
    for (const claim of this.#prewarmedGranted) claim.onSlotRevoked(cause);
    this.#prewarmedGranted.clear();
  }

  #enqueue(claim: PodClaim): void {
    this.#pending.set(claim.key, claim);
    if (claim.prewarmed) return void this.#prewarmedPending.add(claim);
    this.#pendingByRun.set(claim.run, (this.#pendingByRun.get(claim.run) ?? new Set<PodClaim>()).add(claim));
    this.#unnotified.add(claim);
  }

  #dequeue(claim: PodClaim): void {
    this.#pending.delete(claim.key);
    this.#prewarmedPending.delete(claim);
    this.#unnotified.delete(claim);
    const queue = this.#pendingByRun.get(claim.run);
    if (queue?.delete(claim) && queue.size === 0) this.#pendingByRun.delete(claim.run);
  }

  #grant(claim: PodClaim): void {
    this.#dequeue(claim);
    this.#granted.set(claim.key, claim);
    if (claim.prewarmed) this.#prewarmedGranted.add(claim);
    this.#recount(claim);
    claim.onGranted();
  }

  #recount(slot: PodSlot): void {
    const { key } = slot;
    const taken = this.#observed.has(key) || this.#granted.has(key);
    if (taken === this.#taken.has(key)) return;
    const run = this.#taken.get(key) ?? slot.run;
    const pods = (this.#podsByRun.get(run) ?? 0) + (taken ? 1 : -1);
    if (taken) this.#taken.set(key, run);
    else this.#taken.delete(key);
    if (pods > 0) this.#podsByRun.set(run, pods);
    else this.#podsByRun.delete(run);
    this.#onCountChange(this.pods + (taken ? -1 : 1), this.pods);
  }
}
