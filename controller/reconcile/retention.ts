import { z } from 'zod';
import { messageOf } from '../../core/input/problem.ts';
import type { Run } from '../../core/run/run.ts';
import { hasEnded } from '../../core/run/summary.ts';
import { trackStore } from '../crashes/activity.ts';
import { isSetAside } from '../crashes/quarantine.ts';
import { hasStatus } from '../kubernetes/api.ts';
import { Collection } from '../kubernetes/collection.ts';
import { timeOf } from '../kubernetes/names.ts';
import { keyOf, kinds, refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { done, queueMaker } from '../kubernetes/queue.ts';
import type { Outcome, WorkQueue } from '../kubernetes/queue.ts';
import { archiveLog, pruneLog } from '../store/expire.ts';
import { kubernetesStore } from '../store/kubernetes.ts';
import { PRUNE_AFTER_MS } from '../store/log.ts';
import { LogReader } from '../store/reader.ts';
import { NewerFormatError } from '../store/record.ts';
import { BucketError } from '../store/s3/bucket.ts';
import { LastingStoreError } from '../store/store.ts';
import type { PrunableStore } from '../store/store.ts';
import { owesSpans } from '../traces/tracer.ts';
import { unanswered } from './commands.ts';
import { owesMessages } from './notifications.ts';
import type { Term } from './term.ts';

const ttlSchema = z.object({ ttlSecondsAfterFinished: z.int().nonnegative() });

/** When a run that has ended is to be deleted. The log's spec has the template's fields too, but a refused run has none. */
export function deleteAfterOf({ started, finished }: Run, workflow: WorkflowObject): string | undefined {
  const seconds = ttlSchema.safeParse(started?.spec ?? workflow.spec).data?.ttlSecondsAfterFinished;
  if (!finished || seconds === undefined) return undefined;
  return timeOf((Math.ceil(finished.at / 1000) + seconds) * 1000);
}

/** How long a log that can't be archived is left alone. */
const DAMAGED_RETRY_MS = 3_600_000;
const OUTAGE_RETRY_MS = 300_000;
/** Traces and the webhook's messages are read from the log, so a deletion waits for them: this long at most. */
const TRACE_GRACE_MS = 60_000;

/** Deletes finished runs that ask for it, and expires the checkpoints of those that succeeded. One timer serves them all. */
export class Retention {
  readonly #term: Term;
  readonly #deletions: WorkQueue;
  readonly #expiries: WorkQueue;
  /** For each run in mid-expiry: whether its archive is written, and when its next stage is due. */
  readonly #expiring = new Map<string, { uid: string; archived: boolean; notBefore: number }>();
  /** The UIDs of the runs that a newer release wrote. */
  readonly #newer = new Set<string>();
  #wake?: { at: number; cancel: () => void };

  constructor(term: Term) {
    this.#term = term;
    const queue = queueMaker(term);
    this.#deletions = queue("can't delete the run yet", (key) => this.#delete(key), 4);
    this.#expiries = queue("can't expire the run's checkpoints yet", (key) => this.#expire(key), 1);
    for (const each of [this.#deletions, this.#expiries]) each.start();
    term.signal.addEventListener('abort', () => this.#wake?.cancel());
  }

  /** Sees to it that what the Workflow's status calls for happens in time. */
  consider(workflow: WorkflowObject): void {
    const { clock, signal } = this.#term;
    if (isSetAside(workflow)) return;
    const duties = [
      [this.#deletions, deletionTime(workflow)],
      [this.#expiries, this.#expiryTime(workflow)],
    ] as const;
    for (const [queue, at] of duties) {
      if (at <= clock.now()) queue.add(keyOf(workflow.metadata));
      else if (at < (this.#wake?.at ?? Infinity) && !signal.aborted) {
        this.#wake?.cancel();
        this.#wake = { at, cancel: clock.after(at - clock.now(), () => this.#considerAll()) };
      }
    }
  }

  #considerAll(): void {
    this.#wake = undefined;
    for (const workflow of this.#term.mirrors.workflows.all()) this.consider(workflow);
  }

  #expiryTime({ status }: WorkflowObject): number {
    if (status?.phase !== 'Succeeded' || !status.completionTime || status.storage?.checkpointsExpired) return Infinity;
    return Date.parse(status.completionTime) + this.#term.storage.checkpointRetentionMs;
  }

  /** A retry is safe at each stage: as a command that has no answer, and then as a status of another version. */
  async #delete(key: string): Promise<Outcome> {
    const { api, mirrors, clock, signal, logger } = this.#term;
    const workflow = mirrors.workflows.get(key);
    if (!workflow || deletionTime(workflow) > clock.now() || unanswered(this.#term, key).length > 0) return done;
    const grace = deletionTime(workflow) + TRACE_GRACE_MS - clock.now();
    const owes = (this.#term.tracing && owesSpans(workflow)) || owesMessages(this.#term, workflow);
    if (grace > 0 && owes) return { kind: 'later', ms: Math.min(grace, 1000) };
    if (await this.#isNewer(workflow)) return done;
    const { namespace, name, uid, resourceVersion } = workflow.metadata;
    const path = `${new Collection(api, kinds.workflows, namespace).path}/${name}`;
    const body = { propagationPolicy: 'Background', preconditions: { uid, resourceVersion } };
    if (await unlessChanged(api.call({ method: 'DELETE', path, body, signal })))
      logger.info({ namespace, run: name }, 'deleted, as ttlSecondsAfterFinished asks');
    return done;
  }

  /** Every stage is safe to repeat, so a new leader begins with the first. */
  async #expire(key: string): Promise<Outcome> {
    const { mirrors, clock, signal, logger } = this.#term;
    const workflow = mirrors.workflows.get(key);
    if (this.#expiring.get(key)?.uid !== workflow?.metadata.uid) this.#expiring.delete(key);
    if (!workflow || this.#expiryTime(workflow) > clock.now()) return (this.#expiring.delete(key), done);
    const { archived = false, notBefore = 0 } = this.#expiring.get(key) ?? {};
    if (notBefore > clock.now()) return { kind: 'later', ms: notBefore - clock.now() };
    const run = refOf(workflow);
    const store = this.#storeOf(workflow);
    const pause = (ms: number, nowArchived: boolean): Outcome => {
      this.#expiring.set(key, { uid: run.uid, archived: nowArchived, notBefore: clock.now() + ms });
      return { kind: 'later', ms };
    };
    try {
      if (!archived)
        return (await archiveLog(store, signal)) ? pause(PRUNE_AFTER_MS, true) : pause(DAMAGED_RETRY_MS, false);
      await pruneLog(store, signal);
    } catch (error) {
      if (!(error instanceof LastingStoreError || error instanceof BucketError)) throw error;
      this.#noteIfNewer(workflow, error);
      logger.warn({ namespace: run.namespace, run: run.name, error: messageOf(error) }, "can't expire checkpoints");
      return pause(error instanceof BucketError ? OUTAGE_RETRY_MS : DAMAGED_RETRY_MS, archived);
    }
    await this.#showExpired(workflow);
    logger.info({ namespace: run.namespace, run: run.name }, 'checkpoints expired');
    // By then the watch has the new status, and the run is forgotten.
    return pause(PRUNE_AFTER_MS, true);
  }

  #storeOf(workflow: WorkflowObject): PrunableStore {
    const { api, storage, activity } = this.#term;
    const run = refOf(workflow);
    return trackStore(activity, run.uid, kubernetesStore(api, run, { depot: storage.depot ?? 'off' }));
  }

  /** A newer release may have more to do before it deletes a run, so this one deletes none of its runs. */
  async #isNewer(workflow: WorkflowObject): Promise<boolean> {
    const { memory, signal } = this.#term;
    if (this.#newer.has(workflow.metadata.uid)) return true;
    const read = (): Promise<unknown> => new LogReader(this.#storeOf(workflow), signal).readOn();
    try {
      await memory.reads.for(workflow.metadata.namespace)(workflow.status?.storage?.bytes ?? 0, signal, read);
      return false;
    } catch (error) {
      if (!(error instanceof LastingStoreError)) throw error;
      return this.#noteIfNewer(workflow, error);
    }
  }

  #noteIfNewer(workflow: WorkflowObject, error: Error): boolean {
    if (!(error instanceof NewerFormatError)) return false;
    const notice = { type: 'Warning', reason: 'NewerRelease', message: error.message } as const;
    if (!this.#newer.has(workflow.metadata.uid)) this.#term.events.post(kinds.workflows, workflow, notice);
    this.#newer.add(workflow.metadata.uid);
    return true;
  }

  async #showExpired(workflow: WorkflowObject): Promise<void> {
    const { api, signal } = this.#term;
    const run = refOf(workflow);
    const storage = { ...workflow.status?.storage, bytes: 0, checkpointsExpired: true };
    const meter = { weighed: (bytes: number) => void (storage.bytes = bytes), admit(): void {} };
    await kubernetesStore(api, run, { meter }).list(signal);
    await new Collection(api, kinds.workflows, run.namespace).setStatus(
      workflow,
      { ...workflow.status, storage },
      signal,
    );
  }
}

function deletionTime({ metadata, status }: WorkflowObject): number {
  const time = hasEnded(status?.phase) && !metadata.deletionTimestamp ? status?.storage?.deleteAfter : undefined;
  return time === undefined ? Infinity : Date.parse(time);
}

/** False where the object is gone or has changed. The watch then brings it up again. */
async function unlessChanged(call: Promise<unknown>): Promise<boolean> {
  try {
    await call;
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}
