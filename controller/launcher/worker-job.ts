import { isDeepStrictEqual } from 'node:util';
import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { Cause } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Sighting } from '../engine/decision.ts';
import { hasStatus } from '../kubernetes/api.ts';
import type { Collection } from '../kubernetes/collection.ts';
import { jobName } from '../kubernetes/names.ts';
import { keyOf } from '../kubernetes/objects.ts';
import type { JobObject } from '../kubernetes/objects.ts';
import type { Fleet } from './fleet.ts';
import { jobFor } from './job.ts';
import type { Order } from './launcher.ts';
import type { WorkerTemplate } from './pod.ts';
import { whyNotProfile } from './profile.ts';
import { readScheduling } from './scheduling.ts';
import type { PodScheduling } from './scheduling.ts';
import { refusalOf, sightingOf } from './sighting.ts';
import type { Claim } from './tenant.ts';

export interface JobSetting {
  run: RunRef;
  template: WorkerTemplate;
  jobs: Collection<JobObject>;
  fleet: Fleet;
  clock: Clock;
  signal: AbortSignal;
  onFault: (error: unknown) => void;
}

/** An admission webhook that is down refuses with a 500. */
const isRefusal = (error: unknown): boolean =>
  hasStatus(error, 403) || (hasStatus(error, 500) && messageOf(error).includes('webhook'));

/** What the namespace's other workers are told of a quota's refusal, which names this one's Job or pod. */
const turnAt = ({ reason, message }: Cause): Cause => ({
  reason,
  message: `it waits for its turn at a full quota: ${message.replace(/^.* is forbidden: /, '')}`,
});

const BEHIND_OTHERS: Cause = {
  reason: QUOTA,
  message: "it waits for its turn: the nodes are full of other workers' pods. Add nodes to run more at once.",
};

/** One worker's Job: from its wait for room to its deletion. */
export class WorkerJob implements Claim {
  readonly key: string;
  readonly namespace: string;
  readonly run: string;
  early: boolean;
  pod?: PodScheduling;
  readonly #order: Order;
  readonly #setting: JobSetting;
  readonly #name: string;
  readonly #unfollow: () => void;
  readonly #ending = new AbortController();
  /** Its calls to the API server, one after another. */
  #calls = Promise.resolve();
  #granted = false;
  #closed = false;
  /** Whether a create was sent, so that there may be a Job that the watch has not shown. */
  #sent = false;
  #made = false;
  /** The UIDs of its Job and its pod, once they are seen, and of the last ones that it took back. */
  #job?: string;
  #pod?: string;
  #withdrawn?: string;
  #withdrawnPod?: string;
  #preemption?: Cause;
  #queued = false;
  #wait?: Cause;
  /** It stands until a pod is seen, so that each new try does not go to the log. */
  #refusal?: Sighting;
  /** Why it gives up, for as long as it is early. */
  #givesWay?: Cause;
  #last?: Sighting;

  constructor(order: Order, setting: JobSetting) {
    const { run, fleet } = setting;
    this.#order = order;
    this.#setting = setting;
    this.#name = jobName(run, order.worker);
    this.#pod = order.instance;
    this.key = keyOf({ namespace: run.namespace, name: this.#name });
    this.namespace = run.namespace;
    this.run = run.uid;
    this.early = order.early;
    this.#unfollow = fleet.follow(this.key, () => this.#look());
    fleet.room.ask(this);
    this.#look();
  }

  granted(): void {
    this.#granted = true;
    this.#wait = undefined;
    this.#then(() => this.#create());
  }

  waits(cause: Cause): void {
    this.#wait = cause;
    this.#report();
  }

  displaced(cause: Cause): void {
    this.#givesWay = cause;
    this.#report();
  }

  withdraw(cause: Cause): void {
    if (!this.pod || this.#job === undefined) return;
    this.#withdrawnPod = this.#pod;
    this.#pod = this.pod = undefined;
    this.#wait = cause;
    this.#refusal = undefined;
    this.#takeBack(() => {
      this.#setting.fleet.room.withdrawn(this);
      this.#look();
    });
  }

  queued(behindOthers: boolean): void {
    this.#queued = behindOthers;
    this.#report();
  }

  preempted(cause: Cause): void {
    this.#preemption = cause;
    this.#report();
  }

  /** Where it has given way and the log has not yet let it go, that is taken back: its Job is still there. */
  need(): void {
    this.early = false;
    this.#setting.fleet.room.need(this);
    if (this.#granted) this.#then(() => this.#create());
    this.#look();
  }

  /** Its place is held until the Job is deleted. The run's reconcile deletes one that this misses. */
  async stop(): Promise<void> {
    this.#ending.abort();
    this.pod = undefined;
    if (!this.#granted) this.#setting.fleet.room.leave(this);
    this.#then(async () => {
      if (this.#sent || this.#job) await this.#persist(() => this.#delete(), this.#setting.signal);
    });
    await this.#calls;
    this.close();
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    this.#ending.abort();
    this.#unfollow();
    this.#setting.fleet.room.leave(this);
  }

  get #ended(): boolean {
    return this.#ending.signal.aborted;
  }

  #then(call: () => Promise<void>): void {
    const { signal, onFault } = this.#setting;
    this.#calls = this.#calls.then(call).catch((error: unknown) => (signal.aborted ? undefined : onFault(error)));
  }

  #look(): void {
    const sighting = this.#report();
    const stranded =
      sighting?.state === 'heldUp' && (sighting.cause.reason === 'Unschedulable' || sighting.cause === BEHIND_OTHERS);
    if (!this.#ended) this.#setting.fleet.room.strand(this, stranded && !this.early);
  }

  #report(): Sighting | undefined {
    if (this.#ended) return undefined;
    const seen = this.#sight();
    const cause = this.#preemption ?? (this.early ? this.#givesWay : undefined);
    const sighting = cause ? ({ state: 'lost', cause } as const) : seen;
    if (sighting && !isDeepStrictEqual(sighting, this.#last)) this.#order.sighted((this.#last = sighting));
    return sighting;
  }

  /** Nothing is said before the room has answered: a wait that the log has from the last leader may go on. */
  #sight(): Sighting | undefined {
    const { fleet } = this.#setting;
    const found = fleet.jobs.get(this.key);
    const job = found?.metadata.uid === this.#withdrawn ? undefined : found;
    const pods = fleet.podsOf(this.key).filter(({ metadata }) => metadata.uid !== this.#withdrawnPod);
    this.#job ??= job?.metadata.uid;
    this.#pod ??= pods[0]?.metadata.uid;
    const pod = pods.find(({ metadata }) => metadata.uid === this.#pod);
    this.pod = pod && readScheduling(pod);
    if (this.#queued && this.pod?.lacks.length && !pod?.metadata.deletionTimestamp)
      return { state: 'heldUp', cause: BEHIND_OTHERS };
    if (pod) return sightingOf(pod, fleet.missingMountOf(pod));
    if (this.#pod !== undefined || job?.status?.failed || (this.#job !== undefined && !job)) {
      return { state: 'lost', cause: { reason: 'PodDeleted', message: `the pod of Job ${this.#name} was deleted` } };
    }
    const refusal = job && fleet.refusalOf(job);
    if (refusal) this.#refused(refusalOf('pod', refusal));
    if (this.#refusal) return this.#refusal;
    if (this.#wait) return { state: 'heldUp', cause: this.#wait };
    return job || this.#last ? { state: 'starting' } : undefined;
  }

  /**
   * A Job that a quota leaves without a pod is taken back, and made again in its turn. Left alone, it would hold a
   * place, jump the queue, and be tried by Kubernetes only once a minute.
   */
  #refused(cause: Cause): void {
    this.#refusal = { state: 'heldUp', cause };
    if (this.early) return void (this.#givesWay = cause);
    if (cause.reason === QUOTA) this.#takeBack(() => this.#setting.fleet.room.refused(this, turnAt(cause)));
  }

  /** Deletes its Job, and then asks for a place again. */
  #takeBack(ask: () => void): void {
    const job = this.#job;
    this.#granted = false;
    this.#withdrawn = job ?? this.#withdrawn;
    this.#job = undefined;
    this.#then(async () => {
      if (job !== undefined) await this.#persist(() => this.#delete());
      this.#made = false;
      if (!this.#ended) ask();
    });
  }

  async #create(): Promise<void> {
    const { run, template, jobs, fleet, signal } = this.#setting;
    const { step } = this.#order;
    // The run was checked when it started, but the chart's values may have changed since.
    const message = step?.profile && whyNotProfile(template.profiles, step.profile, run.namespace);
    if (message) return this.#fail({ reason: 'UnknownProfile', message });
    const isDue = (): boolean =>
      this.#granted && !this.#ended && !this.#made && !(this.#job ?? this.#pod) && !(this.early && this.#givesWay);
    await this.#persist(() =>
      fleet.lanes.create(async () => {
        if (!isDue()) return;
        this.#sent = true;
        try {
          await jobs.create(jobFor(run, this.#order, template), signal);
          this.#made = true;
        } catch (error) {
          if (hasStatus(error, 400, 422))
            return this.#fail({ ...refusalOf('Job', messageOf(error)), reason: 'JobInvalid' });
          if (isRefusal(error)) this.#refused(refusalOf('Job', messageOf(error)));
          this.#report();
          // What is forbidden may be allowed later.
          if (isDue()) throw error;
        }
      }),
    );
  }

  #delete(): Promise<void> {
    const { fleet, jobs, signal } = this.#setting;
    return fleet.lanes.delete(() => jobs.delete(this.#name, signal));
  }

  #fail(cause: Cause): void {
    this.#refusal = { state: 'crashed', cause, retryable: false };
    this.#report();
  }

  async #persist(call: () => Promise<void>, signal = this.#ending.signal): Promise<void> {
    const { clock, onFault } = this.#setting;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!signal.aborted) onFault(error);
        await sleep(clock, backoff(failures, 100, 5000), signal);
      }
    }
  }
}
