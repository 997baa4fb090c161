import { messageOf } from '../../core/input/problem.ts';
import { hasEnded } from '../../core/run/summary.ts';
import type { RunRef } from '../../core/run/worker-settings.ts';
import { isPending, keyOf, refOf } from '../kubernetes/objects.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { done, WorkQueue } from '../kubernetes/queue.ts';
import type { Outcome } from '../kubernetes/queue.ts';
import { LastingStoreError } from '../store/store.ts';
import type { Store } from '../store/store.ts';
import { bookmarkOf, markOf } from './bookmark.ts';
import type { Bookmark } from './bookmark.ts';
import { Follower } from './follower.ts';
import type { SenderOptions } from './sender.ts';

export interface TracerOptions extends SenderOptions {
  content: boolean;
  /** As the watch has it. */
  watched(key: string): WorkflowObject | undefined;
  /** As the API server has it. */
  latest(run: RunRef): Promise<WorkflowObject | undefined>;
  keep(workflow: WorkflowObject, bookmark: Bookmark): Promise<void>;
  storeOf(run: RunRef): Store;
}

/** The least time between two reads of the log of a run under way. */
const INTERVAL_MS = 3000;

interface Followed {
  follower: Follower;
  mark?: string;
  notBefore: number;
}

/**
 * Exports every run's trace, for one term as leader. The logs are its queue: it reads them behind the drivers, and
 * keeps its place on each Workflow. So no run waits for it, and nothing piles up while the receiver is away.
 */
export class Tracer {
  readonly queue: WorkQueue;
  readonly #options: TracerOptions;
  /** The runs under way. */
  readonly #followed = new Map<string, Followed>();

  constructor(options: TracerOptions) {
    const { clock, signal, logger } = options;
    this.#options = options;
    const onFault = (error: unknown, key: string): void => {
      this.#followed.delete(key);
      logger.warn({ key, error: messageOf(error) }, "can't trace the run yet");
    };
    this.queue = new WorkQueue({ reconcile: (key) => this.#reconcile(key), concurrency: 2, clock, signal, onFault });
  }

  /** Told of each Workflow that the watch adds, changes or removes. */
  noticed(workflow: WorkflowObject): void {
    const key = keyOf(workflow.metadata);
    const exists = this.#options.watched(key) !== undefined;
    if (this.#followed.has(key) || (exists && owesSpans(workflow))) this.queue.add(key);
    else this.queue.forget(key);
  }

  async #reconcile(key: string): Promise<Outcome> {
    const workflow = this.#options.watched(key);
    const known = this.#followed.get(key);
    if (known && known.follower.run.uid !== workflow?.metadata.uid) {
      await known.follower.abandon();
      this.#followed.delete(key);
    }
    if (!workflow || workflow.metadata.deletionTimestamp || !owesSpans(workflow)) return done;
    const followed = this.#followed.get(key) ?? (await this.#follow(workflow));
    if (!followed || followed.mark === markOf(workflow)) return done;
    const ms = followed.notBefore - this.#options.clock.now();
    if (ms > 0 && !hasEnded(workflow.status?.phase)) return { kind: 'later', ms };
    await this.#export(followed, workflow);
    // It may have been deleted meanwhile, before there was anything to tell.
    return this.#followed.has(key) ? { kind: 'later', ms: INTERVAL_MS } : done;
  }

  /** The watch may lack the last bookmark, which would have spans sent twice. */
  async #follow(workflow: WorkflowObject): Promise<Followed | undefined> {
    const run = refOf(workflow);
    const latest = await this.#options.latest(run);
    if (latest?.metadata.uid !== run.uid || !owesSpans(latest)) return undefined;
    const exported = bookmarkOf(latest)?.commits ?? 0;
    const follower = new Follower({ ...this.#options, run, store: this.#options.storeOf(run), exported });
    const followed = { follower, notBefore: 0 };
    this.#followed.set(keyOf(run), followed);
    return followed;
  }

  async #export(followed: Followed, workflow: WorkflowObject): Promise<void> {
    const { clock, logger } = this.#options;
    const { run } = followed.follower;
    const [mark, ended] = [markOf(workflow), hasEnded(workflow.status?.phase)];
    try {
      const readsOn = followed.follower.isMidway;
      const { commits, spans } = await followed.follower.catchUp();
      // The rest of the log may have been archived meanwhile, which only a reading from its start finds.
      const again = ended && readsOn && followed.follower.isMidway;
      if (spans > 0 || ended) await this.#options.keep(workflow, { commits, mark: again ? '' : mark });
      if (again) this.queue.add(keyOf(run));
      Object.assign(followed, { mark, notBefore: clock.now() + INTERVAL_MS });
      if (ended) this.#followed.delete(keyOf(run));
    } catch (error) {
      if (!(error instanceof LastingStoreError)) throw error;
      this.#followed.delete(keyOf(run));
      logger.warn({ namespace: run.namespace, run: run.name, error: messageOf(error) }, "can't trace the run");
    }
  }
}

/** Whether the run's log may hold what is not exported. */
export function owesSpans(workflow: WorkflowObject): boolean {
  return !isPending(workflow) && bookmarkOf(workflow)?.mark !== markOf(workflow);
}
