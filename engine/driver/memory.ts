// The controller's memory use must not depend on what users submit, so the total held for runs is bounded.
import { expandsGraph } from '../../core/api/step-kinds.ts';
import { ByteBudget, type WithByteBudget } from '../../core/byte-budget.ts';
import { formatBytes, KiB, MiB } from '../../core/limits.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Cause } from '../../core/run/report.ts';

interface MemoryLimits {
  /** Bytes in transit between workers and the store. One namespace may use half. */
  inFlight: number;
  /** Bytes held by open runs. One namespace may use two thirds, and can always execute one run. */
  open: number;
}

const LIMITS: MemoryLimits = { inFlight: 64 * MiB, open: 96 * MiB };

/** Estimated size of a step's state, its status entry and the start of its output. */
const STEP_BYTES = 3 * KiB;

/** One open run's view of the controller's memory budget. */
export interface RunMemory {
  withBudget: WithByteBudget;
  /** Accounts for the memory that the run retains for these events. */
  add(events: readonly RunEvent[]): void;
  /** Whether even short texts should be stored as blobs, to keep them out of memory. */
  isScarce(): boolean;
  /** Returns a cause if the run must not add steps right now. */
  findSchedulingPause(): Cause | undefined;
  /** Sets the listener that is called when a scheduling pause may have ended. */
  onMemoryFreed(listener: () => void): void;
}

interface Account {
  bytes: number;
  onMemoryFreed?: () => void;
}

interface Namespace {
  bytes: number;
  /** The namespace's started runs, oldest first. */
  accounts: Set<Account>;
}

export class ControllerMemory {
  /** A separate budget for reading whole logs and transcripts, so that reads do not queue behind transfers. */
  readonly reads: ByteBudget;
  readonly #inFlight: ByteBudget;
  readonly #limits: MemoryLimits;
  readonly #namespaces = new Map<string, Namespace>();
  readonly #waiting = new Set<Account>();
  #bytes = 0;

  constructor(limits = LIMITS) {
    this.#limits = limits;
    this.#inFlight = new ByteBudget(limits.inFlight, limits.inFlight / 2);
    this.reads = new ByteBudget(limits.inFlight / 2, limits.inFlight / 4);
  }

  /** Counts the run against its namespace until `closed` aborts. */
  open(namespace: string, closed: AbortSignal): RunMemory {
    const account: Account = { bytes: 0 };
    const footprint = new Footprint();
    closed.addEventListener('abort', () => this.#close(namespace, account));
    return {
      withBudget: this.#inFlight.for(namespace),
      add: (events) => {
        if (closed.aborted || events.length === 0) return;
        for (const event of events) footprint.add(event);
        this.#set(namespace, account, footprint.bytes);
      },
      isScarce: () => footprint.textBytes > this.#limits.open / 12 || this.#bytes > this.#limits.open / 2,
      findSchedulingPause: () => {
        const cause = footprint.mayGrow ? this.#checkShare(namespace, account) : undefined;
        if (cause && !closed.aborted) this.#waiting.add(account);
        return cause;
      },
      onMemoryFreed: (listener) => void (account.onMemoryFreed = listener),
    };
  }

  /** A namespace's oldest run is never paused, so its runs cannot deadlock waiting for each other. */
  #checkShare(name: string, account: Account): Cause | undefined {
    const { bytes = 0, accounts = [] } = this.#namespaces.get(name) ?? {};
    const [oldest = account] = accounts;
    const { open } = this.#limits;
    const share = this.#bytes > open ? open / 24 : (2 * open) / 3;
    if (oldest === account || bytes <= share) return undefined;
    const message = `the unfinished runs of namespace "${name}" take its share of the controller's memory, ${formatBytes(share)}. This run continues when one of them ends.`;
    return { reason: 'ControllerBusy', message };
  }

  #set(name: string, account: Account, bytes: number): void {
    const namespace = this.#namespaces.get(name) ?? { bytes: 0, accounts: new Set() };
    this.#namespaces.set(name, namespace);
    namespace.accounts.add(account);
    namespace.bytes += bytes - account.bytes;
    this.#bytes += bytes - account.bytes;
    account.bytes = bytes;
  }

  #close(name: string, account: Account): void {
    this.#waiting.delete(account);
    const namespace = this.#namespaces.get(name);
    if (!namespace?.accounts.has(account)) return;
    this.#set(name, account, 0);
    namespace.accounts.delete(account);
    if (namespace.accounts.size === 0) this.#namespaces.delete(name);
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    for (const { onMemoryFreed } of waiting) onMemoryFreed?.();
  }
}

/** Estimates the memory used by a run's replayed state. */
class Footprint {
  textBytes = 0;
  #steps = 0;
  /** A rerun also holds its past run, which is about the same size. */
  #runs = 1;
  /** Ids of the steps that will add more steps. Undefined until the run starts. */
  #growing?: Set<string>;
  readonly #checkpoints = new Map<string, number>();

  get bytes(): number {
    return this.#runs * (this.textBytes + this.#steps * STEP_BYTES);
  }

  get mayGrow(): boolean {
    return this.#growing?.size !== 0;
  }

  add(event: RunEvent): void {
    switch (event.kind) {
      case 'Started':
      case 'Expanded':
        this.#growing ??= new Set();
        if (event.kind === 'Expanded') this.#growing.delete(event.from);
        else if (event.rerun) this.#runs = 2;
        for (const step of event.steps) if (step.forEach || expandsGraph(step)) this.#growing.add(step.spec.id);
        this.#steps += event.steps.length;
        break;
      case 'FannedOut':
        this.#growing?.delete(event.step);
        this.#steps += event.items.length;
        break;
      case 'Checkpointed': {
        const bytes = estimateJsonLength(event.payload);
        this.#checkpoints.set(event.step, (this.#checkpoints.get(event.step) ?? 0) + bytes);
        this.textBytes += bytes;
        return;
      }
      case 'Skipped':
        this.#growing?.delete(event.step);
        return;
      case 'Succeeded':
        this.textBytes -= this.#checkpoints.get(event.step) ?? 0;
        this.#checkpoints.delete(event.step);
        break;
      case 'Failed':
      case 'StepSuspended':
      case 'CommandReceived':
        break;
      default:
        return;
    }
    this.textBytes += estimateJsonLength(event);
  }
}

/** Estimates a value's JSON length. It is iterative because user values may nest deeper than the stack allows. */
export function estimateJsonLength(value: unknown): number {
  let length = 0;
  for (const pending = [value]; pending.length > 0;) {
    const next = pending.pop();
    if (typeof next === 'string') length += next.length + 2;
    else if (typeof next !== 'object' || next === null) length += 8;
    else {
      const items: unknown[] = Object.values(next);
      length += Math.max(2, items.length + 1);
      for (const key of Array.isArray(next) ? [] : Object.keys(next)) length += key.length + 3;
      for (const item of items) pending.push(item);
    }
  }
  return length;
}
