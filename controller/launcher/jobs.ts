import { isDeepStrictEqual } from 'node:util';
import { backoff, sleep } from '../../core/clock.ts';
import type { Clock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import { QUOTA } from '../../core/run/report.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import type { Sighting } from '../engine/decision.ts';
import { hasStatus } from '../kubernetes/api.ts';
import type { Collection } from '../kubernetes/collection.ts';
import type { Mirror } from '../kubernetes/mirror.ts';
import { jobName, labels } from '../kubernetes/names.ts';
import { keyOf } from '../kubernetes/objects.ts';
import type { JobObject, KubeObject, PodObject } from '../kubernetes/objects.ts';
import { jobFor } from './job.ts';

import type { Launcher, Order } from './launcher.ts';
import type { WorkerTemplate } from './pod.ts';
import { whyNotProfile } from './profile.ts';
import { sightingOf } from './sighting.ts';

export interface JobLauncherOptions {
  run: RunRef;
  template: WorkerTemplate;
  jobs: Collection<JobObject>;
  /** Both grouped by the run's UID. */
  mirrors: { jobs: Mirror<JobObject>; pods: Mirror<PodObject> };
  clock: Clock;
  signal: AbortSignal;
  onFault: (error: unknown) => void;
}

interface Launched {
  order: Order;
  /** The UID of its pod, once one was seen. */
  pod?: string;
  jobSeen?: boolean;
  last?: Sighting;
}

export const workerOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.[labels.worker]);

/** A Job a worker. A stopped worker's Job is removed by the reconcile that follows the commit. */
export class JobLauncher implements Launcher {
  readonly #options: JobLauncherOptions;
  readonly #launched = new Map<number, Launched>();

  constructor(options: JobLauncherOptions) {
    this.#options = options;
  }

  launch(order: Order): void {
    const launched = { order, pod: order.instance };
    this.#launched.set(order.worker, launched);
    if (order.instance === undefined) void this.#create(launched);
  }

  need(worker: number): void {
    const launched = this.#launched.get(worker);
    if (launched) launched.order = { ...launched.order, early: false };
  }

  stop(worker: number): void {
    this.#launched.delete(worker);
  }

  wants(worker: number): boolean {
    return this.#launched.has(worker);
  }

  /** Reports what has changed in the run's Jobs and pods. */
  look(): void {
    const { run, mirrors } = this.#options;
    const pods = new Map<number, PodObject[]>();
    for (const pod of mirrors.pods.in(run.uid)) {
      // A pod of any namespace can carry the run's label.
      if (pod.metadata.namespace !== run.namespace) continue;
      pods.set(workerOf(pod), [...(pods.get(workerOf(pod)) ?? []), pod]);
    }
    for (const [worker, launched] of this.#launched)
      this.#report(launched, this.#sight(launched, pods.get(worker) ?? []));
  }

  #sight(launched: Launched, pods: PodObject[]): Sighting | undefined {
    const { run, mirrors } = this.#options;
    const name = jobName(run, launched.order.worker);
    const job = mirrors.jobs.get(keyOf({ namespace: run.namespace, name }));
    launched.pod ??= pods[0]?.metadata.uid;
    const pod = pods.find(({ metadata }) => metadata.uid === launched.pod);
    if (pod) return sightingOf(pod);
    if (launched.pod !== undefined || job?.status?.failed || (launched.jobSeen && !job)) {
      return { state: 'lost', cause: { reason: 'PodDeleted', message: `the pod of Job ${name} was deleted` } };
    }
    launched.jobSeen = job !== undefined;
    return job && { state: 'starting' };
  }

  #report(launched: Launched, sighting: Sighting | undefined): void {
    if (!sighting || isDeepStrictEqual(sighting, launched.last)) return;
    launched.last = sighting;
    launched.order.sighted(sighting);
  }

  async #create(launched: Launched): Promise<void> {
    const { run, template, jobs, clock, signal, onFault } = this.#options;
    const { order } = launched;
    // The run was checked when it started, but the chart's values may have changed since.
    const message = order.step?.profile && whyNotProfile(template.profiles, order.step.profile, run.namespace);
    if (message)
      return this.#report(launched, {
        state: 'crashed',
        cause: { reason: 'UnknownProfile', message },
        retryable: false,
      });
    for (let failures = 1; this.wants(order.worker) && !launched.jobSeen && !signal.aborted; failures++) {
      try {
        await jobs.create(jobFor(run, order, template), signal);
        return;
      } catch (error) {
        if (hasStatus(error, 400, 403, 422)) this.#report(launched, refusal(error));
        else if (!signal.aborted) onFault(error);
        await sleep(clock, backoff(failures, 100, 5000), signal);
      }
    }
  }
}

/** What is forbidden may be allowed later. What is invalid stays so. */
function refusal(error: unknown): Sighting {
  const message = `its Job was refused: ${messageOf(error)}`;
  if (hasStatus(error, 400, 422))
    return { state: 'crashed', cause: { reason: 'JobInvalid', message }, retryable: false };
  return { state: 'heldUp', cause: { reason: message.includes('exceeded quota') ? QUOTA : 'JobRefused', message } };
}
