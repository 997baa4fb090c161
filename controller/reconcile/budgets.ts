import { sleep } from '../../core/clock.ts';
import { formatBytes } from '../../core/limits.ts';
import type { Cause } from '../../core/run/report.ts';
import type { WorkflowObject } from '../kubernetes/objects.ts';
import type { Storage } from '../store/setup.ts';
import { NoRoomError } from '../store/store.ts';
import type { Meter } from '../store/weight.ts';
import type { Term } from './term.ts';

/** Changes that come in a burst share one count. */
const RECOUNT_AFTER_MS = 250;

/** What one run has in etcd, while its status may not say so. */
export interface Account extends Meter {
  readonly bytes: number;
  /** Why the run must fail, if it must. Only one whose steps are `writing` answers for the install's ceiling. */
  excess(writing: boolean): Cause | undefined;
  /** From here on its status counts for it. */
  close(): void;
}

/** Steps at work go on in a full install, with this much room in all. */
const ceilingOf = ({ installBytes, runBytes }: Storage): number => installBytes + Math.max(installBytes / 4, runBytes);

type Sources = Pick<Term, 'storage' | 'clock' | 'signal'> & {
  workflows(): Iterable<WorkflowObject>;
  snapshotBytes(): number;
  /** Called when `hold` has come or gone. */
  turned(): void;
};

/** Adds up what the install has in etcd: open runs as they write, the others by their status, and the snapshots. */
export class Budgets {
  /** Why no step and no run may start. */
  hold?: Cause;
  readonly #sources: Sources;
  readonly #accounts = new Map<Account, string>();
  #bytes = 0;
  #recounting = false;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** `known` is what the run counts for so far. */
  open(uid: string, known: number): Account {
    const account = {
      bytes: known,
      weighed: (bytes: number): void => {
        const total = this.#bytes + bytes - account.bytes;
        account.bytes = bytes;
        if (this.#accounts.has(account)) this.#set(total);
      },
      admit: (more: number): void => {
        const why = this.#excess(account.bytes, more, true);
        if (why) throw new NoRoomError(why);
      },
      excess: (writing: boolean): Cause | undefined => this.#excess(account.bytes, 0, writing),
      close: (): void => {
        this.#accounts.delete(account);
        this.recountSoon();
      },
    };
    this.#accounts.set(account, uid);
    return account;
  }

  recount(): void {
    const runs = new Map<string, number>();
    for (const [{ bytes }, uid] of this.#accounts) runs.set(uid, Math.max(bytes, runs.get(uid) ?? 0));
    let total = this.#sources.snapshotBytes();
    for (const bytes of runs.values()) total += bytes;
    for (const { metadata, status } of this.#sources.workflows()) {
      if (!runs.has(metadata.uid)) total += status?.storage?.bytes ?? 0;
    }
    this.#set(total);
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

  #set(bytes: number): void {
    const { installBytes } = this.#sources.storage;
    this.#bytes = bytes;
    if (bytes >= installBytes === (this.hold !== undefined)) return;
    const message = `the install has used its storage budget of ${formatBytes(installBytes)}, so no step starts. ${FREE_ROOM}`;
    this.hold = this.hold ? undefined : { reason: 'StorageFull', message };
    this.#sources.turned();
  }

  #excess(held: number, more: number, writing: boolean): Cause | undefined {
    const { storage } = this.#sources;
    if (held + more > storage.runBytes) {
      const needs = more > 0 ? ` and needs ${formatBytes(more)} more` : '';
      const message = `the run has stored ${formatBytes(held)}${needs}, and a run's storage budget is ${formatBytes(storage.runBytes)}. Make its outputs smaller, or raise storage.runBudget${storage.depot ? '' : ' or set storage.s3'} in the chart and retry it.`;
      return { reason: 'RunStorageExceeded', message };
    }
    if (!writing || this.#bytes + more <= ceilingOf(storage)) return undefined;
    const message = `the install is past its storage budget of ${formatBytes(storage.installBytes)}, and steps at work may not take it past ${formatBytes(ceilingOf(storage))}. ${FREE_ROOM} Then retry the run.`;
    return { reason: 'StorageCeiling', message };
  }
}

const FREE_ROOM = 'Delete finished Workflows, or raise storage.installBudget in the chart.';
