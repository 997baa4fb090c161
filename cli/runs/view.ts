import { LogReader } from '../../controller/store/reader.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { didYouMean, InputError } from '../../core/input/problem.ts';
import type { Body, Commit } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { emptyRun } from '../../core/run/run.ts';
import type { StepState } from '../../core/run/run.ts';
import { summarize, waitsForPerson } from '../../core/run/summary.ts';
import type { RunSummary } from '../../core/run/summary.ts';
import { hint } from './next.ts';
import type { StoredRun } from './runs.ts';

const FOLLOW_EVERY_MS = 250;

/** A run as its log has it. Every command that reads a run does so through this, wherever the run is. */
export class RunView {
  readonly stored: StoredRun;
  readonly run = emptyRun();
  readonly #reader: LogReader;
  readonly #signal: AbortSignal;
  #standstill: Awaited<ReturnType<StoredRun['standstill']>>;

  constructor(stored: StoredRun, signal: AbortSignal) {
    this.stored = stored;
    this.#reader = new LogReader(stored.store, signal);
    this.#signal = signal;
  }

  static async of(stored: StoredRun, signal: AbortSignal): Promise<RunView> {
    const view = new RunView(stored, signal);
    await view.readOn();
    return view;
  }

  /** Catches up with the log, and gives what is new. */
  async readOn(): Promise<Commit[]> {
    // Asked first: a run whose owner has just ended has its last record by then.
    const standstill = await this.stored.standstill();
    const commits = await this.#reader.readOn();
    fold(commits, this.run);
    this.#standstill = this.run.finished || (this.run.started && !standstill?.final) ? undefined : standstill;
    return commits;
  }

  /** What is new, again and again, until the run ends or can't go on. */
  async *follow(): AsyncGenerator<Commit[]> {
    for (;;) {
      yield await this.readOn();
      if (this.run.finished || this.#standstill?.final) return;
      await sleep(systemClock, FOLLOW_EVERY_MS, this.#signal);
      this.#signal.throwIfAborted();
    }
  }

  summary(): RunSummary {
    const { reason, message } = this.#standstill ?? {};
    return { ...summarize(this.run), ...(this.#standstill && !waitsForPerson(this.run) && { reason, message }) };
  }

  text(body: Body): Promise<string> {
    return this.#reader.text(body);
  }

  step(id: string): StepState {
    const state = this.run.steps.get(id);
    if (state) return state;
    const { name } = this.stored;
    const mend = didYouMean(id, this.run.steps.keys()) || ` "${hint(this.stored, 'get')}" shows its steps.`;
    throw InputError.at(`run ${name}`, `has no step "${id}".${mend}`);
  }
}
