import { sleep } from '../../core/clock.ts';
import { formatBytes } from '../../core/limits.ts';
import type { Cause } from '../../core/run/report.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import { NoRoomError } from '../store/store.ts';
import type { RunId } from '../store/s3/depot.ts';
import type { Meter } from '../store/weight.ts';
import { StorageShares } from './storage-shares.ts';
import type { Usage } from './storage-shares.ts';
import type { Term } from './term.ts';

/** Changes that come in a burst share one count. */
const RECOUNT_AFTER_MS = 250;

/** What one run has in etcd, while its status may not say so. */
export interface Account extends Meter {
  readonly bytes: number;
  /** Why the run must fail, if it must. Only one whose steps are `writing` answers for a ceiling. */
  excess(writing: boolean): Cause | undefined;
  /** From here on its status counts for it. */
  close(): void;
}

type Sources = Pick<Term, 'storage' | 'clock' | 'signal'> & {
  workflows(): Iterable<WorkflowObject>;
  /** By namespace. */
  snapshotBytes(): ReadonlyMap<string, number>;
  /** Called when `holdOf` may have changed for any namespace. */
  turned(): void;
};

/** Adds up what each namespace has in etcd: open runs as they write, the others by their status, and the snapshots. */
export class Budgets {
  readonly #sources: Sources;
  readonly #shares: StorageShares;
  readonly #accounts = new Map<Account, RunId>();
  #namespaces = new Map<string, number>();
  #bytes = 0;
  /** The message of each namespace's hold, as `turned` last announced it. The empty name stands for those with no bytes. */
  readonly #announced = new Map<string, string>();
  #recounting = false;

  constructor(sources: Sources) {
    this.#sources = sources;
    this.#shares = new StorageShares(sources.storage);
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Why no step and no run may start in the namespace. */
  holdOf(namespace: string): Cause | undefined {
    return this.#shares.hold(this.#usageOf(namespace));
  }

  /** Each namespace that stores anything, and how much it may store before it waits. */
  namespaces(): { namespace: string; bytes: number; budget: number }[] {
    return [...this.#namespaces]
      .filter(([, bytes]) => bytes > 0)
      .map(([namespace, bytes]) => ({ namespace, bytes, budget: this.#shares.limit(this.#usageOf(namespace)) }));
  }

  /** `known` is what the run counts for so far. */
  open(run: RunId, known: number): Account {
    const { namespace } = run;
    const account = {
      bytes: known,
      weighed: (bytes: number): void => {
        const more = bytes - account.bytes;
        account.bytes = bytes;
        if (more !== 0 && this.#accounts.has(account)) this.#add(namespace, more);
      },
      admit: (more: number): void => {
        const why = this.#excess(namespace, account.bytes, more, true);
        if (why) throw new NoRoomError(why);
      },
      excess: (writing: boolean): Cause | undefined => this.#excess(namespace, account.bytes, 0, writing),
      close: (): void => {
        this.#accounts.delete(account);
        this.recountSoon();
      },
    };
    this.#accounts.set(account, run);
    return account;
  }

  recount(): void {
    const namespaces = new Map(this.#sources.snapshotBytes());
    const add = (namespace: string, bytes: number): void =>
      void namespaces.set(namespace, (namespaces.get(namespace) ?? 0) + bytes);
    const open = new Map<string, number>();
    for (const [{ bytes }, { namespace, uid }] of this.#accounts) {
      const counted = open.get(uid) ?? 0;
      add(namespace, Math.max(0, bytes - counted));
      open.set(uid, Math.max(bytes, counted));
    }
    for (const { metadata, status } of this.#sources.workflows()) {
      if (!open.has(metadata.uid)) add(metadata.namespace, status?.storage?.bytes ?? 0);
    }
    this.#namespaces = namespaces;
    this.#bytes = [...namespaces.values()].reduce((sum, bytes) => sum + bytes, 0);
    this.#announce(['', ...namespaces.keys(), ...this.#announced.keys()]);
  }

  recountSoon(): void {
    const { clock, signal } = this.#sources;
    if (this.#recounting) return;
    this.#recounting = true;
    void sleep(clock, RECOUNT_AFTER_MS, signal).then(() => {
      this.#recounting = false;
      return signal.aborted || this.recount();
    });
  }

  #usageOf(namespace: string): Usage {
    return { namespace, own: this.#namespaces.get(namespace) ?? 0, total: this.#bytes };
  }

  /** A write costs a look at its own namespace. What it means for the others waits for the next count. */
  #add(namespace: string, more: number): void {
    this.#namespaces.set(namespace, this.#usageOf(namespace).own + more);
    this.#bytes += more;
    this.#announce(['', namespace]);
    if (this.#shares.isCrowded(this.#bytes)) this.recountSoon();
  }

  #announce(namespaces: string[]): void {
    const changed = namespaces.filter((namespace) => {
      const [before, now] = [this.#announced.get(namespace), this.holdOf(namespace)?.message];
      if (now === undefined) this.#announced.delete(namespace);
      else this.#announced.set(namespace, now);
      return now !== before;
    });
    if (changed.length > 0) this.#sources.turned();
  }

  #excess(namespace: string, held: number, more: number, writing: boolean): Cause | undefined {
    const { storage } = this.#sources;
    if (held + more > storage.runBytes) {
      const needs = more > 0 ? ` and needs ${formatBytes(more)} more` : '';
      const message = `the run has stored ${formatBytes(held)}${needs}, and a run's storage budget is ${formatBytes(storage.runBytes)}. Make its outputs smaller, or raise storage.runBudget${storage.depot ? '' : ' or set storage.s3'} in the chart and retry it.`;
      return { reason: 'RunStorageExceeded', message };
    }
    return writing ? this.#shares.refusal(this.#usageOf(namespace), more) : undefined;
  }
}
