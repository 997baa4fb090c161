import pLimit from 'p-limit';
import type { Clock } from '../../core/clock.ts';
import type { Api } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { Mirror } from '../kubernetes/mirror.ts';
import type { MirrorOptions } from '../kubernetes/mirror.ts';
import { annotations, labels } from '../kubernetes/names.ts';
import { keyOf, kinds } from '../kubernetes/objects.ts';
import type { JobObject, Kind, KubeObject, PodObject } from '../kubernetes/objects.ts';
import { Room } from './room.ts';
import type { PodLimits } from './room.ts';
import { JOB_NAME, slimEvent, slimJob, slimPod } from './slim.ts';
import type { EventObject } from './slim.ts';

export interface FleetOptions {
  api: Api;
  limits: PodLimits;
  clock: Clock;
  /** Told the Workflow's key of each Job that no launcher follows. */
  stray: (workflow: string) => void;
  onFault: (error: unknown, plural: string) => void;
}

/** A pod that is still there so long after it should have been killed is on a node that is gone. It takes no room. */
const LINGER_MS = 30_000;

const runOf = ({ metadata }: KubeObject): string => metadata.labels?.[labels.run] ?? '';
const jobKeyOf = ({ metadata }: KubeObject): string => keyOf({ ...metadata, name: metadata.labels?.[JOB_NAME] ?? '' });

/** Every run's Jobs and pods, as a leader sees them, and the room that they take. An event costs work for its Job alone. */
export class Fleet {
  readonly room: Room;
  /** Grouped by their run's UID. */
  readonly jobs: Mirror<JobObject>;
  /** Calls about Jobs wait in these, so that a burst of them leaves connections free for the logs. */
  readonly lanes = { create: pLimit(8), delete: pLimit(4) };
  readonly #options: FleetOptions;
  readonly #pods: Mirror<PodObject>;
  readonly #failedCreates: Mirror<EventObject>;
  readonly #failedMounts: Mirror<EventObject>;
  readonly #followers = new Map<string, () => void>();
  /** The keys of the Jobs that have a live pod, each with what cancels the next look at one that is being deleted. */
  readonly #live = new Map<string, (() => void) | undefined>();

  constructor(options: FleetOptions) {
    this.#options = options;
    this.room = new Room(options.limits, options.clock);
    const mirror = <T extends KubeObject>(kind: Kind<T>, own: Omit<MirrorOptions<T>, 'onFault'>): Mirror<T> =>
      new Mirror(new Collection(options.api, kind), {
        ...own,
        onFault: (error) => options.onFault(error, kind.plural),
      });
    const events = (reason: string, kind: string, keyFor: (key: string) => string | undefined): Mirror<EventObject> =>
      mirror(kinds.events as Kind<EventObject>, {
        fieldSelector: `reason=${reason},involvedObject.kind=${kind}`,
        keep: slimEvent,
        groupOf: ({ involvedObject }) => involvedObject.uid,
        changed: ({ metadata, involvedObject: { name } }) =>
          this.#followers.get(keyFor(keyOf({ ...metadata, name })) ?? '')?.(),
      });
    const labelSelector = labels.run;
    this.jobs = mirror(kinds.jobs, {
      labelSelector,
      keep: slimJob,
      groupOf: runOf,
      changed: (job) => this.#jobChanged(job),
    });
    this.#pods = mirror(kinds.pods, {
      labelSelector,
      keep: slimPod,
      groupOf: jobKeyOf,
      changed: (pod) => this.#recount(jobKeyOf(pod), pod),
    });
    this.#failedCreates = events('FailedCreate', 'Job', (key) => key);
    this.#failedMounts = events('FailedMount', 'Pod', (key) => {
      const pod = this.#pods.get(key);
      return pod && jobKeyOf(pod);
    });
  }

  /** Resolves once the Jobs and pods are listed. Events only explain, so nothing waits for them. */
  async start(signal: AbortSignal, namespace?: string, forbidden?: () => void): Promise<void> {
    for (const events of [this.#failedCreates, this.#failedMounts]) void events.start(signal, namespace);
    await Promise.all([this.jobs, this.#pods].map((each) => each.start(signal, namespace, forbidden)));
  }

  podsOf(jobKey: string): PodObject[] {
    return this.#pods.in(jobKey);
  }

  /** Why the Job's pod was last refused. Only an Event tells of that. */
  refusalOf(job: JobObject): string | undefined {
    return this.#failedCreates.in(job.metadata.uid).at(-1)?.message;
  }

  /** The Secret or other source that one of the pod's volumes lacks. Only an Event tells of that too. */
  missingMountOf(pod: PodObject): string | undefined {
    return this.#failedMounts.in(pod.metadata.uid).findLast(({ message }) => message.includes('not found'))?.message;
  }

  /** Calls `changed` for each event about this Job or its pods. Gives what ends that. */
  follow(jobKey: string, changed: () => void): () => void {
    this.#followers.set(jobKey, changed);
    return () => {
      if (this.#followers.get(jobKey) === changed) this.#followers.delete(jobKey);
    };
  }

  #jobChanged(job: JobObject): void {
    const { metadata } = job;
    const key = keyOf(metadata);
    this.#recount(key, job);
    if (this.jobs.get(key) && !this.#followers.has(key))
      this.#options.stray(keyOf({ ...metadata, name: metadata.annotations?.[annotations.workflow] ?? '' }));
  }

  #recount(key: string, object: KubeObject): void {
    const { clock } = this.#options;
    const { namespace } = object.metadata;
    const job = this.jobs.get(key);
    const left = Math.max(0, ...this.podsOf(key).map((pod) => countsUntil(pod) - clock.now()));
    if (left > 0 !== this.#live.has(key)) this.room.stirred(namespace);
    this.#live.get(key)?.();
    if (left === 0) this.#live.delete(key);
    else this.#live.set(key, left < Infinity ? clock.after(left, () => this.#recount(key, object)) : undefined);
    const mayStart = job !== undefined && !job.status?.failed && !job.status?.succeeded;
    this.room.seen({ key, namespace, run: runOf(object) }, mayStart || left > 0);
    this.#followers.get(key)?.();
  }
}

function countsUntil({ metadata: { deletionTimestamp }, status }: PodObject): number {
  if (status?.phase === 'Succeeded' || status?.phase === 'Failed') return 0;
  return deletionTimestamp ? Date.parse(deletionTimestamp) + LINGER_MS : Infinity;
}
