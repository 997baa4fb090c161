import { backoff, type Clock } from '../../core/clock.ts';
import type { Cause } from '../../core/run/report.ts';
import type { NamespaceQueue, PodClaim } from './namespace-queue.ts';
import type { PodScheduling } from './pod-status.ts';

/** Most pods are scheduled within this time, and need no action. */
const INITIAL_DELAY_MS = 2000;
/** How long a namespace's pods get to finish on their own before one is preempted. */
const PREEMPT_AFTER_MS = 10_000;
/** A preempted pod has 5 s to stop, and the scheduler backs off for up to 10 s between attempts. */
const SCHEDULED_WITHIN_MS = 30_000;
/** Until then, a step shows the scheduler's own reason. */
const QUEUED_AFTER_MS = 30_000;
const POLL_MS = 500;
/** How long a cap lasts. Without a cap, the nodes would fill up again between two steps of a run. */
export const POD_CAP_DURATION_MS = 90_000;
const MAX_BACKOFF_MS = 600_000;
/** Per pending pod. */
const MAX_VICTIMS = 10;

export const NODES_FULL: Cause = {
  reason: 'QuotaExceeded',
  message:
    'it waits for its turn: the nodes are full, and a namespace with fewer pods needs capacity. Add nodes to run more at once.',
};

const PREEMPTED: Cause = {
  reason: 'Preempted',
  message: 'its pod was stopped, since the nodes are full and a namespace with fewer pods was waiting for capacity',
};

interface PreemptorOptions {
  clock: Clock;
  queues: () => Iterable<NamespaceQueue>;
  /** Only a namespace with fewer scheduled pods than this can trigger preemption. */
  minimum: number;
  preemption: boolean;
  onCapChange(): void;
}

type ScheduledPod = { claim: PodClaim; pod: PodScheduling };

interface PreemptionPlan {
  queue: NamespaceQueue;
  claim: PodClaim;
  donor: NamespaceQueue;
  /** The number of pods that the donor keeps. */
  keeps: number;
}

const listScheduledPods = (queue: NamespaceQueue): ScheduledPod[] =>
  queue.granted.flatMap((claim) => (claim.pod?.node === undefined ? [] : { claim, pod: claim.pod }));

/**
 * Frees node capacity for a namespace that has almost no pods. The scheduler serves pending pods in order, so the other
 * namespaces are first capped at their current pod count, and the largest one below it. If none of that namespace's
 * pods finishes in time, its newest is preempted.
 */
export class Preemptor {
  readonly #options: PreemptorOptions;
  readonly #caps = new Map<string, { pods: number; cancel: () => void }>();
  /** Backoff for a namespace whose pod stayed unschedulable because something else took the freed capacity. */
  readonly #failures = new WeakMap<NamespaceQueue, { count: number; notBefore: number }>();
  #busy = false;

  constructor(options: PreemptorOptions) {
    this.#options = options;
  }

  /** Returns the namespace's temporary pod limit. */
  getCap(namespace: string): number {
    return this.#caps.get(namespace)?.pods ?? Infinity;
  }

  /** Called while a needed pod is unschedulable. */
  trigger(): void {
    if (this.#busy) return;
    this.#busy = true;
    void this.#run().finally(() => (this.#busy = false));
  }

  /** Handles one pod at a time, so that freed capacity goes to the pod that it was freed for. */
  async #run(): Promise<void> {
    do {
      await this.#sleep(INITIAL_DELAY_MS);
      this.#markQueued();
      const plan = this.#plan();
      if (plan) await this.#execute(plan);
    } while ([...this.#options.queues()].some(({ unschedulable }) => unschedulable.length > 0));
  }

  /** A pod that will fit once other workers' pods finish is only queued, and must not hit its start timeout. */
  #markQueued(): void {
    const queues = [...this.#options.queues()];
    const pods = queues.flatMap(listScheduledPods);
    for (const claim of queues.flatMap(({ unschedulable }) => unschedulable)) {
      const waited = this.#options.clock.now() - (claim.pod?.createdAt ?? Infinity);
      claim.onQueuedForNode(waited >= QUEUED_AFTER_MS && selectVictims(claim.pod, pods, Infinity) !== undefined);
    }
  }

  /** Favours the namespace with the fewest pods over the one with the most, which always keeps at least as many. */
  #plan(): PreemptionPlan | undefined {
    const { clock, minimum } = this.#options;
    const queues = [...this.#options.queues()]
      .map((queue) => ({ queue, pods: listScheduledPods(queue) }))
      .sort((a, b) => a.pods.length - b.pods.length || a.queue.pods - b.queue.pods);
    for (const { queue, pods } of queues) {
      if (pods.length >= minimum || (this.#failures.get(queue)?.notBefore ?? 0) > clock.now()) continue;
      for (const claim of queue.unschedulable) {
        for (const donor of queues.toReversed()) {
          const max = Math.min(donor.pods.length - pods.length - 1, MAX_VICTIMS);
          const victims = selectVictims(claim.pod, donor.pods, max);
          if (victims) return { queue, claim, donor: donor.queue, keeps: donor.pods.length - victims.length };
        }
      }
    }
    return undefined;
  }

  async #execute({ queue, claim, donor, keeps }: PreemptionPlan): Promise<void> {
    const { clock, queues, minimum, preemption } = this.#options;
    const others = [...queues()].filter((each) => each !== queue && each !== donor && each.pods >= minimum);
    for (const other of others) this.#cap(other, listScheduledPods(other).length);
    this.#cap(donor, keeps);
    let isScheduled = await this.#waitUntilScheduled(queue, claim, PREEMPT_AFTER_MS);
    if (!isScheduled && preemption) {
      const pods = listScheduledPods(donor);
      for (const victim of selectVictims(claim.pod, pods, pods.length - keeps) ?? []) victim.onPreempted(PREEMPTED);
      isScheduled = await this.#waitUntilScheduled(queue, claim, SCHEDULED_WITHIN_MS);
    }
    for (const other of others) this.#cap(other, Math.max(minimum, this.getCap(other.namespace)));
    if (isScheduled) return void this.#failures.delete(queue);
    const count = (this.#failures.get(queue)?.count ?? 0) + 1;
    this.#failures.set(queue, { count, notBefore: clock.now() + backoff(count, PREEMPT_AFTER_MS, MAX_BACKOFF_MS) });
  }

  async #waitUntilScheduled(queue: NamespaceQueue, claim: PodClaim, withinMs: number): Promise<boolean> {
    for (let waited = 0; waited < withinMs; waited += POLL_MS) {
      await this.#sleep(POLL_MS);
      if (!queue.unschedulable.includes(claim)) return true;
    }
    return false;
  }

  #sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.#options.clock.after(ms, resolve));
  }

  #cap({ namespace }: NamespaceQueue, pods: number): void {
    this.#caps.get(namespace)?.cancel();
    const cancel = this.#options.clock.after(POD_CAP_DURATION_MS, () => {
      this.#caps.delete(namespace);
      this.#options.onCapChange();
    });
    this.#caps.set(namespace, { pods, cancel });
    this.#options.onCapChange();
  }
}

/** Selects up to `max` pods on one node whose requests cover the pending pod's, if there are such pods. */
function selectVictims(wanted: PodScheduling | undefined, pods: ScheduledPod[], max: number): PodClaim[] | undefined {
  if (!wanted || max < 1) return undefined;
  // Prefer pods without a tool container: an agent resumes from its last turn, but a command may have to start over.
  const candidates = pods
    .filter(({ pod }) => pod.placement === wanted.placement)
    .sort((a, b) => Number(a.pod.runsCommands) - Number(b.pod.runsCommands) || b.pod.createdAt - a.pod.createdAt);
  const byNode = new Map<string | undefined, { chosen: PodClaim[]; deficit: number[] }>();
  const amounts = ({ requests }: PodScheduling): number[] =>
    wanted.insufficient.map((resource) => requests[resource] ?? 0);
  for (const { claim, pod } of candidates) {
    const node = byNode.get(pod.node) ?? { chosen: [], deficit: amounts(wanted) };
    byNode.set(pod.node, node);
    if (node.chosen.push(claim) > max) continue;
    node.deficit = amounts(pod).map((freed, index) => (node.deficit[index] ?? 0) - freed);
    if (node.deficit.every((amount) => amount <= 0)) return node.chosen;
  }
  return undefined;
}
