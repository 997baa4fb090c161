import { deadlineExceeded } from '../../controller/engine/deadline.ts';
import type { WorkflowStatus } from '../../controller/kubernetes/resources.ts';
import { LogReader } from '../../controller/store/reader.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { didYouMean, InputError } from '../../core/input/problem.ts';
import type { Body, Commit, EntryOf } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { emptyRun, isOverdue } from '../../core/run/run.ts';
import type { StepState } from '../../core/run/run.ts';
import { hasEnded, waitsForPerson } from '../../core/run/summary.ts';
import { showsExecution } from './history.ts';
import { hint } from './next.ts';
import { LogForbidden } from './runs.ts';
import type { StoredRun } from './runs.ts';
import { shownOf, shownOfStatus } from './shown.ts';
import type { Shown } from './shown.ts';
import { INTERRUPTED } from './status-label.ts';

const FOLLOW_EVERY_MS = 250;

/** A command that took effect. */
export type Decision = EntryOf<'Commanded'> & { at: number };

/**
 * A run as its log has it. Every command that reads a run does so through this, wherever the run is.
 * For someone who may not read the log, `run` stays empty, and the summary comes from the Workflow's status.
 */
export class RunView {
  readonly stored: StoredRun;
  readonly run = emptyRun();
  readonly decisions: Decision[] = [];
  /** Whether the Workflow was gone at the last look. */
  isDeleted = false;
  readonly #reader: LogReader;
  readonly #signal: AbortSignal;
  #standstill: Awaited<ReturnType<StoredRun['standstill']>>;
  #forbidden?: LogForbidden;
  #status?: WorkflowStatus;
  #executedAt?: number;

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

  /** Set where it stands in for the log. */
  get status(): WorkflowStatus | undefined {
    return this.#status;
  }

  /** Whether nothing moves until a person acts. */
  get waits(): boolean {
    return this.#status ? shownOfStatus(this.#status).waits : waitsForPerson(this.run);
  }

  /** Throws, naming the role that is lacking, unless the log could be read. */
  needLog(): void {
    if (this.#forbidden) throw this.#forbidden;
  }

  /** Catches up with the log, and gives what is new. */
  async readOn(): Promise<Commit[]> {
    // Asked first: a run whose owner has just ended has its last record by then.
    const standstill = await this.stored.standstill();
    this.isDeleted = standstill?.reason === 'Deleted';
    const commits = await this.#commits();
    fold(commits, this.run);
    this.#executedAt = commits.findLast(showsExecution)?.at ?? this.#executedAt;
    for (const { at, entries } of commits) {
      for (const entry of entries)
        if (entry.kind === 'Commanded' && entry.refusal === undefined) this.decisions.push({ ...entry, at });
    }
    this.#standstill = this.run.finished || (this.run.started && !standstill?.final) ? undefined : standstill;
    return commits;
  }

  /** What is new, again and again, until the run ends or can't go on. */
  async *follow(): AsyncGenerator<Commit[]> {
    for (;;) {
      yield await this.readOn();
      if (this.run.finished || hasEnded(this.#status?.phase) || this.#standstill?.final) return;
      await sleep(systemClock, FOLLOW_EVERY_MS, this.#signal);
      this.#signal.throwIfAborted();
    }
  }

  /** Set where a local run has steps to run and no process: the time of that process's last commit. A run that waits needs none. */
  get stoppedAt(): number | undefined {
    return this.#standstill?.reason === INTERRUPTED && !this.waits ? this.#executedAt : undefined;
  }

  summary(): Shown {
    const shown = this.#status ? shownOfStatus(this.#status) : shownOf(this.run, this.stoppedAt);
    if (!this.#standstill) return shown;
    // No process is there to end a local run that passes its timeout while it waits.
    if (shown.waits && this.#standstill.reason === INTERRUPTED)
      return isOverdue(this.run, systemClock.now())
        ? { ...shown, ...deadlineExceeded(this.run).cause, waits: false }
        : shown;
    return { ...shown, reason: this.#standstill.reason, message: this.#standstill.message, waits: false };
  }

  text(body: Body): Promise<string> {
    return this.#reader.text(body);
  }

  step(id: string): StepState {
    this.needLog();
    const state = this.run.steps.get(id);
    if (state) return state;
    const mend = didYouMean(id, this.run.steps.keys()) || ` Its steps are shown by: ${hint(this.stored, 'get')}`;
    throw InputError.at(`run ${this.stored.name}`, `has no step "${id}".${mend}`);
  }

  async #commits(): Promise<Commit[]> {
    try {
      if (!this.#forbidden) return await this.#reader.readOn();
    } catch (error) {
      if (!(error instanceof LogForbidden)) throw error;
      this.#forbidden = error;
    }
    this.#status = this.stored.status?.() ?? { phase: 'Pending' };
    return [];
  }
}
