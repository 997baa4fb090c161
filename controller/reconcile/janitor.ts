import type { RunRef } from '../../core/run/worker-settings.ts';
import { done, queueMaker } from '../kubernetes/queue.ts';
import type { Outcome, WorkQueue } from '../kubernetes/queue.ts';
import { isInScope } from '../kubernetes/scope.ts';
import type { RunId } from '../store/s3/depot.ts';
import type { Account, Budgets } from './budgets.ts';
import { purge } from './cleanup.ts';
import { orphansAmong, storedRuns, unlessForbidden } from './orphans.ts';
import type { Term } from './term.ts';

/** Longer than a write to S3 can take to land after its run was closed. */
const SETTLE_MS = 30_000;
const SWEEP_EVERY_MS = 3_600_000;
const IN_BUCKET = 's3://';

/** Removes what deleted runs leave, in etcd and in S3, also where no controller saw them go. It needs no finalizer. */
export class Janitor {
  readonly #term: Term;
  readonly #budgets: Budgets;
  readonly #purges: WorkQueue;
  /** Apart from the purges, so that an outage of S3 keeps no room in etcd from being freed. */
  readonly #clearings: WorkQueue;
  readonly #sweeps: WorkQueue;
  /** What is in etcd counts until it is purged. */
  readonly #doomed = new Map<string, { run: RunRef; account?: Account }>();
  readonly #settling = new Map<string, { run: RunId; until: number }>();

  constructor(term: Term, budgets: Budgets) {
    this.#term = term;
    this.#budgets = budgets;
    const queue = queueMaker(term);
    this.#purges = queue("can't delete a run's objects yet", (uid) => this.#purge(uid), 8);
    this.#clearings = queue("can't delete a run's blobs in S3 yet", (uid) => this.#clear(uid), 2);
    this.#sweeps = queue("can't look for orphans yet", (where) => this.#sweep(where), 2);
  }

  start(): void {
    const { watchNamespaces, storage } = this.#term;
    for (const namespace of watchNamespaces.length > 0 ? watchNamespaces : ['']) this.#sweeps.add(namespace);
    if (storage.depot) this.#sweeps.add(IN_BUCKET);
    for (const each of [this.#purges, this.#clearings, this.#sweeps]) each.start();
  }

  /** For a Workflow that is deleted, and whose log is closed. */
  remove(run: RunRef, bytes: number): void {
    if (!this.#doomed.has(run.uid)) this.#doomed.set(run.uid, { run, account: this.#budgets.open(run, bytes) });
    this.#purges.add(run.uid);
    this.#clearSoon(run);
  }

  async #purge(uid: string): Promise<Outcome> {
    const doomed = this.#doomed.get(uid);
    if (!doomed) return done;
    await purge(this.#term, doomed.run).catch(unlessForbidden);
    doomed.account?.close();
    this.#doomed.delete(uid);
    return done;
  }

  #clearSoon(run: RunId): void {
    if (!this.#term.storage.depot) return;
    this.#settling.set(run.uid, { run, until: this.#term.clock.now() + SETTLE_MS });
    this.#clearings.add(run.uid);
  }

  /** The blobs go at once. The claim stays until a late write can't come, so that a new leader would find that too. */
  async #clear(uid: string): Promise<Outcome> {
    const { storage, clock, signal } = this.#term;
    const settling = this.#settling.get(uid);
    if (!settling || !storage.depot) return done;
    const ms = settling.until - clock.now();
    if (ms > 0) return (await storage.depot.clear(settling.run, signal), { kind: 'later', ms });
    await storage.depot.giveUp(settling.run, signal);
    this.#settling.delete(uid);
    return done;
  }

  /** `where` is the bucket, a namespace, or empty for all namespaces. */
  async #sweep(where: string): Promise<Outcome> {
    const { api, storage, mirrors, watchNamespaces, signal, logger } = this.#term;
    const depot = where === IN_BUCKET ? storage.depot : undefined;
    const alive = [...mirrors.workflows.all()];
    const known = new Set(alive.map(({ metadata }) => metadata.uid));
    const stored = await (depot?.claimed(signal) ??
      storedRuns(api, where || undefined, alive, signal).catch(unlessForbidden));
    const suspects = (stored ?? []).filter(
      ({ namespace, uid }) => !known.has(uid) && isInScope(watchNamespaces, namespace),
    );
    for (const run of await orphansAmong(api, suspects, signal)) {
      logger.info({ ...run, in: depot ? 'S3' : 'etcd' }, 'deleting what a deleted run has left');
      if (depot) this.#clearSoon(run);
      else if (!this.#doomed.has(run.uid)) this.#doomed.set(run.uid, { run: { ...run, name: '' } });
      this.#purges.add(run.uid);
    }
    return { kind: 'later', ms: SWEEP_EVERY_MS };
  }
}
