import type { Cause } from '../../core/run/report.ts';
import type { PodScheduling } from './scheduling.ts';

/** Room for one worker's pod. */
export interface Place {
  /** Its Job's. */
  key: string;
  namespace: string;
  /** Its run's UID. */
  run: string;
}

/** A worker's wish for its place. None of its callbacks may call back at once. */
export interface Claim extends Place {
  readonly early: boolean;
  /** Once it has a pod, and for as long as it keeps that. */
  readonly pod?: PodScheduling;
  granted(): void;
  waits(cause: Cause): void;
  /** It is early, and a needed worker lacks a pod. It keeps its place until it leaves. */
  displaced(cause: Cause): void;
  /** Its pod has no node, and must not take the next that has room. It deletes its Job, and asks again. */
  withdraw(cause: Cause): void;
  /** Whether its pod lacks only the room that other workers' pods have. */
  queued(behindOthers: boolean): void;
  /** Its pod must make room for another namespace's. */
  preempted(cause: Cause): void;
}

/** A ResourceQuota is full. No claim is granted during a pause. */
interface Shortage {
  cause: Cause;
  tries: number;
  cancelPause?: () => void;
}

/** One namespace's places, and its runs' turns at them. */
export class Tenant {
  readonly namespace: string;
  shortage?: Shortage;
  readonly #counted: (before: number, now: number) => void;
  readonly #seen = new Set<string>();
  readonly #granted = new Map<string, Claim>();
  /** The run of each place that is seen or granted. */
  readonly #taken = new Map<string, string>();
  readonly #podsByRun = new Map<string, number>();
  /** Every claim that is not granted, by its key. */
  readonly #asking = new Map<string, Claim>();
  /** The needed ones among them by run, the longest unserved run first. */
  readonly #queues = new Map<string, Set<Claim>>();
  readonly #untold = new Set<Claim>();
  readonly #earlyAsking = new Set<Claim>();
  readonly #earlyGranted = new Set<Claim>();

  /** `counted` is told of each change in `pods`. */
  constructor(namespace: string, counted: (before: number, now: number) => void) {
    this.namespace = namespace;
    this.#counted = counted;
  }

  get pods(): number {
    return this.#taken.size;
  }

  get granted(): Claim[] {
    return [...this.#granted.values()];
  }

  /** The needed claims whose pods wait for room on a node. */
  get unschedulable(): Claim[] {
    return this.granted.filter(({ early, pod }) => !early && pod !== undefined && pod.lacks.length > 0);
  }

  get isWaiting(): boolean {
    return this.#queues.size > 0;
  }

  get isEmpty(): boolean {
    return this.pods + this.#asking.size === 0 && !this.shortage;
  }

  see(place: Place, present: boolean): void {
    if (present === this.#seen.has(place.key)) return;
    this.#seen[present ? 'add' : 'delete'](place.key);
    this.#recount(place);
    const claim = present && this.#asking.get(place.key);
    if (claim) this.#grant(claim);
  }

  add(claim: Claim): void {
    if (this.#seen.has(claim.key)) this.#grant(claim);
    else this.#enqueue(claim);
  }

  promote(claim: Claim): void {
    this.#earlyGranted.delete(claim);
    if (this.#earlyAsking.delete(claim)) this.#enqueue(claim);
  }

  requeue(claim: Claim): void {
    this.remove(claim);
    this.#enqueue(claim);
  }

  remove(claim: Claim): void {
    this.#dequeue(claim);
    this.#earlyGranted.delete(claim);
    this.#granted.delete(claim.key);
    this.#recount(claim);
  }

  /** In a shortage the runs simply take turns: the one with the fewest pods may want one that the quota never fits. */
  grantNext(): void {
    const podsOf = (run: string): number => (this.shortage ? 0 : (this.#podsByRun.get(run) ?? 0));
    const [run, queue] = [...this.#queues].reduce((best, each) => (podsOf(each[0]) < podsOf(best[0]) ? each : best));
    this.#queues.delete(run);
    this.#queues.set(run, queue);
    const [claim] = queue;
    if (claim) this.#grant(claim);
  }

  /** False where no early claim waits. */
  grantEarly(): boolean {
    const [claim] = this.#earlyAsking;
    if (claim) this.#grant(claim);
    return claim !== undefined;
  }

  /** Tells each needed claim once why it waits. */
  explain(cause: Cause): void {
    for (const claim of this.#untold) claim.waits(cause);
    this.#untold.clear();
  }

  displaceEarly(cause: Cause): void {
    for (const claim of this.#earlyGranted) claim.displaced(cause);
    this.#earlyGranted.clear();
  }

  #enqueue(claim: Claim): void {
    this.#asking.set(claim.key, claim);
    if (claim.early) return void this.#earlyAsking.add(claim);
    this.#queues.set(claim.run, (this.#queues.get(claim.run) ?? new Set<Claim>()).add(claim));
    this.#untold.add(claim);
  }

  #dequeue(claim: Claim): void {
    this.#asking.delete(claim.key);
    this.#earlyAsking.delete(claim);
    this.#untold.delete(claim);
    const queue = this.#queues.get(claim.run);
    if (queue?.delete(claim) && queue.size === 0) this.#queues.delete(claim.run);
  }

  #grant(claim: Claim): void {
    this.#dequeue(claim);
    this.#granted.set(claim.key, claim);
    if (claim.early) this.#earlyGranted.add(claim);
    this.#recount(claim);
    claim.granted();
  }

  #recount(place: Place): void {
    const { key } = place;
    const taken = this.#seen.has(key) || this.#granted.has(key);
    if (taken === this.#taken.has(key)) return;
    const run = this.#taken.get(key) ?? place.run;
    const pods = (this.#podsByRun.get(run) ?? 0) + (taken ? 1 : -1);
    if (taken) this.#taken.set(key, run);
    else this.#taken.delete(key);
    if (pods > 0) this.#podsByRun.set(run, pods);
    else this.#podsByRun.delete(run);
    this.#counted(this.pods + (taken ? -1 : 1), this.pods);
  }
}
