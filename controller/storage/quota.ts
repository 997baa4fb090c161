import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import { sleep, type Clock } from '../../core/clock.ts';
import { formatBytes, MiB } from '../../core/limits.ts';
import type { Cause } from '../../core/run/report.ts';
import { StorageFullError } from '../../engine/store.ts';
import type { StorageMeter } from './object-size.ts';
import { S3RunStore, type StoredRunId } from './s3-run-store.ts';

export interface StorageConfig {
  /** The budgets, in bytes stored in etcd. */
  runBytes: number;
  installBytes: number;
  /** Defaults to three quarters of the install's budget. */
  namespaceBytes?: number;
  checkpointRetentionMs: number;
  /** Set if payloads are stored in S3. */
  s3?: S3RunStore;
}

/** A burst of changes shares one recount. */
const RECOUNT_AFTER_MS = 250;

/** One run's etcd usage, tracked while its status may be out of date. */
export interface RunStorageAccount extends StorageMeter {
  readonly bytes: number;
  /** Returns why the run must fail, if it must. The ceilings apply only to a run whose steps are `writing`. */
  findExcess(writing: boolean): Cause | undefined;
  /** After this, the run's usage is taken from its status. */
  close(): void;
}

interface StorageQuotaOptions {
  storage: StorageConfig;
  clock: Clock;
  signal: AbortSignal;
  workflows(): Iterable<WorkflowObject>;
  /** By namespace. */
  snapshotBytes(): ReadonlyMap<string, number>;
  /** Called when `getHold` may have changed for any namespace. */
  onHoldChange(): void;
}

/** Tracks each namespace's etcd usage: open runs as they write, other runs from their status, and catalog snapshots. */
export class StorageQuota {
  readonly #options: StorageQuotaOptions;
  readonly #limits: StorageLimits;
  readonly #accounts = new Map<RunStorageAccount, StoredRunId>();
  #namespaces = new Map<string, number>();
  #bytes = 0;
  /** Each namespace's hold message at the last `onHoldChange`. The empty key stands for those that store nothing. */
  readonly #lastHolds = new Map<string, string>();
  #recounting = false;

  constructor(options: StorageQuotaOptions) {
    this.#options = options;
    this.#limits = new StorageLimits(options.storage);
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Returns why no step or run may start in the namespace, if that is so. */
  getHold(namespace: string): Cause | undefined {
    return this.#limits.hold(this.#getUsage(namespace));
  }

  /** Lists each namespace that stores anything, with the usage at which it would be held. */
  namespaces(): { namespace: string; bytes: number; budget: number }[] {
    return [...this.#namespaces]
      .filter(([, bytes]) => bytes > 0)
      .map(([namespace, bytes]) => ({ namespace, bytes, budget: this.#limits.limit(this.#getUsage(namespace)) }));
  }

  /** `known` is the run's usage so far. */
  open(run: StoredRunId, known: number): RunStorageAccount {
    const { namespace } = run;
    const account = {
      bytes: known,
      setBytes: (bytes: number): void => {
        const addedBytes = bytes - account.bytes;
        account.bytes = bytes;
        if (addedBytes !== 0 && this.#accounts.has(account)) this.#add(namespace, addedBytes);
      },
      admit: (addedBytes: number): void => {
        const cause = this.#findExcess(namespace, account.bytes, addedBytes, true);
        if (cause) throw new StorageFullError(cause);
      },
      findExcess: (writing: boolean): Cause | undefined => this.#findExcess(namespace, account.bytes, 0, writing),
      close: (): void => {
        this.#accounts.delete(account);
        this.recountSoon();
      },
    };
    this.#accounts.set(account, run);
    return account;
  }

  recount(): void {
    const namespaces = new Map(this.#options.snapshotBytes());
    const add = (namespace: string, bytes: number): void =>
      void namespaces.set(namespace, (namespaces.get(namespace) ?? 0) + bytes);
    const open = new Map<string, number>();
    for (const [{ bytes }, { namespace, uid }] of this.#accounts) {
      const counted = open.get(uid) ?? 0;
      add(namespace, Math.max(0, bytes - counted));
      open.set(uid, Math.max(bytes, counted));
    }
    for (const { metadata, status } of this.#options.workflows()) {
      if (!open.has(metadata.uid)) add(metadata.namespace, status?.storage?.bytes ?? 0);
    }
    this.#namespaces = namespaces;
    this.#bytes = [...namespaces.values()].reduce((sum, bytes) => sum + bytes, 0);
    this.#notifyChanges(['', ...namespaces.keys(), ...this.#lastHolds.keys()]);
  }

  recountSoon(): void {
    const { clock, signal } = this.#options;
    if (this.#recounting) return;
    this.#recounting = true;
    void sleep(clock, RECOUNT_AFTER_MS, signal).then(() => {
      this.#recounting = false;
      return signal.aborted || this.recount();
    });
  }

  #getUsage(namespace: string): StorageUsage {
    return { namespace, own: this.#namespaces.get(namespace) ?? 0, total: this.#bytes };
  }

  /** A write checks only its own namespace. The effect on other namespaces waits for the next recount. */
  #add(namespace: string, addedBytes: number): void {
    this.#namespaces.set(namespace, this.#getUsage(namespace).own + addedBytes);
    this.#bytes += addedBytes;
    this.#notifyChanges(['', namespace]);
    if (this.#limits.isReserveInUse(this.#bytes)) this.recountSoon();
  }

  #notifyChanges(namespaces: string[]): void {
    const changed = namespaces.filter((namespace) => {
      const [before, now] = [this.#lastHolds.get(namespace), this.getHold(namespace)?.message];
      if (now === undefined) this.#lastHolds.delete(namespace);
      else this.#lastHolds.set(namespace, now);
      return now !== before;
    });
    if (changed.length > 0) this.#options.onHoldChange();
  }

  #findExcess(namespace: string, storedBytes: number, addedBytes: number, writing: boolean): Cause | undefined {
    const { storage } = this.#options;
    if (storedBytes + addedBytes > storage.runBytes) {
      const needs = addedBytes > 0 ? ` and needs ${formatBytes(addedBytes)} more` : '';
      const message = `the run has stored ${formatBytes(storedBytes)}${needs}, and a run's storage budget is ${formatBytes(storage.runBytes)}. Make its outputs smaller, or raise storage.runBudget${storage.s3 ? '' : ' or set storage.s3'} in the chart and retry it.`;
      return { reason: 'RunStorageExceeded', message };
    }
    return writing ? this.#limits.refusal(this.#getUsage(namespace), addedBytes) : undefined;
  }
}

/** Bytes in etcd: `own` for the namespace, and `total` for the whole install. */
type StorageUsage = { namespace: string; own: number; total: number };

/** Divides the storage budget among namespaces. At a limit no step starts, and at its ceiling no step may write. */
export class StorageLimits {
  readonly #install: number;
  readonly #installCeiling: number;
  readonly #share: number;
  readonly #shareCeiling: number;
  /** Above this total, the rest of the budget is reserved for namespaces that store less than `#small`. */
  readonly #reserveStart: number;
  readonly #reserveCeiling: number;
  readonly #small: number;

  constructor({ installBytes: install, namespaceBytes: share = (install * 3) / 4, runBytes }: StorageConfig) {
    this.#install = install;
    this.#installCeiling = install + Math.max(install / 4, runBytes);
    this.#small = Math.max(install / 128, MiB);
    // A share as large as the install's budget disables the per-namespace limit.
    const divided = share < install;
    this.#share = divided ? share : Infinity;
    this.#shareCeiling = divided ? share + Math.min((install - share) / 4, runBytes) : Infinity;
    this.#reserveStart = Math.max((install * 7) / 8, this.#share);
    this.#reserveCeiling = (this.#reserveStart + install) / 2;
  }

  /** True if one namespace's writes can now cause another to be held. */
  isReserveInUse(total: number): boolean {
    return total >= this.#reserveStart;
  }

  /** Returns how much the namespace may store before it is held, given the other namespaces' current usage. */
  limit({ own, total }: StorageUsage): number {
    const others = total - own;
    const besideReserve = Math.max(this.#reserveStart - others, this.#small);
    return Math.max(0, Math.min(this.#share, besideReserve, this.#install - others));
  }

  /** Returns why no step or run may start in the namespace, if that is so. */
  hold({ namespace, own, total }: StorageUsage): Cause | undefined {
    const full = (message: string): Cause => ({ reason: 'StorageFull', message });
    if (own >= this.#share) {
      const used = `the namespace "${namespace}" has used its storage budget of ${formatBytes(this.#share)}`;
      return full(`${used}, so no step starts in it. ${deleteOrRaise('namespaceBudget')}`);
    }
    if (own < this.#small && total < this.#install) return undefined;
    if (total >= this.#install) {
      const used = `the install has used its storage budget of ${formatBytes(this.#install)}`;
      return full(`${used}, so no step starts. ${own < this.#small ? ASK_OPERATOR : deleteOrRaise('installBudget')}`);
    }
    if (total < this.#reserveStart) return undefined;
    return full(`${this.#reserved()}, so no step starts in "${namespace}". ${deleteOrRaise('installBudget')}`);
  }

  /** Returns why a running step may not write `addedBytes` more, if it may not. */
  refusal({ namespace, own, total }: StorageUsage, addedBytes: number): Cause | undefined {
    const past = (message: string): Cause => ({ reason: 'StorageCeiling', message: `${message} Then retry the run.` });
    // Checked without `addedBytes`, so that a namespace refused here is also held, and pays for no further step.
    if (own > this.#shareCeiling) {
      const over = `the namespace "${namespace}" is past its storage budget of ${formatBytes(this.#share)}`;
      const ceiling = `its running steps may write no more above ${formatBytes(this.#shareCeiling)}`;
      return past(`${over}, and ${ceiling}. ${deleteOrRaise('namespaceBudget')}`);
    }
    const advice = own < this.#small ? ASK_OPERATOR : deleteOrRaise('installBudget');
    if (total + addedBytes > this.#installCeiling) {
      const over = `the install is past its storage budget of ${formatBytes(this.#install)}`;
      return past(`${over}, and running steps may not take it past ${formatBytes(this.#installCeiling)}. ${advice}`);
    }
    if (total + addedBytes <= this.#reserveCeiling || own + addedBytes <= 2 * this.#small) return undefined;
    return past(`${this.#reserved()}, so "${namespace}" has no space for what its running steps write. ${advice}`);
  }

  #reserved(): string {
    return `what is left of the install's storage budget of ${formatBytes(this.#install)} is reserved for namespaces that store less than ${formatBytes(this.#small)}`;
  }
}

const deleteOrRaise = (value: string): string =>
  `Delete Workflows that this namespace no longer needs, or raise storage.${value} in the chart.`;

const ASK_OPERATOR =
  "This namespace stores little: ask the install's operator to free space in the others, or to raise storage.installBudget.";
