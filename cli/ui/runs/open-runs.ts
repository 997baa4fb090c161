import type { Runs } from '../../runs/runs.ts';
import { notFound } from '../refusal.ts';
import { LiveRun } from './live-run.ts';

const KEPT = 24;

/** The runs that were looked at last, kept so that the next look reads only what is new. */
export class OpenRuns {
  readonly #runs: Runs;
  readonly #signal: AbortSignal;
  /** The least recently used first. */
  readonly #kept = new Map<string, LiveRun>();

  constructor(runs: Runs, signal: AbortSignal) {
    this.#runs = runs;
    this.#signal = signal;
  }

  async open(name: string): Promise<LiveRun> {
    const run = this.#kept.get(name) ?? (await this.#find(name));
    const found = run.view.stored.name;
    this.#kept.delete(found);
    this.#kept.set(found, run);
    for (const old of [...this.#kept.keys()].slice(0, -KEPT)) this.#kept.delete(old);
    await run.catchUp();
    if (!run.view.isDeleted) return run;
    // A new Workflow may have its name.
    this.#kept.delete(found);
    return this.open(name);
  }

  /** Forgets a run that has ended, which a list has read only for its row. */
  release(name: string): void {
    if (this.#kept.get(name)?.isRead === false) this.#kept.delete(name);
  }

  async #find(name: string): Promise<LiveRun> {
    const stored = await this.#runs.find(name).catch(notFound);
    return this.#kept.get(stored.name) ?? new LiveRun(stored, this.#signal);
  }
}
