import { formatBytes, MiB } from '../../core/limits.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Storage } from '../store/setup.ts';

/** Bytes in etcd: of one namespace, and of the whole install with it. */
export interface Usage {
  namespace: string;
  own: number;
  total: number;
}

/**
 * Divides the install's storage budget among namespaces. Each limit has two levels: at the first no step starts, and
 * at the second, its ceiling, the steps that are still running may write no more.
 */
export class StorageShares {
  readonly #install: number;
  readonly #installCeiling: number;
  readonly #share: number;
  readonly #shareCeiling: number;
  /** From this total on, what is left is reserved for the namespaces that hold less than `#small`. */
  readonly #reserveStart: number;
  readonly #reserveCeiling: number;
  readonly #small: number;

  constructor({ installBytes: install, namespaceBytes: share = (install * 3) / 4, runBytes }: Storage) {
    this.#install = install;
    this.#installCeiling = install + Math.max(install / 4, runBytes);
    this.#small = Math.max(install / 128, MiB);
    // A share as large as the install's budget turns the division off.
    const divided = share < install;
    this.#share = divided ? share : Infinity;
    this.#shareCeiling = divided ? share + Math.min((install - share) / 4, runBytes) : Infinity;
    this.#reserveStart = Math.max((install * 7) / 8, this.#share);
    this.#reserveCeiling = (this.#reserveStart + install) / 2;
  }

  /** Whether one namespace's writes may now make another wait. */
  isCrowded(total: number): boolean {
    return total >= this.#reserveStart;
  }

  /** How much the namespace may hold before it waits, with the others as they are. */
  limit({ own, total }: Usage): number {
    const others = total - own;
    const besideReserve = Math.max(this.#reserveStart - others, this.#small);
    return Math.max(0, Math.min(this.#share, besideReserve, this.#install - others));
  }

  /** Why no step and no run may start in the namespace. */
  hold({ namespace, own, total }: Usage): Cause | undefined {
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

  /** Why a running step may not write so many more bytes. */
  refusal({ namespace, own, total }: Usage, more: number): Cause | undefined {
    const past = (message: string): Cause => ({ reason: 'StorageCeiling', message: `${message} Then retry the run.` });
    // Judged without `more`, so that a namespace which is refused here also waits, and pays for no further step.
    if (own > this.#shareCeiling) {
      const over = `the namespace "${namespace}" is past its storage budget of ${formatBytes(this.#share)}`;
      const ceiling = `its running steps may write no more above ${formatBytes(this.#shareCeiling)}`;
      return past(`${over}, and ${ceiling}. ${deleteOrRaise('namespaceBudget')}`);
    }
    const advice = own < this.#small ? ASK_OPERATOR : deleteOrRaise('installBudget');
    if (total + more > this.#installCeiling) {
      const over = `the install is past its storage budget of ${formatBytes(this.#install)}`;
      return past(`${over}, and running steps may not take it past ${formatBytes(this.#installCeiling)}. ${advice}`);
    }
    if (total + more <= this.#reserveCeiling || own + more <= 2 * this.#small) return undefined;
    return past(`${this.#reserved()}, so "${namespace}" has no room for what its running steps write. ${advice}`);
  }

  #reserved(): string {
    return `what is left of the install's storage budget of ${formatBytes(this.#install)} is reserved for namespaces that store less than ${formatBytes(this.#small)}`;
  }
}

const deleteOrRaise = (value: string): string =>
  `Delete Workflows that this namespace no longer needs, or raise storage.${value} in the chart.`;

const ASK_OPERATOR =
  "This namespace stores little: ask the install's operator to free room in the others, or to raise storage.installBudget.";
